"""What a formula needs beyond arithmetic, so that numpy and an exported graph can share its definition."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np


class Operations(NamedTuple):
    """On `[rows, columns]`."""

    join: Callable[[list[Any]], Any] = lambda parts: np.concatenate(parts, 1)
    columns: Callable[[Any, np.ndarray], Any] = lambda x, which: x.take(which, 1)
    clip: Callable[[Any, float, float], Any] = np.clip
    maximum: Callable[[Any, Any], Any] = np.maximum
    above_zero: Callable[[Any], Any] = lambda x: (x > 0).astype(np.float32)
    cos: Callable[[Any], Any] = np.cos


NUMPY = Operations()
