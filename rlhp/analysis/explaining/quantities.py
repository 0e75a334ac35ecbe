"""The steps that a reward is explained on, and the named numbers that each of them has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from rlhp.core import specs
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.envs.names import Names
from rlhp.feedback.clips import Clip


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number or, with `options`, the index of one, at each step. `text` stands for it in a sentence,
    and `features` are the names that it rests on. `before` has its values one step earlier, if its
    changes mean something. `when` may have better words for its being high, and for its being low."""

    text: str
    features: tuple[str, ...]
    values: np.ndarray
    before: np.ndarray | None = None
    options: tuple[str, ...] = ()
    unit: str = ""
    is_action: bool = False
    when: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Sample:
    """Some clips as one run of `steps`, in which each begins at one of `starts`."""

    steps: Transitions
    starts: np.ndarray

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> Sample:
        seen, actions, results, ends = zip(*(clip.trajectory.transitions() for clip in clips))
        before, after = (specs.join(list(frames), 1) for frames in (seen, results))
        steps = Transitions(before, np.concatenate(actions, 1), after, np.concatenate(ends, 1))
        return cls(steps, np.cumsum([0, *map(len, clips[:-1])]))

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Before each step and after it, `[steps, features]`."""
        before, after = (frames["vector"][0, :, -1] for frames in self.steps[::2])
        return before, after

    def done(self, spec: EnvSpec) -> np.ndarray:
        """The actions as `ActionSpec.as_columns` gives them."""
        return spec.action.as_columns(self.steps.actions[0])


def quoted(name: str) -> str:
    """Backticks mark names, so a name may hold none."""
    return "`{}`".format(name.replace("`", "'"))


def observed(sample: Sample, names: Names) -> list[Quantity]:
    before, after = sample.vectors()
    return [
        Quantity(quoted(x.name), (x.name,), x.values(after), x.values(before), x.options, x.unit)
        for x in names.observed
    ]


def actions(sample: Sample, spec: EnvSpec, names: Names) -> list[Quantity]:
    """A clip does not show the action before its first, so that is taken to be the same."""
    done = sample.done(spec)
    last = np.roll(done, 1, axis=0)
    last[sample.starts] = done[sample.starts]
    return [
        Quantity(quoted(x.name), (x.name,), x.values(done), x.values(last), x.options, x.unit, True)
        for x in names.actions
    ]
