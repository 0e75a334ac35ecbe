import contextlib
import dataclasses
import json

import numpy as np
import pytest

from rlhp.envs.moving_dot import MovingDot
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from tests.commands import MAIN_JOB, summary
from tf1compat import tf

DOT = "MovingDot-v0"
QUICK = ("--synthetic_prefs", "--test_mode")


def mean_return(rlhp, folder):
    return json.loads(rlhp("evaluate", folder, "--episodes", 48, "--json"))["mean_return"]


@pytest.mark.parametrize("teacher, sign", [("perfect", 1), ("inverted", -1)])
@pytest.mark.slow
def test_the_policy_learns_what_the_labels_say(rlhp, tmp_path, teacher, sign):
    size = ("--million_timesteps", 0.15, "--n_prefs", 150, "--n_initial_prefs", 100)
    assert "exploiting" not in rlhp(MAIN_JOB, "--teacher", teacher, *size, "--log_dir", tmp_path)
    assert sign * mean_return(rlhp, tmp_path) > 8
    result = summary(tmp_path)
    assert (result["status"], result["labels"], result["cluster"]) == ("finished", 150, "local")
    assert result["steps"] >= 150_000 and result["steps_per_second"] > 0 and result["retries"] == 0
    assert set(result["devices"]) == {"train", "a2c"}
    (events,) = tmp_path.glob("events.out.tfevents.*")
    tags = {v.tag for event in tf.train.summary_iterator(str(events)) for v in event.summary.value}
    assert tags >= {
        *("return/true", "return/predicted", "return/correlation", "predictor/loss"),
        *(
            "predictor/validation_accuracy",
            "labels/tie_rate",
            "policy/entropy",
            "speed/steps_per_second",
        ),
    }


def test_the_same_learner_learns_from_the_true_reward(rlhp, tmp_path):
    rlhp(
        "train_policy_with_original_rewards", DOT, "--million_timesteps", 0.1, "--log_dir", tmp_path
    )
    assert mean_return(rlhp, tmp_path) > 15


@pytest.mark.slow
def test_gather_pretrain_and_train_in_one_folder(rlhp, tmp_path):
    same = ("--load_prefs_dir", tmp_path, "--log_dir", tmp_path, *QUICK)
    rlhp("gather_initial_prefs", DOT, *QUICK, "--n_initial_prefs", 10, "--log_dir", tmp_path)
    assert (summary(tmp_path)["labels"], summary(tmp_path)["steps"]) == (10, 0)
    rlhp("pretrain_reward_predictor", DOT, *same, "--n_initial_epochs", 4, "--n_preds", 2)
    assert checkpoints.load(tmp_path, checkpoints.REWARD).meta["batches"] == 4 * 3
    rlhp(
        MAIN_JOB,
        DOT,
        *same,
        "--load_reward_predictor_ckpt_dir",
        tmp_path / "reward_predictor_checkpoints",
    )
    assert summary(tmp_path)["labels"] == 16
    assert [summary(tmp_path / f"earlier-{n}")["mode"] for n in (1, 2)] == [
        "gather_initial_prefs",
        "pretrain_reward_predictor",
    ]


@pytest.mark.slow
def test_loaded_weights_are_used_and_nothing_is_asked(rlhp, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    rlhp(MAIN_JOB, *QUICK, "--log_dir", first)
    loads = ("--load_reward_predictor_ckpt_dir", first, "--load_policy_ckpt_dir", first)
    printed = rlhp(
        MAIN_JOB,
        "--test_mode",
        *loads,
        "--n_prefs",
        0,
        "--lr",
        1e-12,
        "--seed",
        5,
        "--log_dir",
        second,
    )
    assert "http" not in printed and summary(second)["labels"] == 0
    for kind, name in (
        (checkpoints.POLICY, "policy/pi/kernel"),
        (checkpoints.REWARD, "pred_0/d1/kernel"),
    ):
        before, after = (checkpoints.load(run, kind).arrays[name] for run in (first, second))
        np.testing.assert_allclose(after, before, atol=1e-8)


@pytest.mark.slow
def test_the_learner_sees_neither_true_rewards_nor_episode_ends(rlhp, tmp_path, monkeypatch):
    rlhp(MAIN_JOB, *QUICK, "--log_dir", tmp_path / "teacher")
    frozen = (
        MAIN_JOB,
        "--test_mode",
        "--load_reward_predictor_ckpt_dir",
        tmp_path / "teacher",
        "--n_prefs",
        0,
    )
    rlhp(*frozen, "--log_dir", tmp_path / "plain")

    def receive(env):
        step, pictures = env._outcome
        final = {"vector": step.transitions().next_observations["vector"][:, 0, -1]}
        return dataclasses.replace(
            step, rewards=step.rewards + 99, terminated=step.terminated | True, final=final
        ), pictures

    monkeypatch.setattr(MovingDot, "receive", receive)
    rlhp(*frozen, "--log_dir", tmp_path / "meddled")
    plain, meddled = (
        checkpoints.load(tmp_path / run, "policy").arrays for run in ("plain", "meddled")
    )
    for name in plain:
        np.testing.assert_allclose(plain[name], meddled[name], atol=1e-5)


@pytest.mark.slow
def test_labels_and_predictor_training_keep_a_set_ratio_to_the_policy(rlhp, tmp_path):
    rlhp(MAIN_JOB, *QUICK, "--steps_per_pair", 50, "--log_dir", tmp_path)
    steps = summary(tmp_path)["steps"]
    assert checkpoints.load(tmp_path, checkpoints.REWARD).meta["batches"] == 2 + steps // (50 * 4)
    with contextlib.closing(LabelStore(tmp_path)) as store:
        steps = [label.step for label in reversed(store.history())]
    assert (
        steps[:8] == [0] * 8 and len(set(steps[8:])) == 3 and min(steps[8:]) > 0
    )  # three sittings


@pytest.mark.slow
def test_a_tiny_pool_of_clips_does_not_stall_the_run(rlhp, tmp_path):
    rlhp(MAIN_JOB, *QUICK, "--max_segs", 2, "--n_envs", 1, "--log_dir", tmp_path)
    assert summary(tmp_path)["labels"] >= 8


def test_pong_trains_with_16_environments_and_no_start_up_noise(start, tmp_path):
    size = ("--n_envs", 16, "--million_timesteps", 0.0008, "--n_preds", 1)
    command = start(MAIN_JOB, "PongNoFrameskip-v4", *QUICK, *size, "--log_dir", tmp_path)
    lines = command.finish().splitlines()
    assert lines[0].startswith("Run folder") and lines[1].startswith("Device: ")
    assert not [
        line for line in lines if "WARNING" in line or ".cc:" in line or "deprecated" in line
    ]
    assert summary(tmp_path)["steps"] == 1024


def test_a_run_of_ties_is_explained(rlhp, tmp_path):
    flags = ("gather_initial_prefs", "EnduroNoFrameskip-v4", *QUICK, "--hold_steps", 0)
    assert "100% of the latest labels are ties" in rlhp(*flags, "--log_dir", tmp_path)
