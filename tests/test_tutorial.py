"""Run the tutorials' commands, with a stand-in who judges by the clips that the page names."""

import contextlib
import re
import shlex
import shutil

import numpy as np
import pytest

from rlhp.feedback.store.label_store import LabelStore
from tests.commands import ROOT

pytest.importorskip("gymnasium")
pytestmark = pytest.mark.slow


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)


def commands(name):
    return [shlex.split(line)[1:] for line in "".join(blocks(name, "sh")).splitlines()]


def taught(start, words, place, run, judge):
    training = start(*words, "--port", 0, cwd=place)
    page = training.page(place / run)
    for _ in range(int(words[words.index("--n_prefs") + 1])):
        pair = page.pair()
        assert page.label(pair, judge(page, pair)) == 201
    training.until(lambda: (place / run / "summary.json").exists())
    with contextlib.suppress(OSError):  # with no page open, it may not wait for this
        page.request("POST", "api/done", {})
    training.finish()


def nearer_to_the_ring(folder, pair_id):
    with LabelStore(folder, read_only=True) as store:
        _, *ids, _ = store.pair(pair_id)
        left, right = (
            np.linalg.norm(store.clip(i).frames["vector"] - 0.4, axis=1).mean() for i in ids
        )
    return "left" if left < right else "right"


def test_its_commands_teach_the_puck(start, tmp_path):
    (tmp_path / "puck.py").write_text(*blocks("tutorial.md", "python"))
    (first, *others), folder = commands("tutorial.md"), tmp_path / "runs/puck"
    taught(
        start, first, tmp_path, "runs/puck", lambda _, x: nearer_to_the_ring(folder, x["pair_id"])
    )

    printed = [command.finish() for command in [start(*words, cwd=tmp_path) for words in others]]

    assert int(re.search(r"(\d+)% at the end", printed[0])[1]) >= 70
    for name in ("puck.gif", "runs/puck/report.html", "onnx/policy.onnx", "onnx/reward.onnx"):
        assert (tmp_path / name).stat().st_size > 1000


def worth_by_the_charts(page, pair):
    """Of each clip, from the totals that the page shows."""
    charts = page.get(pair["traces"])["features"]
    totals = {x["name"]: [float(text) for text, _ in x["totals"]] for x in charts}
    return -np.add(totals["litres"], np.multiply(2, totals["thirst"]))


def test_the_second_one_beats_the_timer_from_charts_alone(start, tmp_path):
    shutil.copy(ROOT / "examples/flower_bed.py", tmp_path)
    first, *others = commands("simulator.md")

    def judge(page, pair):
        left, right = worth_by_the_charts(page, pair)
        return "equal" if abs(left - right) < 2 else "left" if left > right else "right"

    taught(start, first, tmp_path, "runs/bed", judge)
    compared, words = (x.finish() for x in [start(*words, cwd=tmp_path) for words in others])

    means = {
        x: re.search(rf"info: {x} +(\S+) +(\S+)", compared).groups() for x in ("litres", "thirst")
    }
    agent, timer = np.array(means["litres"], float) + 2 * np.array(means["thirst"], float)
    assert agent < 70 and timer > 200
    assert "dislikes `dryness`" in words and "dislikes `water`" in words
