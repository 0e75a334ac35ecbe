"""Run the tutorial's commands, with a stand-in who judges by the clips that the page names."""

import contextlib
import re
import shlex

import numpy as np
import pytest

from rlhp.feedback.store.label_store import LabelStore
from tests.commands import ROOT

pytest.importorskip("gymnasium")
pytestmark = pytest.mark.slow
TEXT = (ROOT / "docs/tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


def nearer_to_the_ring(folder, pair_id):
    with LabelStore(folder, read_only=True) as store:
        _, *ids, _ = store.pair(pair_id)
        left, right = (
            np.linalg.norm(store.clip(i).frames["vector"] - 0.4, axis=1).mean() for i in ids
        )
    return "left" if left < right else "right"


def test_its_commands_teach_the_puck(start, tmp_path):
    (tmp_path / "puck.py").write_text(*blocks("python"))
    first, *others = (shlex.split(line)[1:] for line in "".join(blocks("sh")).splitlines())
    training, folder = start(*first, "--port", 0, cwd=tmp_path), tmp_path / "runs/puck"
    page = training.page(folder)
    for _ in range(40):
        pair = page.pair()
        assert page.label(pair, nearer_to_the_ring(folder, pair["pair_id"])) == 201
    training.until(lambda: (folder / "summary.json").exists())
    with contextlib.suppress(OSError):  # with no page open, it may not wait for this
        page.request("POST", "api/done", {})
    training.finish()

    printed = [command.finish() for command in [start(*words, cwd=tmp_path) for words in others]]

    assert int(re.search(r"successes (\d+)%", printed[0])[1]) >= 70
    for name in ("puck.gif", "runs/puck/report.html", "onnx/policy.onnx", "onnx/reward.onnx"):
        assert (tmp_path / name).stat().st_size > 1000
