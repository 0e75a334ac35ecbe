"""Runs of commit 4c8ba9b, against what that commit read from them: see make_format_1.py."""

import contextlib
import json
import sqlite3

import numpy as np
import pytest

import rlhp
from rlhp.config import FIELDS
from rlhp.core.specs import join, select
from rlhp.core.trajectory import Trajectory
from rlhp.run import checkpoints, saved
from tests.rlhp.envs.samples import gym
from tests.rlhp.fakes import contents

ARCHIVE = "format_1.tar.xz"
NAMES = ("dot", "pendulum", "pong", "fitted")
HAS_PENDULUM = gym.__name__ == "gymnasium"


def labels_of(run):
    return [[x.choice, x.labeller, x.time, x.seconds, x.step] for x in run.preferences()]


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_with_the_same_labels_actions_and_rewards_and_is_left_as_it_is(old, name):
    run, expected = old(name)
    before, clips = contents(run.folder), [label.left for label in run.preferences()][:3]
    assert labels_of(run) == expected["labels"]
    assert [clip.actions.tolist() for clip in clips] == expected["actions"]
    assert [{k: v.sum(dtype=float) for k, v in c.frames.items()} for c in clips] == expected[
        "frame_sums"
    ]
    steps = Trajectory.side_by_side([clip.trajectory for clip in clips]).transitions()
    np.testing.assert_allclose(
        saved.load_reward(run.folder, "cpu")(steps), expected["rewards"], atol=2e-4
    )
    if "policy_outputs" in expected:
        seen = join([select(steps.observations, number) for number in range(3)])
        outputs = saved.load_policy(run.folder, "cpu")[0].outputs(seen)[0]
        np.testing.assert_allclose(outputs, expected["policy_outputs"], atol=1e-4)
    assert contents(run.folder) == before


@pytest.mark.skipif(not HAS_PENDULUM, reason="old gym has no Pendulum-v1")
def test_its_agent_and_wrapped_reward_behave_as_they_did(old):
    run, expected = old("pendulum")
    env = run.wrap(gym.make("Pendulum-v1"))
    agent, (observation, _) = run.policy(env), env.reset(seed=0)
    for seen, action, reward in expected["steps"]:
        assert observation == pytest.approx(seen, abs=1e-4)
        assert agent.act(observation) == pytest.approx(action, abs=1e-4)
        observation, got, *_ = env.step(np.float32(action))
        assert got == pytest.approx(reward, abs=1e-4)
    assert run.evaluate(episodes=2, seed=1)["mean_return"] == pytest.approx(
        expected["mean_return"], rel=1e-3
    )


@pytest.mark.parametrize("name", ["dot", "pong", *["pendulum"] * HAS_PENDULUM])
def test_it_resumes_with_the_settings_and_networks_that_it_had(old, name):
    run, expected = old(name)
    stored = json.loads((run.folder / "config.json").read_text())
    kinds = checkpoints.POLICY, checkpoints.REWARD
    before = [checkpoints.load(run.folder, kind) for kind in kinds]
    changes = {"million_timesteps": 2.5 * stored["million_timesteps"], "synthetic_prefs": True}

    run = run.resume(**changes)

    # Vectors get the linear reward, from all their labels.
    is_refitted = not run.spec.image_shape
    may_differ = {"format", "spec", "lr_zero_million_timesteps", "preset", *changes}
    may_differ |= set(stored) - set(FIELDS) | ({"n_preds"} if is_refitted else set())
    assert {k: getattr(run.config, k) for k in set(stored) - may_differ} == {
        k: stored[k] for k in set(stored) - may_differ
    }
    assert run.summary["status"] == "finished" and run.summary["labels"] == stored["n_prefs"]
    assert labels_of(run)[: len(expected["labels"])] == expected["labels"]
    evidence = checkpoints.load(run.folder, checkpoints.REWARD).group("evidence")
    assert len(evidence.get("answers", ())) == stored["n_prefs"] * is_refitted
    for kind, old_one in zip(kinds[: 2 - is_refitted], before):
        new_one = checkpoints.load(run.folder, kind)
        assert {k: v.shape for k, v in old_one.arrays.items()} == {
            k: v.shape for k, v in new_one.arrays.items()
        }
        (power,) = (key for key in new_one.arrays if key.endswith("beta2_power"))
        assert new_one.arrays[power] < old_one.arrays[power]  # Adam has counted on
    with contextlib.closing(sqlite3.connect(str(run.folder / "labels.sqlite"))) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)


@pytest.mark.slow
def test_a_new_run_builds_on_all_that_an_old_one_stored(old, tmp_path):
    run, expected = old("pong")
    loads = dict.fromkeys(
        ("load_prefs_dir", "load_policy_ckpt_dir", "load_reward_predictor_ckpt_dir"), run.folder
    )
    size = {"million_timesteps": 0.0002, "n_prefs": 20, "n_steps": 32, "n_envs": 2, "ppo_epochs": 1}
    new = rlhp.train(
        "Pong-v4", teacher="perfect", test_mode=True, log_dir=tmp_path / "new", **loads, **size
    )
    assert (new.spec.image_shape, new.spec.stack, new.config.policy_torso) == (
        (84, 84, 1),
        4,
        "nature",
    )
    assert labels_of(new)[:10] == expected["labels"] and new.summary["labels"] == 20


def test_a_killed_run_that_was_copied_without_its_log_says_so(old, rlhp, tmp_path):
    run, expected = old("dot")
    assert f"Wrote {len(expected['labels'])} labels" in rlhp(
        "export_prefs", run.folder, tmp_path / "all.csv"
    )
    (run.folder / "labels.sqlite-wal").unlink()
    assert "copy the whole folder" in rlhp("export_prefs", run.folder, tmp_path / "some.csv")
