"""Translate between an environment's own observations and actions and those of the networks.

A space is first described as plain data, a list of its parts. A run stores that, so the translation
needs neither the environment nor its library. The libraries' own `flatten` cannot serve: gym's and
Gymnasium's give different features, and a run must read alike on both runtimes.

Formulas that take `Operations` serve the exported graphs too.
"""

from rlhp.envs.spaces.actions import Actions
from rlhp.envs.spaces.describing import describe, spec_of
from rlhp.envs.spaces.observations import (
    MIN_IMAGE_SIDE,
    SIDE,
    Leaf,
    Observations,
    image_layout,
    shrink_planes,
)
from rlhp.envs.spaces.parts import Misfit, Part, require_numbers

__all__ = [
    "MIN_IMAGE_SIDE",
    "SIDE",
    "Actions",
    "Leaf",
    "Misfit",
    "Observations",
    "Part",
    "describe",
    "image_layout",
    "require_numbers",
    "shrink_planes",
    "spec_of",
]
