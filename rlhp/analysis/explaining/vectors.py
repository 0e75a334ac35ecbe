"""The parts of a reward on vectors. It is treated as a function: a few terms that can be said are
fitted to what it gives on the run's own steps, so this works for every kind of reward."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple, Sequence

import numpy as np

from rlhp.analysis.explaining import layout, quantities, readings, search, words
from rlhp.analysis.explaining.probing import Probe
from rlhp.analysis.explaining.quantities import Quantity, Sample
from rlhp.analysis.explaining.readings import Reading
from rlhp.analysis.explaining.search import Fitted, Search
from rlhp.analysis.explaining.words import Curve, Curves, Plot
from rlhp.core.specs import EnvSpec
from rlhp.envs.names import Names
from rlhp.feedback.clips import Clip
from rlhp.reward.model import GivenPart, Predictors
from rlhp.reward.scale import Scale

MOST_QUANTITIES = 24
SMALLEST_SHARE = 0.02
STAND_IN, SEARCHES = 1.5, 4  # swapping a feature changes a term of its own by 1.4 of its deviations
HAS_IT = 0.25  # of a part's mean size, that a member must give it to agree


class Part(NamedTuple):
    """`share` is of the variance of the clips' returns. `agreement` is the share of the members that
    have this part too."""

    text: str
    features: list[str]
    share: float
    agreement: float
    plot: Plot | None = None


class _Found(NamedTuple):
    """`sums` has what it gives each clip, `[clips, members]`."""

    text: str
    features: list[str]
    sums: np.ndarray
    plot: Plot


def parts_of(
    ensemble: Predictors, scale: Scale, clips: Sequence[Clip], spec: EnvSpec, names: Names
) -> list[Part]:
    """The largest first. The `clips` must be fit to compare by their returns."""
    sample = Sample.of(clips)
    steps, ends = sample.steps, sample.steps.terminated[0]
    endless = steps._replace(terminated=np.zeros_like(steps.terminated))
    whole = going_on = scale(ensemble.rewards(steps))[:, 0].astype(float)
    if ends.any():
        going_on = scale(ensemble.rewards(endless))[:, 0].astype(float)
    returns = np.add.reduceat(whole.mean(axis=0), sample.starts)
    squares = float(returns.var() * len(returns))
    found = []
    for part in ensemble.given_parts(steps):
        rewards = scale.gains[:, None] * part.rewards
        found.append(_of_given(part._replace(rewards=rewards), sample))
        whole, going_on = whole - rewards, going_on - rewards
    seen = quantities.observed(sample, names)
    known = _most_telling(seen + quantities.actions(sample, spec, names), going_on.mean(axis=0))
    known += layout.further(sample, spec, names, ensemble)
    ways = readings.levels(known) + readings.motions(known) + readings.relations(known)
    probe = Probe(ensemble.mean_reward(scale), endless, names)
    for fitted in _without_stand_ins(Search(going_on, sample.starts, squares), ways, probe):
        text, plot = words.told(fitted)
        sums = np.add.reduceat(fitted.term.columns() @ fitted.heights, sample.starts)
        found.append(_Found(text, fitted.term.features, sums, plot))
    if ends.any():
        endings = (whole - going_on)[:, ends]
        found += _of_endings(sample, seen, going_on.mean(axis=1), endings, squares)
    return _weighed(found, returns)


def _of_given(part: GivenPart, sample: Sample) -> _Found:
    ends = [part.values.argmin(), part.values.argmax()]
    curve = Curve("", part.values[ends], part.rewards[:, ends].T)
    name = quantities.quoted(part.name) if part.name else "the base reward"
    praise = "likes" if part.name else "follows"
    verb = "dislikes" if np.diff(curve.heights.mean(axis=1)) < 0 else praise
    sums, plot = (
        np.add.reduceat(part.rewards.T, sample.starts),
        Curves(name, "reward for a step", [curve]),
    )
    return _Found(f"{verb} {name}", [part.name] if part.name else [], sums, plot)


def _without_stand_ins(search: Search, ways: list[Reading], probe: Probe) -> list[Fitted]:
    """A term stands in for something else if it is far larger than what its features do to the reward."""

    def stands_in(fitted: Fitted) -> bool:
        read = fitted.term.reading.of
        if any(x.before is None for x in read):  # no feature of the step itself
            return False
        reliance = np.linalg.norm([probe.reliance(name) for x in read for name in x.features])
        return np.std(fitted.term.columns() @ fitted.heights.mean(axis=1)) > STAND_IN * reliance

    for _ in range(SEARCHES):
        found = search.run(ways)
        refused = [x.term.reading for x in found if stands_in(x)]
        if not refused:
            break
        ways = [x for x in ways if x not in refused]
    return [x for x in found if x.term.reading not in refused]


def _most_telling(known: list[Quantity], rewards: np.ndarray) -> list[Quantity]:
    """Of very many, those whose value or change alone says most about a step's reward."""
    if len(known) <= MOST_QUANTITIES:
        return known
    rewards = rewards - rewards.mean()

    def worth(x: Quantity) -> float:
        signals = [x.values] if x.before is None else [x.values, x.values - x.before]
        return max(search.spread_between(search.binned(y, 8), rewards) for y in signals)

    return sorted(known, key=worth, reverse=True)[:MOST_QUANTITIES]


def _of_endings(
    sample: Sample, seen: list[Quantity], usual: np.ndarray, endings: np.ndarray, squares: float
) -> list[_Found]:
    """`usual` is each member's mean reward for a step, and `endings` what it adds at each of the
    sample's terminations, `[members, ends]`."""
    ends = sample.steps.terminated[0]
    lengths, has_ended = (
        np.diff(sample.starts, append=len(ends)),
        np.add.reduceat(ends, sample.starts),
    )
    ending = endings.mean(axis=1)

    def constant(text: str, what: str, counts: np.ndarray, worths: np.ndarray) -> _Found:
        plot = Curves("", "reward", [Curve("", np.array([what]), worths[None])])
        return _Found(text, [], np.outer(counts, worths), plot)

    going = "likes the episode to go on" if usual.mean() > 0 else "likes the episode to be short"
    found = [constant(going, "a usual step", lengths, usual)]
    last = [dataclasses.replace(x, values=x.values[ends], before=None) for x in seen]
    ways = readings.levels(_most_telling(last, endings.mean(axis=0)))
    for fitted in Search(endings, np.arange(ends.sum()), squares).run(ways):
        worths, (text, plot) = np.zeros((len(ends), len(endings))), words.told(fitted)
        worths[ends] = fitted.term.columns() @ fitted.heights
        plot = plot._replace(up="reward for the ending") if isinstance(plot, Curves) else plot
        sums = np.add.reduceat(worths, sample.starts)
        found.append(_Found(f"at an ending, {text}", fitted.term.features, sums, plot))
    over = f"{'likes' if ending.mean() > 0 else 'dislikes'} an ending{', on average' * (len(found) > 1)}"
    return [*found, constant(over, "an ending", has_ended > 0, ending)]


def _weighed(found: list[_Found], returns: np.ndarray) -> list[Part]:
    """What the parts account for together is divided among them by how far each moves a return."""
    returns = returns - returns.mean()
    sums = [x.sums - x.sums.mean(axis=0) for x in found]
    means = [x.mean(axis=1) for x in sums]
    sizes = np.array([x.std() for x in means])
    kept = np.flatnonzero(sizes > SMALLEST_SHARE * sizes.sum())
    if not (len(kept) and returns.any()):
        return []
    accounted = max(0.0, 1 - np.var(returns - sum(means[at] for at in kept)) / returns.var())
    parts = [
        Part(
            found[at].text,
            found[at].features,
            float(accounted * sizes[at] / sizes[kept].sum()),
            float(np.mean(means[at] @ sums[at] > HAS_IT * means[at] @ means[at])),
            found[at].plot,
        )
        for at in kept
    ]
    return sorted(parts, key=lambda part: -part.share)
