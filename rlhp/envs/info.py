"""Pick the numbers out of an environment's `info`."""

from __future__ import annotations

import math
from typing import Any, Mapping

import numpy as np

from rlhp.core.trajectory import SUCCESS_KEYS, Info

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

    def _has_room_for(self, key: Any) -> bool:
        return key in self._keys or (len(self._keys) < MOST_KEYS and key not in _NOT_FIGURES)

    def columns(self, info: Mapping[str, Any], copies: int) -> Info:
        """`[copies]` arrays, from a vector environment's `info`. Its `_key` says which have `key`."""
        numbers, marks = {}, {f"_{key}" for key in info}
        for key, batch in info.items():
            is_wanted = key in SUCCESS_KEYS or (key not in marks and self._has_room_for(key))
            if not is_wanted or getattr(batch, "shape", ())[:1] != (copies,):
                continue
            rows = np.asarray(batch).reshape(copies, -1)
            if rows.dtype.kind in "biuf" and rows.shape[1] == 1:
                column = (rows != 0 if key in SUCCESS_KEYS else rows)[:, 0].astype(float)
            elif rows.dtype.kind == "O" or key in SUCCESS_KEYS:
                column = np.array([self({key: x}).get(str(key), np.nan) for x in batch])
            else:
                continue
            is_known = np.isfinite(column) & info.get(f"_{key}", True)
            if is_known.any():
                numbers[str(key)] = np.where(is_known, column, np.nan)
                self._keys.add(key)
        return numbers

    def __call__(self, info: Any) -> dict[str, float]:
        numbers = {}
        for key, value in info.items() if isinstance(info, Mapping) else ():
            if key in SUCCESS_KEYS:  # it may have an entry for each of several goals
                numbers[key] = float(bool(np.all(value)))
            elif self._has_room_for(key):
                number = _number(value)
                if number is not None:
                    numbers[str(key)] = number
                    self._keys.add(key)
        return numbers
