"""Clips as charts: which there are, their scales, and those that are shown first."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp import envs
from rlhp.core.specs import EnvSpec
from rlhp.envs import names
from rlhp.feedback.clips import Clip
from rlhp.feedback.showing import naming
from rlhp.feedback.store.clip_store import ClipStore
from rlhp.media import axes, endings
from rlhp.media.traces import ACTION, INFO, OBSERVED, Chart, Traces

SCALE_CLIPS, RESCALED_EVERY = 100, 50  # clips
USUAL_SHARE = 0.75  # of those; the wildest would leave the others no room
MOST_AT_FIRST, MOST_OFFERED = 15, 500  # charts; as many as fit a laptop's screen, and of each kind
# To show the true reward, or a part of it, would tell people what to answer.
REWARD_LIKE = re.compile("reward|(^|_)rew(_|$)|return|penalty|bonus|score|success", re.IGNORECASE)
# The rates that are assumed for episodes that come without one.
ASSUMED_FPS, ASSUMED_LIVE_FPS = 15.0, 30


class _Series(NamedTuple):
    """One feature in some clips."""

    feature: names.Feature
    kind: str
    lines: list[np.ndarray]


class Scale(NamedTuple):
    """Of one feature in some clips: its range, the size of its total, and whether it `varies` at all."""

    low: float = np.inf
    high: float = -np.inf
    total: float = 0.0
    varies: bool = False

    @classmethod
    def of(cls, lines: Sequence[np.ndarray], share: float = 1.0) -> Scale:
        """Each of its ends takes in that `share` of the clips."""
        known = [line[~np.isnan(line)] for line in lines if not np.isnan(line).all()]
        if not known:
            return cls()
        reaches = np.array([(-x.min(), x.max(), abs(x.sum())) for x in known], float)
        low, high, total = np.sort(reaches, axis=0)[math.ceil(share * len(known)) - 1].tolist()
        return cls(-low, high, total, bool(reaches[:, :2].max(axis=0).sum() > 0))

    def joined(self, other: Scale) -> Scale:
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Scale(low, high, max(self.total, other.total), self.varies or high > low)


def step_seconds(spec: EnvSpec, told: dict[str, Any]) -> float | None:
    """None if nobody has said. The rate at which a simulator's pictures are played does not."""
    task = names.task_of(spec)
    if told.get("step_seconds") or task:
        return told.get("step_seconds") or (task and task.seconds)
    assumed = ASSUMED_LIVE_FPS if spec.name == naming.LIVE else ASSUMED_FPS
    return 1 / spec.fps if spec.kind == envs.RECORDED and spec.fps != assumed else None


def _series(spec: EnvSpec, told: dict[str, Any], clips: Sequence[Clip]) -> list[_Series]:
    """`told` is as for `names.names_of`, and may have the `charts` that the author asks for."""
    named, asked = names.names_of(spec, told), names.items(told.get("charts"))
    found = []

    def add(features: list[names.Feature], kind: str, each: list[np.ndarray]) -> None:
        rows, ends = np.concatenate(each), np.cumsum([len(x) for x in each[:-1]], dtype=int)
        for index, feature in enumerate(features):
            if index < MOST_OFFERED or feature.name in asked:
                found.append(_Series(feature, kind, np.split(feature.values(rows), ends)))

    taken, infos = {x.name for x in (*named.observed, *named.actions)}, [x.info for x in clips]
    for key in sorted({key for info in infos for key in info}):
        name = f"info {key}" if key in taken else key
        if name in asked or not REWARD_LIKE.search(key):
            lines = [info.get(key, np.full(len(x), np.nan)) for x, info in zip(clips, infos)]
            found.append(_Series(names.Feature(name, ()), INFO, lines))
    if named.observed:
        add(named.observed, OBSERVED, [_vectors(clip) for clip in clips])
    if named.actions:
        add(named.actions, ACTION, [spec.action.as_columns(clip.actions) for clip in clips])
    return found


def _vectors(clip: Clip) -> np.ndarray:
    """Before its first step, and after each."""
    steps = clip.trajectory
    vectors = steps.frames["vector"][0, steps.stack - 1 :].copy()
    vectors[1:][steps.ends[0]] = steps.final["vector"]
    return vectors


def traces(
    spec: EnvSpec,
    told: dict[str, Any],
    clips: Sequence[Clip],
    usual: dict[str, Scale] | None = None,
    span: int = 0,
) -> Traces:
    """Of one clip or two. The scales take in the `usual` ones, and the time axis `span` steps."""
    usual, every = usual or {}, _series(spec, told, clips)
    # What only other clips report keeps its place, so that no chart moves from pair to pair.
    known = {one.feature.name for one in every}
    blank = [np.full(len(clip), np.nan) for clip in clips]
    every += [_Series(names.Feature(x, ()), INFO, blank) for x in usual if x not in known]
    every.sort(key=lambda one: (one.kind != INFO, one.feature.name * (one.kind == INFO)))
    scales = [usual.get(one.feature.name, Scale()).joined(Scale.of(one.lines)) for one in every]
    charts = list(map(_chart, every, scales))
    varying = [chart for chart, scale in zip(charts, scales) if scale.varies]
    asked, offered = names.items(told.get("charts")), [chart.name for chart in charts]
    first = [name for name in dict.fromkeys(asked) if name in offered]
    steps = [len(clip) for clip in clips]
    return Traces(
        charts,
        first or _first_unasked(spec, varying or charts),
        axes.of_time(max(span, *steps), step_seconds(spec, told)),
        steps,
        [endings.of(clip.trajectory) for clip in clips],
        ",".join(asked),
        naming.lacking(asked, offered),
    )


def chart_of(name: str, lines: list[np.ndarray]) -> Chart:
    """Of a further amount for each step."""
    return _chart(_Series(names.Feature(name, ()), INFO, lines), Scale.of(lines))


def _chart(series: _Series, scale: Scale) -> Chart:
    feature, kind, lines = series

    def axis(scale: Scale) -> axes.Axis:
        if feature.options:
            return axes.of_options(feature.options)
        return (
            axes.of_numbers(scale.low, scale.high)
            if scale.low <= scale.high
            else axes.of_numbers(0, 0)
        )

    totals = []
    if kind == INFO:
        sums = [float(np.nansum(line)) for line in lines]
        totals = list(zip(axes.told_apart(sums), (x / (scale.total or 1) for x in sums)))
    scales = axis(scale), axis(Scale.of(lines))
    return Chart(feature.name, feature.unit, kind, feature.options, lines, *scales, totals)


def _first_unasked(spec: EnvSpec, charts: list[Chart]) -> list[str]:
    """All, if they fit. Else each kind has a fair share, and the observation what the others leave."""
    task = names.task_of(spec)
    telling = [x for x in names.items(task and task.first) if x in {c.name for c in charts}]
    if telling:
        return telling
    counts = {kind: sum(x.kind == kind for x in charts) for kind in (INFO, OBSERVED, ACTION)}
    while sum(counts.values()) > MOST_AT_FIRST:
        counts[max(counts, key=lambda kind: counts[kind] / (2 if kind == OBSERVED else 1))] -= 1
    of_kind = {kind: [x.name for x in charts if x.kind == kind] for kind in counts}
    return [name for kind, count in counts.items() for name in of_kind[kind][:count]]


def stored(store: ClipStore, clips: Sequence[Clip], span: int = 0) -> Traces:
    """`traces` of some of a store's clips, on the scales of its newest."""
    newest = max(store.typical_clips(1), default=0)
    usual = _usual_scales(store, min(newest, RESCALED_EVERY) + newest // RESCALED_EVERY)
    return traces(store.spec, store.meta, [store.with_info(x) for x in clips], usual, span)


@functools.lru_cache(1)
def _usual_scales(store: ClipStore, age: int) -> dict[str, Scale]:
    """They are worked out again when the store's `age` changes."""
    clips = []
    for clip_id in store.typical_clips(SCALE_CLIPS):
        with contextlib.suppress(KeyError):  # the run has just dropped it for a newer one
            clips.append(store.with_info(store.undecoded(clip_id)))
    every = _series(store.spec, store.meta, clips) if clips else []
    return {one.feature.name: Scale.of(one.lines, USUAL_SHARE) for one in every}
