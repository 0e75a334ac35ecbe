import csv
import json
import random
import shutil
import time

import numpy as np
import pytest

import rlhp
from rlhp import Run, UsageError
from rlhp.feedback.store.label_store import LabelStore


def answers(run):
    return [
        (
            x.left.episode,
            x.left.start,
            len(x.left),
            x.right.episode,
            x.right.start,
            x.choice,
            x.labeller,
        )
        for x in run.preferences()
    ]


CLEAN = "left,right,choice,left_start,steps,labeller\n001,002,left,2,5,Zoë\n003,010,equal,,,=Bo\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("My labels, March\n\n" + CLEAN.replace("\n", "\n,,,,,\n")).encode(),
        CLEAN.replace("left", "Left").replace("choice", " CHOICE ").replace("_", " ").encode(),
        CLEAN.replace("001,002", "1,2")
        .replace("010", "10")
        .replace(",5,", ",5.0,")
        .replace("=", "'=")
        .encode(),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(run, tmp_path, saved):
    (tmp_path / "labels.csv").write_bytes(saved)
    assert run.import_prefs(tmp_path / "labels.csv") == {"added": 2, "changed": 0, "known": 0}
    first, second = answers(run)
    assert first == ("001", 2, 5, "002", 0, "left", "Zoë")
    assert second[:2] + second[3:] == ("003", 0, "010", 0, "equal", "=Bo") and second[2] >= 12


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_an_export_imports_into_a_fresh_run_and_adds_nothing_to_its_own(
    run, walks, tmp_path, ending
):
    (tmp_path / "clean.csv").write_text(CLEAN + "001,002,right,2,5,Bo\n", "utf-8")
    run.import_prefs(tmp_path / "clean.csv")
    assert run.export_prefs(tmp_path / f"out.{ending}") == 3
    fresh = Run(shutil.copytree(walks[0], tmp_path / "fresh"))
    assert fresh.import_prefs(tmp_path / f"out.{ending}")["added"] == 3 and answers(
        fresh
    ) == answers(run)
    for name in ("clean.csv", f"out.{ending}"):
        assert (
            run.import_prefs(tmp_path / name)["known"]
            == fresh.import_prefs(tmp_path / name)["known"]
            == 3
        )


@pytest.mark.parametrize(
    "row, message",
    [
        ("001,nowhere,left,,,", "there is no episode 'nowhere'"),
        ("001,002,best,,,", "choice must be one of"),
        ("001,002,left,28,5,", "do not fit"),
        ("001,002,left,3,,", "needs steps too"),
        ("001,002,left,0,1.5,", "steps must be a whole number"),
        ("001,002,left,0,5,Smith, J.", "more cells"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_nothing_is_imported(run, tmp_path, row, message):
    (tmp_path / "labels.csv").write_text(f"Title\n{CLEAN}\n{row}\n", "utf-8")
    with pytest.raises(UsageError, match=f"line 6: .*{message}"):
        run.import_prefs(tmp_path / "labels.csv")
    assert answers(run) == []


@pytest.fixture
def load(run, tmp_path):
    """Import a table whose lines are parted by " / "; return how many were added, changed and known."""

    def load(text):
        (tmp_path / "in.csv").write_text(text.replace(" / ", "\n"), "utf-8")
        return tuple(run.import_prefs(tmp_path / "in.csv").values())

    return load


def exported(run, without=()):
    run.export_prefs(run.folder / "out.csv")
    with (run.folder / "out.csv").open() as file:
        rows = list(csv.reader(file))
    kept = [index for index, name in enumerate(rows[0]) if name not in without]
    return "\n".join(",".join(row[index] for index in kept) for row in rows)


def choices(run):
    return [x.choice for x in run.preferences()]


def change_on_the_page(run, choice, **more):
    first = next(run.preferences())
    with LabelStore(run.folder) as store:
        store.put_label(first.pair_id, choice, first.labeller, **more)


def test_a_pair_id_that_is_used_again_for_other_episodes_is_another_pair(run, load):
    header = "pair_id,left,right,choice,labeller / "
    monday, tuesday = f"{header}1,001,002,left,ann", f"{header}1,003,004,right,ann"
    assert [load(text) for text in (monday, tuesday)] == [(1, 0, 0)] * 2
    assert [load(text) for text in (monday, tuesday)] == [(0, 0, 1)] * 2
    assert [(x[0], x[5]) for x in answers(run)] == [("001", "left"), ("003", "right")]


def test_an_edit_of_the_newest_export_changes_an_answer_and_an_older_export_does_not(run, load):
    load("left,right,choice,labeller / 001,002,skip,ann")
    first = exported(run)
    assert load(first.replace("skip", "equal")) == (0, 1, 0)
    second = exported(run)
    change_on_the_page(run, "right")
    assert [load(first), load(second), choices(run)] == [(0, 0, 1), (0, 0, 1), ["right"]]
    assert load(exported(run).replace(",right,ann", ",left,ann")) == (0, 1, 0)


def test_a_table_that_is_imported_again_leaves_a_change_on_the_page_unless_it_was_edited(run, load):
    table = "left,right,choice,labeller / 001,002,skip,ann"
    load(table)
    change_on_the_page(run, "right")
    assert (load(f"{table} / 003,004,left,ann"), choices(run)) == ((1, 0, 1), ["right", "left"])
    assert load(table.replace("skip", "equal")) == (0, 1, 0)


@pytest.mark.parametrize(
    "name, rewritten",
    [("007", "7"), ("true", "TRUE"), ("Zoë", "Zoe\u0308"), ("12345678901234567", "1.23457E+16")],
)
def test_a_name_that_a_spreadsheet_rewrote_is_the_same_labeller(run, load, name, rewritten):
    load(f"left,right,choice,labeller / 001,002,left,{name}")
    assert load(exported(run).replace(f",left,{name},", f",left,{rewritten},")) == (0, 0, 1)


@pytest.mark.parametrize("without", [["labeller"], ["pair_id"], ["labeller", "pair_id", "time"]])
def test_an_export_that_lost_columns_adds_nothing(run, load, without):
    load("left,right,choice,labeller,steps / 1,2,left,ann,5 / 1,2,right,bo,5 / 1,2,left,ann,5")
    assert load(exported(run, without)) == (0, 0, 3)


def test_answers_without_a_name_are_neither_doubled_nor_overwritten(run, load):
    assert load("left,right,choice / 1,2,left") == (1, 0, 0)
    with pytest.raises(UsageError, match=r"line 2: .*Add a column labeller"):
        load("left,right,choice / 1,2,right")
    assert load("left,right,choice / 1,2,right / 1,2,left") == (1, 0, 1)


@pytest.mark.parametrize(
    "text, message",
    [
        ('left,right,choice,notes / 1,2,left,"so so / 3,4,right,fine', "line 2: a quote opens"),
        ('left,right,choice,notes / 1,2,left,"a / 3,4,right,5" / 5,6,left,', "line 2: a quote"),
        ("left,right,choice,labeler / 1,2,left,ann", "did you mean labeller"),
        ("left,right,choice,step,start_left / 1,2,left,5,1", "mean left_start.*mean steps"),
        ("left,right,choice,time / 1,2,left,0001-01-01T00:00:00+01:00", "line 2: time must be"),
        ("left,right,choice / 1,2.000,left", "no episode '2.000'"),
        ("pair_id,left,right,choice / x,1,2,left / x,1,2,right", "line 3: another row"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(run, load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)
    assert answers(run) == []


def test_a_note_may_run_over_several_lines(load):
    assert load('left,right,choice,notes / 1,2,left,"so, so / and worse" / 3,4,left,') == (2, 0, 0)


def test_an_impossible_time_that_is_stored_already_does_not_stop_the_export(run, load):
    load("left,right,choice / 1,2,left")
    change_on_the_page(run, "equal", when=-62135600400.0)
    assert ",equal," in exported(run)


def test_no_order_of_changes_and_old_exports_loses_doubles_or_rolls_back_an_answer(run, load):
    rng, newest, exports = random.Random(0), {}, []
    for _ in range(40):
        key = rng.choice(["001", "002"]), rng.choice(["003", "004"]), rng.choice(["007", "ann"])
        newest[key] = rng.choice(["left", "right", "equal", "skip"])
        load(f"left,right,labeller,choice / {','.join(key)},{newest[key]}")
        time.sleep(0.003)  # exports have milliseconds
        exports.append(exported(run).replace(",007,", ",7,"))
        load(rng.choice(exports))
        found = [((x[0], x[3], x[6]), x[5]) for x in answers(run)]
        assert sorted(found) == sorted(newest.items())


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_episodes_whose_names_differ_only_in_spaces_or_marks_can_be_named(tmp_path, ending):
    names = ["take 1 ", "take 1", " take 1", "'=2", "=2", "'a", "alone "]
    (tmp_path / "in").mkdir()
    for number, name in enumerate(names):
        np.savez(tmp_path / "in" / f"{name}.npz", observations=np.full((6, 1), float(number)))
    first, second = (rlhp.import_episodes(tmp_path / "in", tmp_path / x) for x in "ab")
    rows = [{"left": name, "right": "alone", "choice": "left"} for name in names[:-1]]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first.import_prefs(tmp_path / "own.jsonl")
    first.export_prefs(tmp_path / f"out.{ending}")
    second.import_prefs(tmp_path / f"out.{ending}")
    pairs = {(x.left.episode, x.right.episode) for x in second.preferences()}
    assert pairs == {(name, "alone ") for name in names[:-1]}
