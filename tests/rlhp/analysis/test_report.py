import itertools
import json
import os
import re
import shutil

import numpy as np
import pytest

import rlhp
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run.folder import locked
from tests.commands import wait_for
from tests.rlhp.importers.recordings import write_table


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Twelve episodes, each at its own level. The higher is preferred, but for one slip."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    (folder / "walks").mkdir()
    for level in range(12):
        observations = level + 0.01 * rng.normal(size=(21, 2))
        np.savez(folder / "walks" / f"e{level}.npz", observations=observations)
    run = rlhp.import_episodes(folder / "walks", folder / "run", clip_steps=15)
    pairs = itertools.combinations(range(12), 2)
    rows = [(f"e{a}", f"e{b}", "left" if (a, b) == (0, 11) else "right") for a, b in pairs]
    run.import_prefs(write_table(folder / "labels.csv", rows))
    return rlhp.train(
        mode="pretrain_reward_predictor", load_prefs_dir=run.folder, log_dir=run.folder
    )


def test_the_report_links_the_slip_repeats_no_clip_and_gives_the_runs_advice(run):
    (run.folder / "summary.json").write_text(json.dumps({**run.summary, "advice": ["Ties <b>!"]}))
    figures = run.inspect()
    text = (run.folder / "report.html").read_text("utf-8")
    (slip,) = (label.pair_id for label in run.preferences() if label.choice == "left")
    assert f'href="ui.html#history/{slip}"' in text and "Ties &lt;b&gt;!" in text
    assert " label " in (run.folder / "ui.html").read_text("utf-8")
    # Any two clips of one episode overlap.
    episodes = re.findall(r"clip \d+, (e\d+) from", text.split("disputes most")[0])
    assert len(episodes) == len(set(episodes)) == 8 and not figures["reward_is_behind"]


def test_the_report_says_when_it_is_out_of_date(run, tmp_path):
    report = run.folder / "report.html"
    run.inspect()
    with locked(run.folder):
        pass
    assert 'id="stale" hidden' in report.read_text("utf-8")
    os.utime(report, (report.stat().st_mtime - 2,) * 2)  # some file systems count in seconds
    run.import_prefs(
        write_table(
            tmp_path / "more.csv", [("e1", "e0", "left", "ann")], "left,right,choice,labeller"
        )
    )
    assert 'id="stale">' in report.read_text("utf-8")
    assert not run.inspect()["reward_is_behind"]
    assert 'id="stale" hidden' in report.read_text("utf-8")


def test_the_page_of_label_makes_the_report_from_the_labels_as_they_are(run, start, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "report.html").write_text("From an earlier day")
    page = start("label", folder, "--port", 0).page(folder)
    assert page.label(page.pair(), "equal", "<i>zoe") == 201
    wait_for(lambda: page.get("api/words?make")["state"] in ("current", "failed"))
    text, (words,) = page.get("report.html").decode(), page.get("api/words")["words"]
    assert "&lt;i&gt;zoe (1)" in text and "changed since the last verdict" in text
    assert words["parts"][0]["text"].startswith("likes high `feature")
    assert words["parts"][0]["plot"] in text and "correlation" not in text


def test_a_reward_of_an_earlier_goal_gets_no_words_and_its_verdict_no_longer_stands(dot_run):
    with LabelStore(dot_run) as store:
        store.turn_to(None)
    figures = rlhp.Run(dot_run).inspect()
    assert not figures["explanation"] and "goal has changed" in figures["explanation_note"]
    assert "Verdict:" not in (dot_run / "report.html").read_text("utf-8")
