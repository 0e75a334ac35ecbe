import errno
import fcntl
import itertools
import json
import os
import shlex
import shutil
import stat
from pathlib import Path

import pytest

from rlhp import Run, UsageError, train
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from rlhp.training import preflight
from tests.commands import MAIN_JOB
from tests.rlhp.fakes import contents

QUICK = {"teacher": "perfect", "test_mode": True}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(log_dir=tmp_path_factory.mktemp("finished"), n_preds=1, **QUICK).folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "a run")


def test_a_stage_in_its_own_folder_survives_a_failure_of_each_write(
    finished, tmp_path, monkeypatch
):
    old = {path.relative_to(finished): data for path, data in contents(finished).items()}
    for doomed in itertools.count():
        folder, calls = shutil.copytree(finished, tmp_path / str(doomed)), itertools.count()
        loads = dict.fromkeys(
            ("log_dir", "load_prefs_dir", "load_reward_predictor_ckpt_dir"), str(folder)
        )
        planned = preflight.new_run({"seed": 7, **QUICK, **loads})

        def failing(function):
            def call(*args, **more):
                if next(calls) >= doomed:  # noqa: B023
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return function(*args, **more)

            return call

        with monkeypatch.context() as patch:
            for owner, name in (
                (Path, "mkdir"),
                (Path, "rename"),
                (Path, "rmdir"),
                (os, "replace"),
                (os, "fsync"),
            ):
                patch.setattr(owner, name, failing(getattr(owner, name)))
            try:
                planned.lay_out()
                break
            except OSError:
                pass
        is_new = Run(folder).config.seed == 7
        kept = {
            name: (folder / ("earlier-1" * (is_new and name.suffix != ".sqlite")) / name)
            for name in old
            if name.name != ".lock"
        }
        assert all(path.read_bytes() == old[name] for name, path in kept.items())
        assert (
            checkpoints.has_some(folder, checkpoints.REWARD)
            and checkpoints.has_some(folder, "policy") != is_new
        )
    assert doomed > 12


@pytest.mark.parametrize(
    "changes",
    [
        {"n_preds": 2},
        {"algo": "sac"},
        {"env": "CartPole-v1"},
        {"device": "gpu:9"},
        {"teacher": "no:body"},
    ],
)
def test_a_refused_resume_leaves_the_run_untouched(folder, changes):
    before = contents(folder)
    with pytest.raises(UsageError):
        Run(folder).resume(**changes)
    assert contents(folder) == before


def test_the_record_tells_whose_labels_came_when_and_the_summary_covers_every_start(folder):
    first = Run(folder).summary
    run = Run(folder).resume(teacher="inverted", n_prefs=20)
    (change,) = json.loads((folder / "config.json").read_text())["changes"]
    assert (change["labels"], change["before"]["teacher"]) == (16, "perfect")
    assert run.summary["labellers"] == {"synthetic:perfect": 16, "synthetic:inverted": 4}
    assert (
        run.summary["wall_seconds"] > first["wall_seconds"]
        and run.summary["steps"] > first["steps"]
    )
    again = run.resume().summary
    assert again["steps_per_second"] == pytest.approx(run.summary["steps_per_second"], rel=0.01)
    assert again["metrics"]["policy/value_loss"] == run.summary["metrics"]["policy/value_loss"]


def test_with_its_only_policy_damaged_the_printed_command_keeps_the_labels(rlhp, folder):
    for path in (folder / "policy_checkpoints").iterdir():
        path.write_bytes(b"cut")
    words = shlex.split(rlhp("resume", folder, status=2).split("`")[1])
    labels = [label.pair_id for label in Run(folder).preferences()]
    rlhp(*words[words.index(MAIN_JOB) :])
    assert [label.pair_id for label in Run(folder).preferences()] == labels
    assert checkpoints.load(folder, "policy").meta["step"] >= 2000


def test_a_misspelt_key_is_refused_in_a_runs_record_and_in_a_config_file(rlhp, folder, tmp_path):
    path = folder / "config.json"
    path.write_text(path.read_text().replace('"gamma"', '"gama"'))
    assert "no setting 'gama'. Did you mean gamma?" in rlhp("resume", folder, status=2)
    (tmp_path / "mine.yaml").write_text("n_pref: 3")
    assert "Did you mean n_prefs?" in rlhp(MAIN_JOB, "--config", tmp_path / "mine.yaml", status=2)


def test_a_preset_gives_way_to_a_file_and_both_to_flags(rlhp, folder, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(
        "lr: 1e-4\r\nseed: 3\r\nteacher: noisy\r\nn_prefs: 2\r\n".encode("utf-8-sig")
    )
    rlhp(
        "gather_initial_prefs",
        "MovingDot-v0",
        "--config",
        tmp_path / "mine.yaml",
        "--seed",
        4,
        "--log_dir",
        tmp_path / "a",
    )
    config = Run(tmp_path / "a").config
    assert (config.lr, config.seed, config.synthetic_prefs, config.preset) == (
        1e-4,
        4,
        True,
        "discrete",
    )
    rlhp(MAIN_JOB, "--config", folder / "config.json", "--log_dir", tmp_path / "b")
    assert {**vars(Run(tmp_path / "b").config), "log_dir": ""} == {
        **vars(Run(folder).config),
        "log_dir": "",
    }


def test_a_folder_name_that_is_too_long(rlhp, tmp_path):
    assert "name too long" in rlhp(
        MAIN_JOB, "--synthetic_prefs", "--log_dir", tmp_path / ("x" * 300), status=2
    )


def gather(rlhp, folder, status=0):
    flags = ("--teacher", "perfect", "--n_initial_prefs", 2, "--log_dir", folder)
    return rlhp("gather_initial_prefs", "MovingDot-v0", *flags, status=status)


@pytest.mark.parametrize("made_before", [False, True])
def test_a_new_run_is_closed_to_other_users(rlhp, tmp_path, made_before):
    if made_before:
        (tmp_path / "run").mkdir()
        (tmp_path / "run").chmod(0o775)
        (tmp_path / "run/nohup.out").touch()
    gather(rlhp, tmp_path / "run")
    assert stat.S_IMODE((tmp_path / "run").stat().st_mode) == 0o700
    assert (tmp_path / "run/labels.sqlite").exists()


@pytest.mark.parametrize(("mode", "inside"), [(0o1777, []), (0o755, ["thesis"])])
def test_an_open_folder_with_another_use_is_refused_and_stays_open(rlhp, tmp_path, mode, inside):
    for name in inside:
        (tmp_path / name).mkdir()
    tmp_path.chmod(mode)
    assert f"such as {tmp_path / 'run'}" in gather(rlhp, tmp_path, status=2)
    assert (stat.S_IMODE(tmp_path.stat().st_mode), os.listdir(tmp_path)) == (mode, inside)


@pytest.mark.parametrize(
    ("call", "number"), [("flock", errno.ENOSYS), ("lockf", errno.ENOSYS), ("lockf", errno.ENOLCK)]
)
def test_without_locks_the_cause_is_named_and_the_labels_can_be_read(
    rlhp, folder, tmp_path, monkeypatch, call, number
):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    before = contents(folder)
    monkeypatch.setattr(fcntl, call, fail)
    cause = f"cannot lock files ({os.strerror(number)})"
    assert cause in gather(rlhp, tmp_path / "new", status=2) and not (tmp_path / "new").exists()
    assert cause in rlhp("resume", folder, status=2)
    with pytest.raises(UsageError, match=r"cannot lock files.*local disk"):
        LabelStore(folder)
    assert "Wrote 16 labels" in rlhp("export_prefs", folder, tmp_path / "labels.csv")
    assert contents(folder) == before
