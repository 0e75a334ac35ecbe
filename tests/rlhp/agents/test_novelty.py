import numpy as np
import pytest

import rlhp
from rlhp.agents.novelty import KEPT, Novelty, Visits


def rewards_of(novelty, vectors):
    reached = {"vector": np.asarray(vectors, np.float32)[None, :, None]}
    return novelty(reached, np.zeros((1, len(vectors))), reached)[0]


@pytest.mark.parametrize("seed", range(3))
def test_novelty_follows_the_distance_to_the_fifth_neighbour_in_any_units(seed):
    rng = np.random.default_rng(seed)
    seen, new = rng.normal(size=(300, 3)), 2 * rng.normal(size=(700, 3))
    gaps = np.linalg.norm((new[:, None] - seen) / seen.std(axis=0), axis=2)
    expected, units = np.log1p(np.sort(gaps)[:, 4]), np.array([0.01, 1, 500])
    novelty = Novelty(seen * units + 1, 0.2, -2)
    assert np.corrcoef(rewards_of(novelty, new * units + 1), expected)[0, 1] > 0.9999
    usual = rewards_of(novelty, seen * units + 1)
    assert (usual.mean(), usual.std()) == pytest.approx((0, 0.2), abs=1e-3)


def test_one_vector_that_never_changes_is_worth_nothing():
    visits = Visits(2, np.random.default_rng(0))
    visits.add(np.ones((1, 2)))
    assert rewards_of(visits.novelty(1.0), [[1, 1]]).tolist() == [0]


def test_early_visits_are_remembered_as_well_as_late_ones():
    rng = np.random.default_rng(0)
    visits, versions = Visits(1, rng), set()
    for place in range(10):
        visits.add(place + rng.random((KEPT, 1)))
        versions.add(visits.novelty(1.0).version)
    inside = rewards_of(visits.novelty(1.0), np.linspace(0, 10, 1000)[:, None])
    assert np.abs(inside.reshape(10, -1).mean(axis=1)).max() < 1
    assert rewards_of(visits.novelty(1.0), [[11]]) > 10
    assert len(versions) == 10 and max(versions) < -1


@pytest.mark.slow
@pytest.mark.parametrize("first, reaches_flag", [("equal", True), ("stay", False)])
def test_the_policy_explores_only_while_no_label_names_a_winner(tmp_path, first, reaches_flag):
    def teacher(left, right):
        speeds = [np.abs(clip.next_frames["vector"][:, 1]).sum() for clip in (left, right)]
        return "equal" if first == "equal" else "left" if speeds[0] < speeds[1] else "right"

    flags = {
        "million_timesteps": 0.015,
        "n_prefs": 31,
        "last_label_at": 1.0,
        "n_initial_epochs": 10,
    }
    run = rlhp.train("MountainCar-v0", teacher=teacher, log_dir=tmp_path, **flags)
    assert (run.evaluate(16)["mean_return"] > -200) == reaches_flag
