import numpy as np
import pytest

from rlhp.core.memory import Memory, Recall, recall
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


def test_a_stage_says_which_of_two_marks_was_passed_last():
    rng, spec = (
        np.random.default_rng(0),
        EnvSpec("dial", "other", 1, vector_size=2, continuous=True),
    )
    spec = Memory.added_to(spec, random_steps(spec, rng, 4, 200))
    memory, about = Memory(spec), spec.memory
    steps = memory.through(random_steps(spec, rng, 1, 300, end_chance=0.02))
    vectors, marks = memory.scaled(steps.frames["vector"][0]), memory.sections["marks"]
    level, (*centre, radius) = about["levels"][10], np.array(about["places"])[:, 20]
    high, place = marks[1 + 10], marks[1 + len(about["levels"]) + 20]
    stages = recall(steps.frames["memory"][0], [Recall(high, place), Recall(place, marks[0])])
    for t, x in enumerate(vectors):
        is_first = t == 0 or steps.ends[0, t - 1]
        if is_first:
            crossed = visited = -1
            start = t
        elif (vectors[t - 1, 0] > level) != (x[0] > level):
            crossed = t
        visited = t if np.hypot(*(x - centre)) < radius else visited
        assert [*stages[t]] == [np.sign(crossed - visited), 1 if visited >= start else -1]
    assert {*stages[:, 0]} == {-1, 0, 1}
