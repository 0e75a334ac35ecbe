"""A film: one episode of one policy, with a reward for each picture."""

from __future__ import annotations

import base64
import contextlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from rlhp import envs
from rlhp.core import sheets
from rlhp.core.bundle import FORMAT
from rlhp.core.files import write_atomically
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.envs.player import Act, Player

SHEET_FRAMES, MAX_FPS = 50, 30
MAX_STEPS = 1000  # of a longer episode, only the beginning is kept


@dataclass(frozen=True)
class Film:
    """`sheets` hold `SHEET_FRAMES` pictures each. `rewards` are `predicted`, or else the true ones."""

    sheets: list[bytes]
    rewards: list[float]
    fps: float
    predicted: bool
    step: int = 0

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
        about = (stored[name] for name in ("rewards", "fps", "predicted", "step"))
        return cls([base64.b64decode(sheet) for sheet in stored["sheets"]], *about)


def shoot(
    spec: EnvSpec,
    act: Act,
    reward: RewardModel | None,
    seed: int,
    timeout: float,
    step: int = 0,
    check: Callable[[], None] = lambda: None,
) -> Film:
    stride = math.ceil(spec.fps / MAX_FPS)
    wanted = np.arange(stride)[None] == 0
    done: list[bytes] = []
    rewards: list[float] = []
    pictures: list[np.ndarray] = []
    pieces: list[Any] = []
    with contextlib.closing(envs.make(spec, 1, seed, True, timeout, check=check)) as env:
        player, is_over = Player([env], check), False
        while not is_over:
            piece, taken = player.play(act, stride, wanted)
            pieces.append(piece)
            pictures.append(taken[0, 0])
            is_over = bool(piece.ends.any()) or (len(rewards) + len(pictures)) * stride >= MAX_STEPS
            if is_over or len(pictures) == SHEET_FRAMES:
                part: Any = piece.in_turn(pieces)
                each = np.reshape(
                    reward(*part.transitions()) if reward else part.rewards, (-1, stride)
                )
                rewards += each.mean(axis=1, dtype=float).round(4).tolist()
                done.append(sheets.encode(pictures))
                pictures, pieces = [], []
    return Film(done, rewards, spec.fps / stride, reward is not None, step)
