"""Say what a fitted term likes, and give the numbers for its plot."""

from __future__ import annotations

from typing import NamedTuple, Union

import numpy as np

from rlhp.analysis.explaining.readings import (
    CHANGE,
    EFFORT,
    GAP,
    LEVEL,
    PROGRESS,
    Reading,
    Term,
    hats,
    rounded,
)
from rlhp.analysis.explaining.search import Fitted

POINTS, TAIL = 61, 0.01  # of a curve; and the share of its steps that lie beyond each end
TURN, TURN_AGREED = 0.1, 0.8  # of a curve's height, and of the members, for a turn to be told
FLAT_HEIGHT, FLAT_LENGTH = (
    0.1,
    0.4,
)  # a curve that gains so little over so much of its length is flat
FLAT_TOP = 0.05  # of the height
ONE_PEAK = 0.25  # of a curve's length, within which peaks are one
FAINT = 0.35  # of the stronger of a term's two curves, below which the other is not told
PEAK, MOST_PEAKS = 0.2, 2  # of the height, within which of the top a place counts as a peak
SPOT = 0.13  # of each side of a surface, for the deviation of its peak's steps


class Curve(NamedTuple):
    """Each member's `heights`, `[points, members]`, at the `places`. Those are numbers or options."""

    label: str
    places: np.ndarray
    heights: np.ndarray


class Curves(NamedTuple):
    across: str
    up: str
    curves: list[Curve]


class Surface(NamedTuple):
    """The members' mean `worths` of the steps at these `places`, `[2, steps]`."""

    across: str
    up: str
    places: np.ndarray
    worths: np.ndarray


Plot = Union[Curves, Surface]


def told(fitted: Fitted) -> tuple[str, Plot]:
    term, heights = fitted
    if term.is_surface:
        return _of_surface(term, heights.mean(axis=1))
    pieces = term.pieces()
    each = np.split(heights, np.cumsum([len(knots) for _, knots in pieces])[:-1])
    worths = [(term.reading.columns(k) @ h.mean(1))[mask] for (mask, k), h in zip(pieces, each)]
    zeros = [
        term.reading.at(knots)[mask].mean(axis=0) @ x for (mask, knots), x in zip(pieces, each)
    ]
    if (
        term.reading.kind != PROGRESS
    ):  # of which only the rise counts, so each curve has its own zero
        zeros = [np.average(zeros, 0, [mask.sum() for mask, _ in pieces])] * len(pieces)
    conditions = _conditions(term) if term.by else [""]
    curves = [
        _curve(term.reading, *piece, own - zero, label)
        for piece, own, zero, label in zip(pieces, each, zeros, conditions)
    ]
    texts = [_of_curve(term.reading, curve) for curve in curves]
    text = _of_two(texts, conditions, worths) if term.by else texts[0]
    up = "worth of getting there" if term.reading.kind == PROGRESS else "reward for a step"
    return text, Curves(_axis(term.reading), up, curves)


def _curve(
    reading: Reading, inside: np.ndarray, knots: np.ndarray, heights: np.ndarray, label: str
) -> Curve:
    values, options = reading.values[inside], reading.of[0].options
    if options:
        names = options if reading.is_choice else ("stays", "changes")
        return Curve(label, np.array(names)[knots.astype(int)], heights)
    low, high = np.quantile(values, [TAIL, 1 - TAIL])
    if low == high or np.isin(values, knots).all():
        return Curve(label, knots, heights)
    places = np.union1d(np.linspace(low, high, POINTS), knots[(knots > low) & (knots < high)])
    return Curve(label, places, hats(places, knots) @ heights)


def _axis(reading: Reading) -> str:
    first = reading.of[0]
    texts = {
        CHANGE: first.text if first.options else f"size of the change of {first.text}",
        GAP: f"distance of {first.text} from {reading.of[-1].text}",
        EFFORT: "mean square of the action, where 1 is the most",
    }
    return texts.get(reading.kind, first.text) + f" ({first.unit})" * bool(first.unit)


def _verb(is_liked: object) -> str:
    return "likes" if is_liked else "dislikes"


def _is_switch(reading: Reading) -> bool:
    """Whether it is only ever 0 or 1, and has no better names for those."""
    options = reading.of[0].options
    is_plain = options == ("0", "1") if options else np.isin(reading.values, (0, 1)).all()
    return bool(is_plain) and reading.kind == LEVEL and not reading.of[0].is_action


def _of_curve(reading: Reading, curve: Curve) -> str:
    name, places, mean = reading.of[0].text, curve.places, curve.heights.mean(axis=1)
    if len(places) < 2:
        return f"minds {name}"
    rises = mean[-1] > mean[0]
    if _is_switch(reading):
        return f"{_verb(rises)} {name}"
    if reading.is_choice:
        best, worst = places[mean.argmax()], places[mean.argmin()]
        return f"likes {name} = {best}" + f" most and {worst} least" * (len(places) > 2)
    if reading.kind == GAP:
        return f"{_verb(not rises)} {name} near {reading.of[1].text}"
    if reading.kind == EFFORT:
        return f"{_verb(rises)} large actions"
    if reading.kind == CHANGE:
        return f"{_verb(rises)} changes of {name}"
    return _of_shape(name, curve, reading.kind == PROGRESS)


def _of_shape(name: str, curve: Curve, is_progress: bool) -> str:
    places, mean, turns = curve.places, curve.heights.mean(axis=1), _turns(curve.heights)
    span, rises = float(np.ptp(places)), bool(mean[turns[1]] > mean[turns[0]])
    if len(turns) > 2:
        is_peak = rises or len(turns) > 3
        tops = _highest(places, mean, turns[int(rises) :: 2]) if is_peak else turns[1:2]
        if len(tops) > MOST_PEAKS:
            return f"minds {name} in an uneven way"
        if tops not in ([0], [len(mean) - 1]):
            spots = " or ".join(rounded(_middle(places, mean, at), span) for at in tops)
            if is_progress:
                return f"likes {name} moving {'towards' if is_peak else 'away from'} {spots}"
            return f"{_verb(is_peak)} {name} near {spots}"
        rises = tops[0] > 0
    if is_progress:
        return f"likes a {'rise' if rises else 'fall'} of {name}"
    upward = mean if rises else -mean
    begins, ends = _knee(places, upward), _knee(places[::-1], -upward[::-1])
    if begins - places[0] > max(FLAT_LENGTH * span, places[-1] - ends):
        return f"{_verb(rises)} {name} above {rounded(begins, span)}"
    if places[-1] - ends > FLAT_LENGTH * span:
        return f"{_verb(not rises)} {name} below {rounded(ends, span)}"
    return f"{_verb(rises)} high {name}"


def _highest(places: np.ndarray, heights: np.ndarray, peaks: list[int]) -> list[int]:
    top = peaks[int(heights[peaks].argmax())]
    high = [at for at in peaks if heights[at] >= heights[top] - PEAK * np.ptp(heights)]
    return [top] if np.ptp(places[high]) < ONE_PEAK * np.ptp(places) else high


def _knee(places: np.ndarray, heights: np.ndarray) -> float:
    """Where a rising curve begins to rise, going by its slope soon after."""
    done = np.maximum.accumulate(heights - heights[0])
    first, later = np.interp(np.array([1, 3]) * FLAT_HEIGHT * done[-1], done, places)
    return float(first - (later - first) / 2)


def _middle(places: np.ndarray, heights: np.ndarray, at: int) -> float:
    """Of the flat stretch around a peak or a trough."""
    is_far = np.abs(heights - heights[at]) > FLAT_TOP * np.ptp(heights)
    stretches = np.cumsum(is_far)
    near = places[(stretches == stretches[at]) & ~is_far]
    return float(near[0] + near[-1]) / 2


def _turns(heights: np.ndarray) -> list[int]:
    """The points between which a curve rises and falls in turn, with its ends. A stretch that is
    slight, or that many members lack, is merged into those beside it."""
    mean = heights.mean(axis=1)
    signs = np.where(np.diff(mean) > 0, 1, -1)
    turns = [0, *(np.flatnonzero(signs[1:] != signs[:-1]) + 1).tolist(), len(mean) - 1]
    while len(turns) > 2:
        moves = np.diff(heights[turns], axis=0)
        sizes = np.abs(moves.mean(axis=1))
        agreed = (moves * moves.mean(axis=1, keepdims=True) > 0).mean(axis=1)
        is_weak = (sizes < TURN * np.ptp(mean)) | (agreed < TURN_AGREED)
        if not is_weak.any():
            break
        at = int(np.argmin(sizes))
        if at == 0:
            del turns[0]
        elif at == len(sizes) - 1:
            del turns[-1]
        else:
            del turns[at : at + 2]
    return turns


def _conditions(term: Term) -> list[str]:
    """For the steps inside its stretch, and for the others."""
    by, inside = term.by, term.inside
    assert by and inside is not None
    quantity, ours, others = by.of[0], by.values[inside], by.values[~inside]
    name, span = quantity.text, float(np.ptp(np.quantile(by.values, [TAIL, 1 - TAIL])))
    below, above = others[others < ours.min()], others[others > ours.max()]
    if _is_switch(by):
        high_and_low = [f"while {name}", f"while not {name}"]
    elif by.is_choice:
        option = quantity.options[int(ours[0])]
        rest = quantity.options[int(others[0])] if np.ptp(others) == 0 else f"not {option}"
        return [f"while {name} is {option}", f"while {name} is {rest}"]
    elif len(below) and len(above):
        low, high = (below.max() + ours.min()) / 2, (ours.max() + above.min()) / 2
        stretch = " and ".join(rounded(x, min(span, 4 * (high - low))) for x in (low, high))
        return [f"while {name} is between {stretch}", f"while {name} is not between {stretch}"]
    else:
        edge = (below.max() + ours.min() if len(below) else ours.max() + above.min()) / 2
        high_and_low = [f"while {name} is {x} {rounded(edge, span)}" for x in ("above", "below")]
    high_and_low = list(quantity.when or high_and_low)
    return high_and_low if len(below) else high_and_low[::-1]


def _of_two(texts: list[str], conditions: list[str], worths: list[np.ndarray]) -> str:
    """`worths` are those of the steps under each condition."""
    first, second = (0, 1) if worths[0].std() >= worths[1].std() else (1, 0)
    if worths[second].std() < FAINT * worths[first].std():
        text = f"{texts[first]} {conditions[first]}"
    elif texts[0] == texts[1]:
        text = f"{texts[0]}, above all {conditions[first]}"
    else:
        first = int(conditions[0].startswith("while not "))
        text = f"{texts[first]} {conditions[first]}, and otherwise {texts[1 - first]}"
    lead = worths[0].mean() - worths[1].mean()
    if abs(lead) > max(np.ptp(x) for x in worths):
        text += f", and gives more {conditions[int(lead < 0)]}"
    return text


def _of_surface(term: Term, heights: np.ndarray) -> tuple[str, Surface]:
    readings = [reading for reading, _ in term.axes()]
    places, worths = np.array([x.values for x in readings]), term.columns() @ heights
    names = [x.of[0].text for x in readings]
    text = (
        _of_a_spot(names, places, worths)
        or _of_a_saddle(names, places, worths)
        or _of_a_ridge(names, places, worths)
        or f"likes some combinations of {names[0]} and {names[1]}, which its plot shows"
    )
    return text, Surface(_axis(readings[0]), _axis(readings[1]), places, worths)


def _of_a_spot(names: list[str], places: np.ndarray, worths: np.ndarray) -> str:
    spans = np.ptp(np.quantile(places, [TAIL, 1 - TAIL], axis=1), axis=0)
    for sign in (1, -1):
        low, high = np.quantile(sign * worths, [TAIL, 1 - TAIL])
        top = places[:, sign * worths >= high - PEAK * (high - low)]
        if (top.std(axis=1) < SPOT * spans).all():
            one, other = map(rounded, np.median(top, axis=1), spans)
            return f"{_verb(sign > 0)} {names[0]} near {one} together with {names[1]} near {other}"
    return ""


def _of_a_saddle(names: list[str], places: np.ndarray, worths: np.ndarray) -> str:
    one, other = places - places.mean(axis=1, keepdims=True)
    likeness = np.corrcoef(one * other, worths)[0, 1]
    if not abs(likeness) > 0.7:
        return ""
    high, low = ("high", "low") if likeness > 0 else ("low", "high")
    return f"likes {high} {names[0]} while {names[1]} is high, and {low} while it is low"


def _of_a_ridge(names: list[str], places: np.ndarray, worths: np.ndarray) -> str:
    """Whether the best steps lie on a line over one of the two, with worse steps on both sides."""
    shares = []
    for along, across in (places[::-1], places):
        strips = np.digitize(along, np.quantile(along, np.arange(1, 10) / 10))
        fits = []
        for strip in (strips == at for at in np.unique(strips)):
            where, worth = across[strip], worths[strip]
            distance = np.abs(where - where[worth.argmax()])
            is_inner = TAIL < np.mean(where < where[worth.argmax()]) < 1 - TAIL
            fits.append(is_inner and np.corrcoef(distance, worth)[0, 1] < -0.7)
        shares.append(np.mean(fits))
    at = int(np.argmax(shares))
    return f"likes {names[at]} near a value that depends on {names[1 - at]}" * bool(
        shares[at] > 0.6
    )
