"""What a reward reads besides a step's features and its action. Only this file knows how the memory
is laid out. A `Quantity` that is added here can be named in the words."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rlhp.analysis.explaining.quantities import Quantity, Sample, quoted
from rlhp.analysis.explaining.readings import rounded
from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec
from rlhp.envs.names import Feature, Names
from rlhp.reward.model import Predictors


def further(sample: Sample, spec: EnvSpec, names: Names, ensemble: Predictors) -> list[Quantity]:
    """The last action is left out, since every action's change is a reading of its own."""
    if not (spec.memory and ensemble.recalled):
        return []
    past, found = _Past(sample, spec, names.observed), []
    for column, other in ensemble.recalled:
        found += past.column(column) if other < 0 else past.stage(column, other)
    return found


class _Past:
    def __init__(self, sample: Sample, spec: EnvSpec, features: Sequence[Feature]) -> None:
        self._memory, self._spec, self._features = Memory(spec), spec, features
        stored = sample.steps.observations["memory"][0, :, -1]
        self._read = self._memory.contrasts(stored, sample.done(spec), sample.vectors()[1])

    def _called(self, column: int) -> tuple[str, str]:
        feature = next(x for x in self._features if column in x.columns)
        return feature.name, quoted(feature.at(column))

    def _unscaled(self, column: int, scaled: Any) -> Any:
        return self._spec.memory["middles"][column] + scaled / self._spec.memory["gains"][column]

    def column(self, index: int) -> list[Quantity]:
        section, columns = next(x for x in self._memory.sections.items() if index in x[1])
        values, column = (
            self._read[:, index].astype(float),
            (index - columns[0]) % self._spec.vector_size,
        )
        name, text = self._called(column)
        if section == "averages":
            when = f"while {text} has been rising", f"while {text} has been falling"
            values = values / self._spec.memory["gains"][column]
            return [Quantity(f"recent rise of {text}", (name,), values, when=when)]
        if section in ("highs", "lows"):
            text = f"{'highest' if section == 'highs' else 'lowest'} {text} so far"
            return [Quantity(text, (name,), self._unscaled(column, values))]
        age = Quantity("age of the episode", (), values * Memory.AGE_STEPS, unit="steps")
        return [age] * (section == "age")

    def _mark(self, index: int) -> tuple[str, tuple[str, ...]]:
        """In words, and the names in those. The start has none."""
        where = self._memory.mark(index)
        texts = (
            f"{self._called(x)[1]} = {rounded(self._unscaled(x, at), 2 / self._spec.memory['gains'][x])}"
            for x, at in where.items()
        )
        return " and ".join(texts), tuple(self._called(x)[0] for x in where)

    def stage(self, index: int, other: int) -> list[Quantity]:
        """Whether the episode is in it, and the steps that enter it or leave it."""
        (here, ours), (there, theirs) = self._mark(index), self._mark(other)
        names, is_on = (
            tuple(dict.fromkeys(ours + theirs)),
            self._read[:, other] > self._read[:, index],
        )
        enters, leaves = (self._read[:, x + len(self._memory.kin)] == 0 for x in (index, other))
        when = f"once it has reached {here}", f"until it has reached {here}"
        text = f"reaching {here} for the first time"
        if there:
            when = f"after it has reached {here}", f"after it has reached {there}"
            text = f"reaching in turn {here}, and {there}"
        return [
            Quantity(
                f"having reached {here}" + " last" * bool(there),
                names,
                is_on.astype(float),
                when=when,
            ),
            Quantity(text, names, np.where(is_on, leaves, enters).astype(float)),
        ]
