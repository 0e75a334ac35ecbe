"""What a GPU run does differently, tried on the CPU."""

import json

import numpy as np
import pytest

from rlhp.agents.dqn import DQN
from rlhp.envs.moving_dot import MovingDot
from rlhp.envs.player import Player
from tests.commands import MAIN_JOB, summary
from tests.rlhp.training.test_faults import ENDLESS, QUICK, after_calls
from tf1compat import tf


def test_groups_that_take_turns_play_the_same_game():
    def act(observations):
        return (observations["vector"][:, 0, 0] * 1000).astype(int) % 5

    def film(envs, begin):
        turns.append(envs)
        return (np.arange(5)[envs] == 3) & (turns.count(envs) == 5)

    turns = []
    together, pictures = Player([MovingDot(2, 0), MovingDot(3, 1)]).play(act, 9, film)
    apart = [Player([env]).play(act, 9)[0] for env in (MovingDot(2, 0), MovingDot(3, 1))]
    for part in (lambda steps: steps.frames["vector"], lambda steps: steps.rewards):
        np.testing.assert_equal(part(together), np.concatenate([*map(part, apart)]))
    assert list(pictures) == [(3, 4)]


@pytest.mark.slow
def test_overlap_and_groups_still_learn(rlhp, tmp_path):
    flags = (
        "--algo",
        "a2c",
        "--overlap",
        "always",
        "--million_timesteps",
        0.06,
        "--log_dir",
        tmp_path,
    )
    rlhp("train_policy_with_original_rewards", "MovingDot-v0", *flags)
    assert json.loads(rlhp("evaluate", tmp_path, "--episodes", 48, "--json"))["mean_return"] > 18


@pytest.mark.slow
def test_a_cuda_failure_is_explained_and_the_run_resumes(rlhp, tmp_path, monkeypatch):
    def fail(result):
        # No GPU is at hand to raise it, so this is the text of a real one.
        raise tf.errors.InternalError(
            None, None, "CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access"
        )

    with monkeypatch.context() as patch:
        after_calls(patch, DQN, "learn", 12, fail)
        printed = rlhp(MAIN_JOB, *QUICK, *ENDLESS, "--log_dir", tmp_path, status=1)
    assert all(words in printed for words in ("surfaces late", "--debug", f"resume {tmp_path}"))
    rlhp("resume", tmp_path, "--million_timesteps", 0.001, "--debug")
    assert summary(tmp_path)["status"] == "finished"


@pytest.mark.slow
def test_running_out_of_memory_names_the_flags_to_lower(rlhp, tmp_path, monkeypatch):
    def allocate(result):
        with tf.Graph().as_default(), tf.Session() as session:
            size = tf.placeholder(tf.int64, [1])
            session.run(tf.fill(size, 1.0), {size: [2**55]})

    after_calls(monkeypatch, DQN, "learn", 2, allocate)
    printed = rlhp(MAIN_JOB, *QUICK, "--log_dir", tmp_path, status=1)
    assert "Out of memory" in printed and "--n_envs" in printed and "Traceback" not in printed


@pytest.mark.slow
def test_ppo_learns_from_what_several_groups_play(rlhp, tmp_path):
    flags = ("--algo", "ppo", "--env_groups", 3, "--million_timesteps", 0.03)
    rlhp("train_policy_with_original_rewards", "MovingDot-v0", *flags, "--log_dir", tmp_path)
    assert json.loads(rlhp("evaluate", tmp_path, "--episodes", 48, "--json"))["mean_return"] > 18
