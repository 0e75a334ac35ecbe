import contextlib

import numpy as np
import pytest

from rlhp.run.curves import Curves


@pytest.mark.parametrize(
    "means, noise, fall",
    [
        ([0, 10, 20, 21, 17], 1, None),
        ([0, 10, 20, 12, 4], 1, (20, 4)),
        ([0, 3, 0, 2, -2], 15, None),
        ([0, -5, -10, -15, -20], 1, None),
    ],
    ids=["a healthy dip", "the gain is lost", "noise", "it never rose"],
)
def test_only_losing_most_of_a_real_gain_counts_as_a_fall(tmp_path, means, noise, fall):
    rng = np.random.default_rng(0)
    with contextlib.closing(Curves(tmp_path, 0, False)) as curves:
        for step, mean in zip(range(100, 600, 100), means):
            curves.take(
                step, [(value, 0, np.nan, np.nan) for value in rng.normal(mean, noise, 30)], {}
            )
            curves.show(step, 500, curves.latest(500))
        assert curves.fall() == (fall and pytest.approx(fall, abs=0.5))
