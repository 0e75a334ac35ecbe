import contextlib
import json

import numpy as np
import pytest

from benchmarks.labeller import SPOT, pixels_from
from rlhp.envs import moving_dot
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from rlhp.system.errors import RunError
from rlhp.training.rollouts.actor import Actor
from rlhp.training.rollouts.messages import Order, Start, Train
from tests.commands import MAIN_JOB, summary
from tests.rlhp.fakes import config_for
from tf1compat import tf

DOT = "MovingDot-v0"
QUICK = ("--synthetic_prefs", "--test_mode")


def mean_return(rlhp, folder):
    return json.loads(rlhp("evaluate", folder, "--episodes", 48, "--json"))["mean_return"]


@pytest.mark.slow
def test_the_policy_learns_what_the_labels_say_even_against_the_true_reward(rlhp, tmp_path):
    size = ("--million_timesteps", 0.01, "--n_prefs", 60, "--sittings", 2, "--gamma", 0.9)
    teacher = "--teacher", "benchmarks.labeller:towards_the_spot"
    assert "exploiting" not in rlhp(MAIN_JOB, *teacher, *size, "--log_dir", tmp_path)
    assert pixels_from(SPOT, tmp_path) < 30  # the true goal, the centre, is 64 from it
    result = summary(tmp_path)
    assert (result["status"], result["labels"], result["cluster"]) == ("finished", 60, "local")
    assert result["steps"] >= 10_000 and result["steps_per_second"] > 0 and result["retries"] == 0
    assert set(result["devices"]) == {"train", "a2c"}
    (events,) = tmp_path.glob("events.out.tfevents.*")
    tags = {v.tag for event in tf.train.summary_iterator(str(events)) for v in event.summary.value}
    assert tags >= {
        *("return/true", "return/predicted", "return/correlation", "predictor/loss"),
        *(
            "predictor/validation_accuracy",
            "labels/tie_rate",
            "policy/value_loss",
            "speed/steps_per_second",
        ),
    }


@pytest.mark.slow
def test_the_same_learner_learns_from_the_true_reward(rlhp, tmp_path):
    rlhp(
        "train_policy_with_original_rewards",
        DOT,
        "--million_timesteps",
        0.01,
        *("--gamma", 0.9),
        "--log_dir",
        tmp_path,
    )
    assert mean_return(rlhp, tmp_path) > 15


@pytest.mark.slow
def test_gather_pretrain_and_train_in_one_folder(rlhp, tmp_path):
    same = ("--load_prefs_dir", tmp_path, "--log_dir", tmp_path, *QUICK)
    rlhp("gather_initial_prefs", DOT, *QUICK, "--n_initial_prefs", 10, "--log_dir", tmp_path)
    assert (summary(tmp_path)["labels"], summary(tmp_path)["steps"]) == (10, 0)
    rlhp(
        "pretrain_reward_predictor",
        DOT,
        *same,
        "--n_initial_epochs",
        4,
        "--reward_model",
        "network",
    )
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
def test_loaded_weights_are_used_and_nothing_is_asked(rlhp, dot_run, tmp_path):
    first, second = dot_run, tmp_path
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
        (checkpoints.POLICY, "policy/q/d2/kernel"),
        (checkpoints.REWARD, "members"),
    ):
        before, after = (checkpoints.load(run, kind).arrays[name] for run in (first, second))
        np.testing.assert_allclose(after, before, atol=1e-8)


@pytest.mark.slow
def test_labels_come_in_sittings(rlhp, tmp_path):
    rlhp(MAIN_JOB, *QUICK, "--sittings", 3, "--log_dir", tmp_path)
    with LabelStore(tmp_path) as store:
        steps = [label.step for label in reversed(store.history())]
    assert (
        steps[:8] == [0] * 8 and len(set(steps[8:])) == 3 and min(steps[8:]) > 0
    )  # three sittings


@pytest.mark.slow
def test_a_tiny_pool_of_clips_does_not_stall_the_run(rlhp, tmp_path):
    rlhp(MAIN_JOB, *QUICK, "--max_segs", 2, "--n_envs", 1, "--log_dir", tmp_path)
    assert summary(tmp_path)["labels"] >= 8


@pytest.mark.slow
def test_pong_trains_with_16_environments_and_no_start_up_noise(start, tmp_path, monkeypatch):
    for name in ("LOKY_MAX_CPU_COUNT", "TF_NUM_INTRAOP_THREADS"):  # on all the cores
        monkeypatch.delenv(name, raising=False)
    size = ("--n_envs", 16, "--million_timesteps", 0.0008, "--n_preds", 1)
    command = start(
        MAIN_JOB, "PongNoFrameskip-v4", *QUICK, *size, "--log_dir", tmp_path, fresh=True
    )
    lines = command.finish().splitlines()
    assert [line.split(":")[0] for line in lines[:4]] == [
        "Run folder",
        "Learner",
        "Reward",
        "Device",
    ]
    assert lines[1] == "Learner: qlambda (for A2C, start with --algo a2c)"
    assert not [
        line for line in lines if "WARNING" in line or ".cc:" in line or "deprecated" in line
    ]
    assert summary(tmp_path)["steps"] == 1024


def test_a_run_of_ties_is_explained(rlhp, tmp_path):
    flags = ("gather_initial_prefs", "EnduroNoFrameskip-v4", *QUICK, "--n_initial_prefs", 12)
    assert "the answers are ties" in rlhp(*flags, "--log_dir", tmp_path)


def test_an_actor_without_a_reward_never_falls_back_on_the_true_one():
    start = Start(config_for(test_mode=True, synthetic_prefs=True), moving_dot.SPEC, [0])
    actor = Actor(start, 0, "cpu", lambda: None)
    with contextlib.closing(actor), pytest.raises(RunError, match="was sent no reward"):
        actor.handle(Order(0, Train([1e-3], 32)))


@pytest.mark.slow
def test_a_loaded_reward_that_had_set_labels_aside_learns_from_all_of_the_new_runs(
    rlhp, dot_run, tmp_path
):
    first, second = dot_run, tmp_path
    saved = checkpoints.load(first, checkpoints.REWARD)
    saved.meta.update(since=500, focus=500)
    checkpoints.save(first, checkpoints.REWARD, 10**6, saved)
    rlhp(MAIN_JOB, *QUICK, "--load_reward_predictor_ckpt_dir", first, "--log_dir", second)
    assert len(checkpoints.load(second, checkpoints.REWARD).arrays["evidence/answers"]) == 16 + 16
