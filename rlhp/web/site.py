"""What the page shows of a run, and what its visitors ask of it."""

from __future__ import annotations

import functools
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from rlhp.config import Config
from rlhp.core.progress import Progress
from rlhp.core.specs import EnvSpec
from rlhp.feedback.collector import Collector

PRESENT_SECONDS = 75  # browsers let a hidden tab speak only once a minute


@dataclass
class Site:
    """`fail` is told of any error that is not the request's own fault. `film` gives the newest film
    as a video with some ending, and `teach_more` starts a lesson of so many labels. A finished run
    `lingers` until someone `is_done`. `visitors` has the last sign of each open page."""

    folder: Path
    config: Config
    spec: EnvSpec
    progress: Progress
    collector: Collector | None
    fail: Callable[[BaseException], None]
    film: Callable[[str], bytes] | None = None
    teach_more: Callable[[int], None] | None = None
    commands: dict[str, str] = field(default_factory=dict)
    last_visit: float = float("-inf")
    visitors: dict[str, float] = field(default_factory=dict)
    lingers: bool = False
    is_done: bool = False
    suggested_labels: int = 0

    def __post_init__(self) -> None:
        self.identity = self.collector.store.identity() if self.collector else secrets.token_hex(8)
        self.layout = functools.lru_cache(2**16)(self._layout)

    def _layout(self, clip_id: int) -> tuple[int, float]:
        """How many pictures a clip is shown as, and how many of them a second."""
        assert self.collector is not None
        clip = self.collector.store.clip(clip_id)
        return clip.picture_count, self.spec.fps / clip.stride

    @property
    def has_visitors(self) -> bool:
        return any(
            seen > time.monotonic() - PRESENT_SECONDS for seen in list(self.visitors.values())
        )
