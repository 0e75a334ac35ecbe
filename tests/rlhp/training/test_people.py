import csv
import json
import re
import signal
import time

import pytest

from benchmarks.labeller import dot_path, teach
from rlhp import Run, import_episodes
from rlhp.media.films import Film
from rlhp.training import preflight
from tests.commands import MAIN_JOB, summary
from tests.rlhp.fakes import labelled_store
from tests.rlhp.importers.recordings import write_table, write_walks

PEOPLE = (MAIN_JOB, "--port", 0)


@pytest.mark.parametrize("run_ahead", [False, True])
@pytest.mark.slow
def test_the_policy_waits_for_people_unless_told_to_run_ahead(start, tmp_path, run_ahead):
    command = start(
        *PEOPLE, "--test_mode", "--sittings", 4, "--log_dir", tmp_path, *["--run_ahead"] * run_ahead
    )
    page = command.page(tmp_path)

    def sitting():
        status = page.get("api/status")
        return status["labels"] < status["labels_due"] and status["phase"] == "labelling" and status

    def filmed_step():
        return (page.get("api/episode") or {}).get("step")

    teach(page, 8)
    if not run_ahead:
        command.until(
            lambda: re.search(
                r"Waiting for 2 more .* sitting.s 2 .* labels 8/16 . steps [1-9]", command.output
            )
        )
        time.sleep(1)
        status = page.get("api/status")
        assert status["phase"] == "labelling" and 0 < status["step"] < 500
        # The film shows the agent that the sitting's clips are of, at this sitting and the next.
        for _ in range(2):
            status = command.until(sitting)
            command.until(lambda at=status["step"]: filmed_step() == at, 30)
            teach(page, 2)
        teach(page, 4)
    command.finish()
    assert summary(tmp_path)["labels"] == (8 if run_ahead else 16)


@pytest.mark.slow
def test_label_serves_a_finished_runs_clips(start, rlhp, dot_run):
    command = start("label", dot_run, "--port", 0, "--instructions", "Up!", fresh=True)
    page = command.page(dot_run)
    pair = page.pair()
    assert dot_path(page, pair, 0).shape == (22, 2) and page.label(pair) == 201
    status = page.get("api/status")
    assert (status["labels"], status["instructions"]) == (17, "Up!") and page.get("api/curves")[
        "points"
    ]
    assert not any("tensorflow" in area.path for area in command.process.memory_maps())
    assert "Another process is using" in rlhp("label", dot_run, status=2)
    assert "Wrote 17 labels" in rlhp("export_prefs", dot_run, dot_run / "while_live.csv")
    command.process.send_signal(signal.SIGINT)
    command.finish(130)


def test_a_run_that_loads_labels_keeps_their_instructions(tmp_path):
    write_walks(tmp_path / "walks", 4)
    run = import_episodes(tmp_path / "walks", tmp_path / "run", instructions="Prefer the higher.")
    run.import_prefs(write_table(tmp_path / "labels.csv", [("000", "001", "left")]))
    given = {"mode": "pretrain_reward_predictor", "load_prefs_dir": str(run.folder)}
    for more, expected in (({}, "Prefer the higher."), ({"instructions": "Low!"}, "Low!")):
        plan = preflight.new_run({**given, "log_dir": str(run.folder), **more})
        plan.beginning.labels.close()
        assert plan.config.instructions == expected


def test_exports_keep_names_as_text(rlhp, tmp_path):
    names = ["=1+1", " @SUM(A1)", "<b>", 'Zoë, "Z"']
    store = labelled_store(tmp_path, 4)
    for label, name in zip(reversed(store.history()), names):
        store.remove_label(label.pair_id)
        store.put_label(label.pair_id, "skip" if name == "<b>" else "left", name)
    for ending in ("csv", "jsonl"):
        rlhp("export_prefs", tmp_path, tmp_path / f"out.{ending}")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["labeller"] for row in rows] == names
    assert [row["choice"] for row in rows] == ["left", "left", "skip", "left"]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["labeller"] for row in csv.DictReader(file)] == [
            "'=1+1",
            "' @SUM(A1)",
            *names[2:],
        ]
    assert ".jsonl or .csv" in rlhp("export_prefs", tmp_path, tmp_path / "out.xlsx", status=2)
    assert "Cannot write" in rlhp("export_prefs", tmp_path, tmp_path / "no/out.csv", status=2)


def test_a_synthetic_run_that_is_filmed_stores_no_partly_filmed_clip(rlhp, tmp_path):
    flags = ("--synthetic_prefs", "--test_mode", "--render_episodes", "--port", 0)
    rlhp(MAIN_JOB, *flags, "--log_dir", tmp_path)
    assert {(x.left.sheet, x.right.sheet) for x in Run(tmp_path).preferences()} == {(None, None)}
    first, last = (Film.read(tmp_path / name) for name in ("first_episode.json", "episode.json"))
    assert (first.step, last.step, len(list(last.pictures()))) == (0, 2016, 250)


@pytest.mark.slow
def test_not_what_i_meant_asks_for_the_labels_chosen_in_place_of_those_planned(start, tmp_path):
    size = ("--n_initial_prefs", 2, "--n_prefs", 50, "--sittings", 1, "--million_timesteps", 0.02)
    command = start(*PEOPLE, "--test_mode", *size, "--log_dir", tmp_path)
    page = command.page(tmp_path)
    assert [page.label(page.pair()) for _ in range(2)] == [201, 201]
    command.until(lambda: page.get("api/status")["step"])
    assert page.request("POST", "api/more", {"labels": 3})[0] == 202
    command.until(lambda: page.get("api/status")["budget"] == 5)
    assert [page.label(page.pair()) for _ in range(3)] == [201] * 3
    assert page.get("api/status")["labels"] == page.get("api/status")["labels_due"] == 5
