"""A film: one episode of one policy, with a reward for each picture."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from rlhp.core.bundle import FORMAT
from rlhp.media import sheets
from rlhp.system.files import write_atomically

SHEET_FRAMES, MAX_FPS = 50, 30


@dataclass(frozen=True)
class Film:
    """`sheets` hold `SHEET_FRAMES` pictures each. `rewards` are `predicted`, or else the true ones.

    `ending` is as in `endings`; a film without one shows only the beginning of its episode.
    With `traces`, which the page draws, it is one picture of those.
    """

    sheets: list[bytes]
    rewards: list[float]
    fps: float
    predicted: bool
    step: int = 0
    ending: str | None = None
    traces: dict[str, Any] | None = None

    def pictures(self) -> Iterator[np.ndarray]:
        for number, sheet in enumerate(self.sheets):
            yield from sheets.decode(
                sheet, min(SHEET_FRAMES, len(self.rewards) - number * SHEET_FRAMES)
            )

    def write(self, path: Path) -> None:
        """As JSON, for the page."""
        layout = {"format": FORMAT, "sheet_frames": SHEET_FRAMES, "columns": sheets.COLUMNS}
        encoded = [base64.b64encode(sheet).decode() for sheet in self.sheets]
        write_atomically(path, json.dumps({**layout, **vars(self), "sheets": encoded}).encode())

    @classmethod
    def read(cls, path: Path) -> Film:
        stored = json.loads(path.read_bytes())
        decoded = [base64.b64decode(sheet) for sheet in stored["sheets"]]
        about = {name: stored[name] for name in ("rewards", "fps", "predicted", "step")}
        return cls(decoded, **about, ending=stored.get("ending"), traces=stored.get("traces"))
