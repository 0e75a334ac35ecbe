from dataclasses import replace

import pytest

import rlhp
from benchmarks.labeller import SPOT, pixels_from, towards_the_spot
from rlhp.training.finals import Finals

pytestmark = pytest.mark.slow


def test_a_policy_that_is_lost_at_the_end_gives_way_to_an_earlier_one(tmp_path, monkeypatch):
    hold = Finals.hold

    def wrecked(self, labels):
        state = self._actors.state
        self._actors.state = replace(state, policy={k: 0 * x for k, x in state.policy.items()})
        return hold(self, labels)

    monkeypatch.setattr(Finals, "hold", wrecked)
    size = {
        "million_timesteps": 0.01,
        "n_prefs": 60,
        "n_initial_prefs": 30,
        "sittings": 2,
        "gamma": 0.9,
    }
    run = rlhp.train("MovingDot-v0", teacher=towards_the_spot, log_dir=tmp_path, **size)
    assert pixels_from(SPOT, tmp_path) < 30  # the centre is 64 from it
    assert run.summary["labels"] == 60 and not (tmp_path / "candidate_checkpoints").exists()
