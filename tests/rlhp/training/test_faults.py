import os
import signal
import socket
import time

import numpy as np
import pytest

from rlhp.envs.moving_dot import MovingDot
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.run import checkpoints
from tests.commands import MAIN_JOB, is_alive, summary, wait_for
from tests.rlhp.fakes import contents
from tf1compat.session import devices

QUICK = ("--synthetic_prefs", "--test_mode")
ENDLESS = ("--million_timesteps", 1000, "--policy_ckpt_interval", 5)


@pytest.mark.parametrize(
    "words, message",
    [
        ("MovingDoot-v0", "Did you mean MovingDotNoFrameskip-v0"),
        ("--n_envs 0", "--n_envs must be from 1"),
        ("--lr nan", "--lr must be a finite number"),
        ("--dropout 1", "--dropout must be at least 0 and below 1"),
        ("--device tpu", "--device must be auto, cpu, gpu or gpu:N"),
        ("--n_prefs 5 --n_initial_prefs 6", "more than the whole budget"),
        ("--n_prefs 0", "nothing to learn a reward from"),
        ("--env_timeout 1e9", "at most 1000000"),
        ("--max_prefs 99999999999999999999", "at most 1e+12"),
        ("--run_name x", "not both"),
        ("--load_prefs_dir /nowhere", "/nowhere holds no labels"),
        ("--load_policy_ckpt_dir /nowhere", "/nowhere is not a folder"),
        ("--load_policy_ckpt_dir RUN/reward_predictor_checkpoints", "holds no policy checkpoint"),
        ("--load_reward_predictor_ckpt_dir RUN --n_preds 2", "have n_preds 128, not 2"),
        ("--load_prefs_dir RUN --clip_steps 9", "have clip_steps 22, not 9"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(rlhp, dot_run, tmp_path, words, message):
    words = words.replace("RUN", str(dot_run)).split()
    printed = rlhp(MAIN_JOB, *words, "--log_dir", tmp_path / "new", status=2)
    assert message in printed and "Traceback" not in printed
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("what", ["prefs", "policy_ckpt", "reward_predictor_ckpt"])
def test_stored_data_of_another_shape_is_refused_naming_both_sides(rlhp, dot_run, tmp_path, what):
    printed = rlhp(
        MAIN_JOB, "Pong-v4", f"--load_{what}_dir", dot_run, "--log_dir", tmp_path, status=2
    )
    assert "vector [2]; 5 discrete actions" in printed
    assert "image [84, 84, 1] in stacks of 4; 6 discrete actions" in printed


def test_another_runs_folder_is_left_alone(rlhp, dot_run):
    before = contents(dot_run)
    assert "already holds a run" in rlhp(MAIN_JOB, *QUICK, "--log_dir", dot_run, status=2)
    assert contents(dot_run) == before


def test_a_port_in_use(rlhp, tmp_path):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        printed = rlhp(
            MAIN_JOB, "--port", taken.getsockname()[1], "--log_dir", tmp_path / "new", status=2
        )
    assert "already in use" in printed and not (tmp_path / "new").exists()


@pytest.mark.skipif(devices.count_gpus() > 0, reason="needs a machine without a GPU")
def test_a_missing_gpu(rlhp, tmp_path):
    printed = rlhp(MAIN_JOB, *QUICK, "--device", "gpu", "--log_dir", tmp_path / "new", status=2)
    assert "sees no GPU" in printed and not (tmp_path / "new").exists()


def after_calls(monkeypatch, owner, name, count, fault):
    """From its `count`th call on, the method's result goes through `fault`. Returns the times."""
    original, times = getattr(owner, name), []

    def patched(*args):
        times.append(time.monotonic())
        return original(*args) if len(times) < count else fault(original(*args))

    monkeypatch.setattr(owner, name, patched)
    return times


@pytest.mark.parametrize(
    "owner, name, count", [(MovingDot, "receive", 800), (LinearTrainer, "version", 1)]
)
@pytest.mark.slow
def test_an_exception_in_a_role_ends_the_run_with_one_traceback(
    rlhp, tmp_path, monkeypatch, owner, name, count
):
    times = after_calls(monkeypatch, owner, name, count, lambda result: 1 / 0)
    printed = rlhp(MAIN_JOB, *QUICK, *ENDLESS, "--log_dir", tmp_path, status=1)
    assert time.monotonic() - times[count - 1] < 10
    assert printed.count("Traceback") == 1 and "ZeroDivisionError" in printed
    assert summary(tmp_path)["status"] == "failed"


@pytest.mark.parametrize("where", ["reward", "observation"])
@pytest.mark.slow
def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(rlhp, tmp_path, monkeypatch, where):
    def poison(outcome):
        (outcome[0].rewards if where == "reward" else outcome[0].frames["vector"])[0] = np.nan
        return outcome

    after_calls(monkeypatch, MovingDot, "receive", 800, poison)
    assert "NaN" in rlhp(MAIN_JOB, *QUICK, *ENDLESS, "--log_dir", tmp_path, status=1)
    saved = checkpoints.load(tmp_path, checkpoints.POLICY)
    assert saved.meta["step"] > 0 and all(
        np.isfinite(array).all() for array in saved.arrays.values()
    )


@pytest.mark.parametrize(
    "number, how",
    [
        (signal.SIGINT, {"fresh": True, "start_new_session": True}),
        (signal.SIGTERM, {"prepare": os.setsid}),
    ],
)
@pytest.mark.slow
def test_signals_save_and_leave_no_process(start, tmp_path, number, how):
    command = start(
        *(MAIN_JOB, "Pong-v4", "--test_mode", "--run_ahead", "--port", 0, "--million_timesteps", 1),
        *("--n_initial_prefs", 2, "--policy_ckpt_interval", 10**6, "--log_dir", tmp_path),
        *("--n_preds", 1, "--n_envs", 2),
        **how,
    )
    page = command.page(tmp_path)
    assert [page.label(page.pair()) for _ in range(2)] == [201, 201]
    command.until(lambda: page.get("api/status")["step"])
    children = command.process.children(recursive=True)
    os.killpg(command.process.pid, number)
    assert "Traceback" not in command.finish(130, seconds=15)
    result = summary(tmp_path)
    assert result["status"] == "interrupted" and not (tmp_path / "ui.url").exists()
    assert checkpoints.load(tmp_path, checkpoints.POLICY).meta["step"] == result["steps"] > 0
    wait_for(lambda: children and not any(map(is_alive, children)), 5)


@pytest.mark.slow
def test_kill_9_loses_no_label_and_leaves_no_process(start, tmp_path):
    command = start(
        "gather_initial_prefs", "Pong-v4", "--test_mode", "--port", 0, "--log_dir", tmp_path
    )
    page = command.page(tmp_path)
    for choice in ("left", "right", "equal", "skip"):
        page.label(page.pair(), choice)
    children = command.process.children(recursive=True)
    command.process.kill()
    assert [label.choice for label in LabelStore(tmp_path).history()] == [
        "skip",
        "equal",
        "right",
        "left",
    ]
    wait_for(lambda: not any(map(is_alive, children)), 10)
