import operator

import numpy as np
import pytest

import rlhp
from rlhp.agents.exploration import Novelty, Visits
from rlhp.core.trajectory import Transitions
from tests.rlhp.envs import samples

VECTORS = operator.itemgetter("vector")


def rewards_of(novelty, vectors):
    reached = {"vector": np.asarray(vectors, np.float32)[None, :, None]}
    zeros = np.zeros((1, len(vectors)))
    return novelty(Transitions(reached, zeros, reached, zeros > 0))[0]


@pytest.mark.parametrize("seed", range(3))
def test_novelty_follows_the_distance_to_the_third_neighbour_in_any_units(seed):
    rng = np.random.default_rng(seed)
    seen, new = rng.normal(size=(300, 3)), 2 * rng.normal(size=(700, 3))
    gaps = np.linalg.norm((new[:, None] - seen) / seen.std(axis=0), axis=2)
    expected, units = np.log1p(np.sort(gaps)[:, 2]), np.array([0.01, 1, 500])
    novelty = Novelty(VECTORS, seen * units + 1, 0.2, -2)
    assert np.corrcoef(rewards_of(novelty, new * units + 1), expected)[0, 1] > 0.9999
    usual = rewards_of(novelty, seen * units + 1)
    assert (usual.mean(), usual.std()) == pytest.approx((0, 0.2), abs=1e-3)


def test_one_vector_that_never_changes_is_worth_nothing():
    visits = Visits(VECTORS, np.random.default_rng(0))
    visits.add({"vector": np.ones((1, 2))})
    assert rewards_of(visits.novelty(1.0), [[1, 1]]).tolist() == [0]


def test_early_visits_are_remembered_as_well_as_late_ones():
    rng = np.random.default_rng(0)
    visits, versions = Visits(VECTORS, rng), set()
    for place in range(10):
        visits.add({"vector": place + rng.random((Visits.KEPT, 1))})
        versions.add(visits.novelty(1.0).version)
    inside = rewards_of(visits.novelty(1.0), np.linspace(0, 10, 1000)[:, None])
    assert np.abs(inside.reshape(10, -1).mean(axis=1)).max() < 1
    assert rewards_of(visits.novelty(1.0), [[11]]) > 5
    assert len(versions) == 10 and min(versions) >= 0


@pytest.mark.slow
def test_while_every_answer_is_a_tie_the_agent_finds_what_random_play_does_not(tmp_path):
    size = {
        "million_timesteps": 0.01,
        "updates_per_step": 0.25,
        "last_label_at": 1.0,
        "n_prefs": 40,
    }
    run = rlhp.train(samples.Corridor, teacher=lambda *clips: "equal", log_dir=tmp_path, **size)
    clips = [clip for label in run.preferences() for clip in (label.left, label.right)]
    first, later = (
        max(c.frames["vector"].max() for c in clips if bool(c.step) == x) for x in (0, 1)
    )
    assert first < 12 < later
