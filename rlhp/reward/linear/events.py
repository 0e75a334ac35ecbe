"""Terms that count *events*: the spots of a step that are like a typical one."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.operations import NUMPY, Operations

STRENGTH = -3  # the place of that among a spot's numbers; its row and its column follow


def likenesses(points: Any, forms: np.ndarray, ops: Operations = NUMPY) -> Any:
    """`[spots, events]`: 1 at an event's centre, and 0 far from it. The `forms` are quadratic ones."""
    near = ops.maximum(ops.join([points * points, points]) @ forms[:-1] + forms[-1], 0.0)
    return near * near


def terms(arrays: Arrays, spots: Any, ops: Operations = NUMPY) -> Any:
    """`[steps, events]`, from `[steps, spots * numbers]`."""
    size, counts = len(arrays["event_axes"]), 0.0
    for at in range(0, int(spots.shape[1]), size):
        spot = spots[:, at : at + size]
        like = likenesses(spot @ arrays["event_axes"], arrays["event_forms"], ops)
        counts = counts + like * ops.above_zero(spot[:, STRENGTH : STRENGTH + 1])
    return counts * arrays["event_heights"]
