"""Whether an ending is good is learned from the answers alone."""

import pytest

import rlhp
from tests.rlhp.envs import samples

pytestmark = pytest.mark.slow
SIZE = {"million_timesteps": 0.004, "n_prefs": 40, "clip_steps": 10, "updates_per_step": 0.2}


@pytest.mark.parametrize("teacher, steps", [("perfect", 20), ("inverted", 1)])
def test_the_agent_stays_up_or_falls_at_once_as_its_teacher_prefers(tmp_path, teacher, steps):
    run = rlhp.train(samples.Ledge, teacher=teacher, log_dir=tmp_path, **SIZE)
    result = run.evaluate(episodes=8)
    assert (result["mean_return"], result["success_rate"]) == (steps, steps == 20)
    # The curves are of the last policy, which need not be the one that is kept.
    rate, true = (run.summary["metrics"][f"return/{name}"] for name in ("success_rate", "true"))
    assert round(rate) == result["success_rate"] and 20 * rate <= true + 1e-6
    clips = [clip for label in run.preferences() for clip in (label.left, label.right)]
    assert not any(clip.trajectory.ends[0, :-1].any() for clip in clips)
    assert len({len(clip) for clip in clips}) > 3
