"""Scripted labellers for MovingDot, and how near its dot comes to their goal."""

from __future__ import annotations

import contextlib
import io
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rlhp import Clip, envs
from rlhp.envs import moving_dot
from rlhp.envs.player import Player
from rlhp.run import saved

# As row and column. Tossed coins often teach the centre, so only the others prove anything.
CENTRE, CORNER, SPOT = (105, 80), (0, 0), (60, 125)


def dot_path(page: Any, pair: dict[str, Any], side: int) -> np.ndarray:
    """`[frames, 2]`: the row and column of the bright spot in each frame of a clip."""
    sheet = np.asarray(Image.open(io.BytesIO(page.get(pair["sheets"][side]))).convert("L"))
    count = pair["side_frames"][side]
    rows = np.split(sheet, -(-count // pair["columns"]))
    frames = [frame for row in rows for frame in np.split(row, pair["columns"], axis=1)]
    return np.array([np.argwhere(frame > 128).mean(axis=0) for frame in frames[:count]])


def teach(page: Any, labels: int, goal: tuple[int, int] = CORNER) -> None:
    """Prefer the clip whose dot is nearer to the goal on average, by what the page serves alone."""
    for _ in range(labels):
        pair, started = page.pair(), time.monotonic()
        left, right = (np.hypot(*(dot_path(page, pair, side) - goal).T).mean() for side in (0, 1))
        choice = "equal" if abs(left - right) < 2 else "left" if left < right else "right"
        page.label(pair, choice, "script", seconds=time.monotonic() - started)


def towards_the_spot(left: Clip, right: Clip) -> str:
    """A teacher's function, which never errs."""
    places = (moving_dot.positions_of(x.next_frames["vector"])[:, ::-1] for x in (left, right))
    one, other = (np.linalg.norm(x - SPOT, axis=1).mean() for x in places)
    return "left" if one < other else "right"


def pixels_from(goal: tuple[int, int], folder: Path) -> float:
    """Where a run's agent has brought the dot after 200 steps, on average over 100 starts."""
    with contextlib.closing(saved.load_policy(folder, "cpu")[0]) as policy:
        env = envs.make(policy.spec, 100, 1)
        Player([env]).play(policy.act, 200)
    places = moving_dot.positions_of(env.observations["vector"][:, -1])
    return float(np.linalg.norm(places[:, ::-1] - goal, axis=1).mean())
