"""Film one episode of a policy."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any, Callable

import numpy as np

from rlhp import envs
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.envs.player import Act, Player
from rlhp.media import endings, sheets
from rlhp.media.films import MAX_FPS, SHEET_FRAMES, Film

MAX_STEPS = 1000  # of a longer episode, only the beginning is kept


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
    steps = itertools.count()
    done: list[bytes] = []
    rewards: list[float] = []
    pictures: list[np.ndarray] = []
    pieces: list[Any] = []
    with contextlib.closing(envs.make(spec, 1, seed, True, timeout, check=check)) as env:
        player, is_over = Player([env], check), False
        while not is_over:
            piece, taken = player.play(
                act, stride, lambda *_: np.array([next(steps) % stride == 0])
            )
            pieces.append(piece)
            pictures.append(taken[0, 0])
            is_over = bool(piece.ends.any()) or (len(rewards) + len(pictures)) * stride >= MAX_STEPS
            if is_over or len(pictures) == SHEET_FRAMES:
                part: Any = piece.in_turn(pieces)
                each = (reward(part.transitions()) if reward else part.rewards).reshape(-1, stride)
                rewards += each.mean(axis=1, dtype=float).round(4).tolist()
                done.append(sheets.encode(pictures))
                pictures, pieces = [], []
    return Film(done, rewards, spec.fps / stride, reward is not None, step, endings.of(piece))
