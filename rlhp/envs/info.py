"""Pick the numbers out of an environment's `info`."""

from __future__ import annotations

import math
from typing import Any, Mapping

import numpy as np

from rlhp.core.trajectory import SUCCESS_KEYS

MOST_KEYS = 64
_NOT_FIGURES = ("TimeLimit.truncated", "action_mask")


def _number(value: Any) -> float | None:
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.item() if value.size == 1 else None
    return float(value) if isinstance(value, (int, float)) and math.isfinite(value) else None


class InfoReader:
    """For one environment. It keeps to the first `MOST_KEYS` keys that it meets, and success."""

    def __init__(self) -> None:
        self._keys: set[Any] = set()

    def __call__(self, info: Any) -> dict[str, float]:
        numbers = {}
        for key, value in info.items() if isinstance(info, Mapping) else ():
            if key in SUCCESS_KEYS:  # it may have an entry for each of several goals
                numbers[key] = float(bool(np.all(value)))
            elif key in self._keys or (len(self._keys) < MOST_KEYS and key not in _NOT_FIGURES):
                number = _number(value)
                if number is not None:
                    numbers[str(key)] = number
                    self._keys.add(key)
        return numbers
