import json
import time

import psutil
import pytest

from rlhp import Run, RunError, train
from tests.commands import MAIN_JOB, summary
from tests.rlhp.envs import samples

HOME = samples.__name__
QUICK = ("--synthetic_prefs", "--test_mode")


def mean_return(rlhp, folder):
    return json.loads(rlhp("evaluate", folder, "--episodes", 8, "--json"))["mean_return"]


@pytest.mark.slow
def test_a2c_learns_a_users_environment_from_labels(rlhp, tmp_path):
    flags = (
        "--algo",
        "a2c",
        "--million_timesteps",
        0.012,
        "--n_prefs",
        60,
        "--n_initial_prefs",
        50,
    )
    rlhp(MAIN_JOB, f"{HOME}:OldGuess", "--synthetic_prefs", *flags, "--log_dir", tmp_path)
    assert mean_return(rlhp, tmp_path) > 16  # of 20; chance gives 10


@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_images_dictionaries_and_continuous_actions_train(rlhp, tmp_path, algo):
    flags = ("--algo", algo, "--million_timesteps", 0.00008, "--n_steps", 5, "--n_preds", 1)
    rlhp(MAIN_JOB, f"{HOME}:Everything", *QUICK, *flags, "--log_dir", tmp_path)
    run = Run(tmp_path)
    assert (run.config.preset, run.summary["steps"]) == ("pixels", 80)
    assert next(run.preferences()).left.frames["image"].shape == (12, 84, 84, 3)


@pytest.mark.slow
def test_a_users_own_teacher_decides_what_is_rewarded(rlhp, tmp_path):
    flags = ("--teacher", f"{HOME}:prefers_action_one", "--test_mode", "--n_initial_prefs", 16)
    rlhp(
        MAIN_JOB,
        f"{HOME}:Guess",
        *flags,
        "--million_timesteps",
        1e-4,
        "--n_initial_epochs",
        40,
        "--log_dir",
        tmp_path,
    )
    zero, one = (Run(tmp_path).reward([0, 1], [action] * 2, [1, 0]).mean(0) for action in (0, 1))
    assert (one > zero).all()


@pytest.mark.slow
def test_a_faulty_teacher_is_named(rlhp, tmp_path):
    flags = (MAIN_JOB, "--test_mode", "--log_dir", tmp_path, "--teacher")
    assert "has no function or class 'nobody'" in rlhp(*flags, f"{HOME}:nobody", status=2)
    assert "answered 0.5, not one of left" in rlhp(*flags, f"{HOME}:mumbles", status=1)


@pytest.mark.parametrize(
    "name, cause",
    [
        ("Raises", "ZeroDivisionError"),
        ("Crashes", "SIGSEGV"),
        ("Exits", "exit status 3"),
        ("Hangs", "no answer in 3 s"),
    ],
)
@pytest.mark.slow
def test_an_environment_that_fails_in_mid_run_ends_it_with_the_cause(rlhp, tmp_path, name, cause):
    before, started = set(psutil.Process().children()), time.monotonic()
    printed = rlhp(
        MAIN_JOB, f"{HOME}:{name}", *QUICK, "--env_timeout", 3, "--log_dir", tmp_path, status=1
    )
    assert cause in printed and summary(tmp_path)["status"] == "failed"
    assert time.monotonic() - started < 100 and set(psutil.Process().children()) <= before


@pytest.mark.slow
def test_an_exception_in_an_a2c_task_ends_the_cluster_with_one_traceback(capfd, tmp_path):
    with pytest.raises(RunError, match="ZeroDivisionError"):
        train(
            samples.__name__ + ":Raises",
            teacher="perfect",
            test_mode=True,
            cluster="ps",
            log_dir=tmp_path,
        )
    printed = "".join(capfd.readouterr())
    assert (
        printed.count("Traceback") == 1
        and "a2c:0 failed" in printed
        and "Restarting" not in printed
    )
    assert "ZeroDivisionError" in summary(tmp_path)["error"]
