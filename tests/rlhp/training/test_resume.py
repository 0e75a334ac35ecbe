import json
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from rlhp import Run
from rlhp.core.progress import read_curves
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from rlhp.training import preflight
from tests.commands import MAIN_JOB, ROOT, summary

pytestmark = pytest.mark.slow
QUICK = ("--synthetic_prefs", "--test_mode")
STEPS = 5760  # too few for a choice among policies, so the last one is kept
LENGTH = ("--million_timesteps", STEPS / 1e6, "--n_prefs", 40)
LONGER = (*LENGTH, "--policy_ckpt_interval", 10, "--algo", "a2c")


def saved_steps(folder):
    return checkpoints.newest_first(folder / "policy_checkpoints", "policy")


@pytest.mark.parametrize("how, status", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_and_moved_run_carries_on(start, rlhp, tmp_path, how, status):
    folder = tmp_path / "before"
    command = start(MAIN_JOB, *QUICK, *LONGER, "--log_dir", folder)
    command.until(lambda: len(saved_steps(folder)) > 1)
    command.process.suspend()
    assert "Another process is using" in rlhp("resume", folder, status=2)
    command.process.send_signal(how)
    command.process.resume()
    command.finish(status)
    folder = folder.replace(tmp_path / "after") or tmp_path / "after"
    labels, curves = LabelStore(folder, read_only=True).history(), read_curves(folder)
    step = checkpoints.load(folder, "policy").meta["step"]
    assert 0 < step < STEPS

    rlhp("resume", folder)

    assert (summary(folder)["steps"], summary(folder)["labels"]) == (STEPS, 40)
    now = LabelStore(folder, read_only=True).history()
    assert now[-len(labels) :] == labels and len({frozenset((x.left, x.right)) for x in now}) == 40
    steps = [point["step"] for point in read_curves(folder)]
    assert read_curves(folder)[: len(curves)] == curves and steps == sorted(set(steps))
    # These count every update, so they show that the optimisers and normalisers were not restarted.
    policy = checkpoints.load(folder, checkpoints.POLICY)
    assert policy.arrays["policy/input/batches"] == STEPS / 32
    assert policy.arrays["policy/beta2_power"] == pytest.approx(0.999 ** (1 + STEPS / 32), rel=1e-3)


def test_a_run_that_filled_its_disk_carries_on(start, rlhp, tmp_path):
    command = start(MAIN_JOB, *QUICK, *LONGER, "--log_dir", tmp_path)
    command.until(lambda: saved_steps(tmp_path))
    command.process.rlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    printed = command.finish(1)
    assert "may be full" in printed and "Traceback" not in printed
    rlhp("resume", tmp_path)
    assert (summary(tmp_path)["status"], summary(tmp_path)["labels"]) == ("finished", 40)


def test_a_damaged_newest_checkpoint_falls_back_with_a_warning(rlhp, dot_run):
    newest, older, _ = saved_steps(dot_run)
    newest.write_bytes(newest.read_bytes()[:1000])
    assert f"Falling back to {older.name}" in rlhp("resume", dot_run)
    assert checkpoints.load(dot_run, "policy").meta["step"] == summary(dot_run)["steps"] == 2016
    assert "is not a run's folder" in rlhp("resume", dot_run / "policy_checkpoints", status=2)


def test_a_lengthened_run_keeps_a_learning_rate(tmp_path):
    given = {"env": "MountainCarContinuous-v0", "teacher": "perfect", "million_timesteps": 0.1}
    preflight.new_run({**given, "log_dir": str(tmp_path)}).lay_out()
    assert preflight.resumed_run(tmp_path, {}).config.lr_zero_million_timesteps == pytest.approx(
        0.105
    )
    longer = preflight.resumed_run(tmp_path, {"million_timesteps": 1.0})
    assert longer.config.lr_zero_million_timesteps == pytest.approx(1.05)


def test_a_run_goes_to_the_other_runtime(rlhp, tmp_path):
    other = ROOT / (".venv" if sys.version_info < (3, 9) else ".venv-legacy")
    if not (other / "installed-pins").exists():
        pytest.skip(f"{other.name} is not set up")
    rlhp(MAIN_JOB, *QUICK, "--algo", "a2c", "--log_dir", tmp_path)
    longer = ("resume", tmp_path, "--million_timesteps", "0.004")
    subprocess.run(
        [other / "bin/python", ROOT / "run.py", *longer], check=True, capture_output=True
    )
    saved = checkpoints.load(tmp_path, "policy").arrays
    assert saved["policy/beta2_power"] == pytest.approx(0.999**126, rel=1e-4)
    assert json.loads(rlhp("evaluate", tmp_path, "--episodes", 1, "--json"))["steps"] == 4000


@pytest.mark.parametrize(
    "flags",
    [
        "CartPole-v1 --teacher noisy",
        "PongNoFrameskip-v4 --million_timesteps 0.0002 --n_preds 1 --algo a2c "
        "--clip_steps 5 --n_envs 2 --overlap always",
    ],
)
def test_a_seeded_cpu_run_repeats_exactly(rlhp, tmp_path, flags):
    words = (MAIN_JOB, *flags.split(), *QUICK, "--device", "cpu", "--seed", 3)
    for name in "ab":
        rlhp(*words, "--log_dir", tmp_path / name)
    for kind in (checkpoints.POLICY, checkpoints.REWARD):
        np.testing.assert_equal(*(checkpoints.load(tmp_path / name, kind).arrays for name in "ab"))
    assert len({tuple(p.choice for p in Run(tmp_path / name).preferences()) for name in "ab"}) == 1


def test_the_video_shows_the_episode_beside_its_predicted_reward(rlhp, dot_run):
    assert "end the name with .gif" in rlhp("evaluate", dot_run, "--video", "agent.avi", status=2)
    rlhp("evaluate", dot_run, "--episodes", 1, "--video", dot_run / "agent.gif")
    video = Image.open(dot_run / "agent.gif")
    video.seek(200)
    pixels = np.asarray(video.convert("RGB"))
    assert pixels.shape == (210, 420, 3) and 9 <= (pixels[:, :160].min(axis=2) > 200).sum() <= 25
    assert (pixels[40:, 160:, 2] > 240).sum() > 100


def test_sac_resumes_with_its_old_steps_also_in_a_cluster(rlhp, tmp_path):
    flags = ("MountainCarContinuous-v0", *QUICK, "--hidden_units", 16)
    rlhp(MAIN_JOB, *flags, "--log_dir", tmp_path)
    before = checkpoints.load(tmp_path, "policy").arrays["policy/beta2_power"]
    rlhp("resume", tmp_path, "--million_timesteps", 0.0026, "--cluster", "ps")
    # The 608 new steps are fewer than it needs to warm up, so it learns only if it has the old ones.
    after = checkpoints.load(tmp_path, "policy").arrays["policy/beta2_power"]
    assert Run(tmp_path).config.algo == "sac" and np.log(after / before) / np.log(
        0.999
    ) == pytest.approx(608 * 0.05, abs=1)
