"""One frame is in several stacks, and is replayed under each new reward, so what it gave is remembered."""

from __future__ import annotations

import threading
from typing import Callable

import numpy as np

STEPS_REMEMBERED = 30_000


class Remembering:
    """For a `function` from `[count, ...]`, with so many `axes` after the first, to `[count, size]` floats."""

    def __init__(self, function: Callable[[np.ndarray], np.ndarray], axes: int, size: int) -> None:
        self._function, self._axes, self._size = function, axes, size
        self._known: dict[int, bytes] = {}
        self._lock = threading.Lock()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """It takes any leading axes."""
        leading = inputs.shape[: -self._axes]
        places = [*np.ndindex(leading)]
        keys = [hash(inputs[at].tobytes()) for at in places]
        with self._lock:
            if len(self._known) > STEPS_REMEMBERED:
                self._known = dict([*self._known.items()][STEPS_REMEMBERED // 4 :])
            new = {key: at for key, at in zip(keys, places) if key not in self._known}
            if new:
                found = self._function(np.array([inputs[at] for at in new.values()]))
                self._known.update(zip(new, (row.tobytes() for row in found)))
            rows = b"".join(self._known[key] for key in keys)
        return np.frombuffer(rows, np.float32).reshape(*leading, self._size)
