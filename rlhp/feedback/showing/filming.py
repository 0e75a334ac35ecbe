"""Film an agent whose environment gives no pictures."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any, Callable

import numpy as np

from rlhp import envs
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, select
from rlhp.envs.camera import MAX_STEPS
from rlhp.envs.player import Act, Player
from rlhp.feedback.clips import Clip
from rlhp.feedback.showing import features
from rlhp.media import endings, sheets, traces
from rlhp.media.films import MAX_FPS, SHEET_FRAMES, Film

NAMES = ("Untrained", "Your agent")


def episode(
    spec: EnvSpec, act: Act, seed: int, timeout: float, check: Callable[[], None] = lambda: None
) -> Clip:
    """Of a long one, only the beginning."""
    with contextlib.closing(envs.make(spec, 1, seed, False, timeout, check=check)) as env:
        return Clip(Player([env], check).to_an_end(act, MAX_STEPS))


def film_of(
    spec: EnvSpec,
    told: dict[str, Any],
    episodes: list[Clip],
    reward: RewardModel | None,
    step: int = 0,
) -> Film:
    """Of the last of the `episodes`, which may follow the untrained agent's. It shows the frames where
    they can be drawn, and else charts of both. `told` is as for `features.traces`."""
    steps = [clip.trajectory for clip in episodes]
    rewards = [np.asarray(reward(x.transitions()) if reward else x.rewards)[0] for x in steps]
    stride, is_predicted = math.ceil(spec.fps / MAX_FPS), reward is not None
    pictures = envs.redraw(spec, select(episodes[-1].next_frames, np.s_[::stride]))
    if pictures:
        starts = range(0, len(pictures), SHEET_FRAMES)
        made = [sheets.encode(pictures[start : start + SHEET_FRAMES]) for start in starts]
        each = [
            float(rewards[-1][t : t + stride].mean()) for t in range(0, len(rewards[-1]), stride)
        ]
        return Film(made, each, spec.fps / stride, is_predicted, step, endings.of(steps[-1]))
    shown = features.traces(spec, told, episodes)
    if is_predicted or (step and np.concatenate(rewards).any()):
        chart = features.chart_of("learned reward" if is_predicted else "true reward", rewards)
        charts, first = [chart, *shown.charts], [chart.name, *shown.first]
        shown = dataclasses.replace(shown, charts=charts, first=first)
    sheet = sheets.encode([traces.draw(shown, NAMES[-len(episodes) :] if step else NAMES[:1])])
    return Film([sheet], [float(rewards[-1].mean())], 1, is_predicted, step, None, shown.as_json())
