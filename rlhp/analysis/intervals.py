"""How sure a mean over seeds is."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from scipy import stats


def mean_and_interval(values: Sequence[float]) -> tuple[float, float | None, float | None]:
    """The interval is Student's, at 95%. A single value has none."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return mean, None, None
    reach = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return mean, mean - reach, mean + reach
