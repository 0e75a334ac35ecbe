"""What a reward reads besides a step's features and its action. Only this file knows how the memory
is laid out. A `Quantity` that is added here can be named in the words."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from rlhp.analysis.explaining.quantities import Quantity, Sample, quoted
from rlhp.analysis.explaining.readings import rounded
from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec
from rlhp.envs.names import Feature, Names
from rlhp.reward.model import Predictors


def further(sample: Sample, spec: EnvSpec, names: Names, ensemble: Predictors) -> list[Quantity]:
    return _remembered(sample, spec, names.observed, ensemble.recalled) if spec.memory else []


def _remembered(
    sample: Sample, spec: EnvSpec, features: Sequence[Feature], recalled: Sequence[int]
) -> list[Quantity]:
    """The last action is left out, since every action's change is a reading of its own."""
    memory, stored = Memory(spec), sample.steps.observations["memory"][0, :, -1]
    read = memory.contrasts(stored, sample.done(spec), sample.vectors()[1])
    return [
        _named(section, place, read[:, column].astype(float), spec, features)
        for section, columns in memory.sections.items()
        for place, column in enumerate(columns)
        if column in recalled and section != "action"
    ]


def _named(
    section: str, place: int, values: np.ndarray, spec: EnvSpec, features: Sequence[Feature]
) -> Quantity:
    """The memory holds features as `Memory.scaled` gives them."""
    about = spec.memory
    middles, gains = about["middles"], about["gains"]

    def called(column: int) -> tuple[str, str]:
        feature = next(x for x in features if column in x.columns)
        return feature.name, quoted(feature.at(column))

    if section == "places":
        planes, places = (np.reshape(about[key], (2, -1))[:, place] for key in ("planes", "places"))
        spot = " and ".join(
            f"{called(x)[1]} = {rounded(middles[x] + at / gains[x], 2 / gains[x])}"
            for x, at in zip(planes, places)
        )
        when = f"once it has been near {spot}", f"until it has been near {spot}"
        read = tuple(called(x)[0] for x in planes)
        return Quantity(f"nearness so far to {spot}", read, values, when=when)
    column = place % spec.vector_size
    name, text = called(column)
    if section == "averages":
        when = f"while {text} has been rising", f"while {text} has been falling"
        return Quantity(f"recent rise of {text}", (name,), values / gains[column], when=when)
    if section in ("highs", "lows"):
        text = f"{'highest' if section == 'highs' else 'lowest'} {text} so far"
        return Quantity(text, (name,), middles[column] + values / gains[column])
    if section == "age":
        return Quantity("age of the episode", (), values * Memory.AGE_STEPS, unit="steps")
    return Quantity(f"memory of the episode ({section} {place})", (), values)
