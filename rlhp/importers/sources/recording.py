"""An episode as its source has it, before anything is known of the run that it goes into."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from rlhp.envs import nested, spaces
from rlhp.media.decoding import DamagedVideo
from rlhp.media.video_in import Camera, Video
from rlhp.system.errors import UsageError
from rlhp.system.printing import counted

log = logging.getLogger(__name__)
MAX_EPISODES, MAX_STEPS, MAX_BYTES = 100_000, 50_000, 256 * 2**20
MOST_NAMED = 8
SMALLEST_IMAGE = 8


def is_image(shape: Sequence[int], dtype: Any) -> bool:
    """Whether a row has two long sides, and perhaps channels first or last, alone or in a stack."""
    if not 2 <= len(shape) <= 4:
        return False
    _, sides = spaces.image_layout(shape)
    channels = int(np.prod(shape[-3:])) // max(1, int(np.prod(sides)))
    if min(sides) >= spaces.MIN_IMAGE_SIDE:
        return channels < min(sides)
    return dtype == np.uint8 and min(sides) >= SMALLEST_IMAGE and channels <= 4


@dataclass(frozen=True)
class Recording:
    """Arrays start with their steps, and may be nested in dictionaries and tuples.

    `video` and `images` are for people if there are `observations`, and else for the reward too.
    `cameras` are parts of the observation that stay in their files, by key.
    `fps` is the arrays' rate, if the source gives it. `features` names the numbers of
    the "observations" and "actions". `keys` are columns that identify each step in the source.
    """

    name: str
    where: str
    observations: Any = None
    actions: Any = None
    rewards: np.ndarray | None = None
    video: Video | None = None
    images: np.ndarray | None = None
    cameras: dict[str, Camera] = field(default_factory=dict)
    terminated: bool = False
    truncated: bool = False
    fps: float = 0.0
    task: str = ""
    features: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    keys: dict[str, np.ndarray] = field(default_factory=dict)
    unused: Sequence[str] = ()

    def refusal(self, problem: str) -> UsageError:
        return UsageError(f"{self.where}: {problem}")

    @contextlib.contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except DamagedVideo as error:
            raise self.refusal(
                f"the video is damaged, cut short or of another kind ({error})."
            ) from None

    @property
    def rows(self) -> int:
        """How many observations its arrays have."""
        return nested.count_rows(
            self.observations or self.keys if self.cameras else self.observations
        )

    def at_rate(self, fps: float) -> Recording:
        """With the rows that hold at each step of that rate. The true rewards keep their sum."""
        if not self.fps or self.observations is None or abs(self.fps / fps - 1) < 0.01:
            return self
        others = self.rewards if self.actions is None else self.actions
        steps = self.rows if others is None else nested.count_rows(others)
        count = max(1, round(steps * fps / self.fps))
        rows = np.minimum(np.arange(count) * self.fps / fps + 1e-6, steps - 1).astype(int)
        seen = np.append(rows, np.arange(steps, self.rows))  # the last result stays
        changes = {"fps": fps, "observations": nested.mapped(lambda x: x[seen], self.observations)}
        if self.actions is not None:
            changes["actions"] = nested.mapped(lambda x: x[rows], self.actions)
        if self.rewards is not None and self.rewards.size == steps:
            changes["rewards"] = spread_over(self.rewards.ravel(), count)
        keys = {name: column[rows] for name, column in self.keys.items()}
        return dataclasses.replace(self, keys=keys, **changes)


def spread_over(amounts: np.ndarray, count: int) -> np.ndarray:
    """Amounts for equal stretches of some time, as amounts for `count` stretches of the same time."""
    totals = np.append(0, np.cumsum(amounts, dtype=float))
    edges = np.linspace(0, len(amounts), count + 1)
    return np.diff(np.interp(edges, np.arange(len(totals)), totals))


@dataclass(frozen=True)
class Source:
    """`described` has the spaces, if the source declares them. `unused` is what it passes over. If it
    `is_numbered`, its episodes' names mean nothing outside it."""

    name: str
    count: int
    read: Callable[[], Iterator[Recording]]
    described: dict[str, Any] | None = None
    keys: Sequence[str] = ()
    unused: Sequence[str] = ()
    is_numbered: bool = False

    def each(self, doing: str) -> Iterator[Recording]:
        """`read`, with its progress shown. At the end it names all that was passed over."""
        unused = dict.fromkeys(self.unused)
        for recording in counted(self.read(), self.count, f"{doing} episode"):
            unused.update(dict.fromkeys(recording.unused))
            yield recording
        if unused:
            more = f", and {len(unused) - MOST_NAMED} more" * (len(unused) > MOST_NAMED)
            log.warning("Not used: %s%s.", ", ".join(list(unused)[:MOST_NAMED]), more)
