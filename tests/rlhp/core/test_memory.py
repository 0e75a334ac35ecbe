import numpy as np
import pytest

from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec
from tests.rlhp.fakes import random_steps

PLAIN = EnvSpec("arm", "other", 2, vector_size=3, continuous=True)


@pytest.mark.parametrize("seed", range(5))
def test_it_sums_up_the_present_episode_and_no_earlier_one(seed):
    rng = np.random.default_rng(seed)
    memory = Memory(Memory.added_to(PLAIN, random_steps(PLAIN, rng, 4, 200)))
    steps = memory.through(random_steps(PLAIN, rng, 1, 60, end_chance=0.04))
    vectors, start = memory.scaled(steps.frames["vector"][0]), 0
    for t, row in enumerate(steps.frames["memory"][0]):
        start = t if t and steps.ends[0, t - 1] else start
        past, parts = vectors[start : t + 1], {k: row[x] for k, x in memory.sections.items()}
        assert parts["highs"] == pytest.approx(past.max(axis=0))
        assert parts["lows"] == pytest.approx(past.min(axis=0))
        assert parts["age"] == pytest.approx((t - start) / 100, abs=1e-5)
        assert parts["action"] == pytest.approx(steps.actions[0, t - 1] * (t > start))
        weights = (5 / 6) ** np.arange(len(past))[::-1] / np.r_[1, [6] * (len(past) - 1)]
        assert parts["averages"][:3] == pytest.approx(weights @ past, abs=1e-5)
