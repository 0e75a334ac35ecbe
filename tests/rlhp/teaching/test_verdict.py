"""Whole runs. How often the verdict is right is a matter for `scripts/benchmark`."""

import re
import shlex

import numpy as np
import pytest

import rlhp as library
from benchmarks.labeller import towards_the_spot
from rlhp.run.metadata import Metadata
from rlhp.system.commands import program
from rlhp.training.status.next_steps import ways_on
from tests.commands import MAIN_JOB, Command, summary

pytestmark = pytest.mark.slow
SHORT = {"million_timesteps": 0.006, "n_prefs": 80, "n_initial_prefs": 60, "sittings": 1}


def always_left(left, right):
    return "left"


@pytest.mark.parametrize(
    "teacher, more, verdict, cause",
    [
        (towards_the_spot, {"million_timesteps": 0.014}, "learned", "does well"),
        # Chosen questions flatter so few answers, and differ from one CPU to another.
        ("coin", {"pair_selection": "uniform", "n_initial_prefs": 80}, "failed", "tossed coin"),
        (always_left, {}, "failed", "do not depend on the clips"),
    ],
)
def test_every_screen_gives_the_verdict(tmp_path, capsys, teacher, more, verdict, cause):
    how = {**SHORT, "gamma": 0.9, **more}
    run = library.train("MovingDot-v0", teacher=teacher, log_dir=tmp_path, **how)
    assert run.summary["verdict"] == verdict and cause in run.summary["advice"][0]
    assert f"Verdict: {verdict}. {run.summary['advice'][0]}" in capsys.readouterr().out
    assert run.inspect()["verdict"] == verdict
    assert f"<b>{verdict}</b>" in (tmp_path / "report.html").read_text()


def recordings(rlhp, folder):
    source, rng = folder.with_name("episodes"), np.random.default_rng(0)
    source.mkdir()
    for number in range(4):
        np.savez(source / f"e{number}.npz", observations=rng.normal(number, 1, (31, 2)))
    rlhp("import_episodes", source, folder)
    source.with_suffix(".csv").write_text("left,right,choice\ne0,e1,right\ne3,e2,left\n")
    rlhp("import_prefs", folder, source.with_suffix(".csv"))
    rlhp("pretrain_reward_predictor", "--load_prefs_dir", folder, "--log_dir", folder)


def gathered(rlhp, folder):
    rlhp(
        "gather_initial_prefs",
        "MovingDot-v0",
        "--synthetic_prefs",
        "--test_mode",
        "--log_dir",
        folder,
    )


def pretrained(rlhp, folder):
    gathered(rlhp, folder)
    rlhp(
        "pretrain_reward_predictor", "--test_mode", "--load_prefs_dir", folder, "--log_dir", folder
    )


def trained(rlhp, folder):
    rlhp(MAIN_JOB, "--synthetic_prefs", "--test_mode", "--log_dir", folder)


@pytest.mark.parametrize("make", [recordings, gathered, pretrained, trained])
def test_every_command_that_a_verdict_may_print_does_what_it_says(
    rlhp, tmp_path, monkeypatch, make
):
    monkeypatch.chdir(tmp_path)
    folder, done = tmp_path / "run", set()
    make(rlhp, folder)
    assert summary(folder)["verdict"] in ("unsure", "failed")
    for name in ("look", "carry_on", "train_longer", "label_more", "new_goal"):
        before = summary(folder)
        way = getattr(ways_on(folder, Metadata.read(folder), before["labels"]), name)
        for line in set(re.findall("`(.*?)`", way)) - done:
            done.add(line)
            words = shlex.split(line[len(program()) :])
            if words[0] in ("label", MAIN_JOB):  # people would answer
                command = Command(*words)
                command.until_it_says(" at http://")
                command.kill()
                continue
            rlhp(*words)
            grown = {"train_longer": "steps", "label_more": "labels", "new_goal": "labels"}.get(
                name
            )
            assert not grown or summary(folder)[grown] > before[grown], line


def test_a_run_that_only_fits_refuses_to_be_asked_for_labels(rlhp, tmp_path):
    recordings(rlhp, tmp_path / "run")
    assert f"label {tmp_path / 'run'}" in rlhp(
        "resume", tmp_path / "run", "--n_prefs", 50, status=2
    )
