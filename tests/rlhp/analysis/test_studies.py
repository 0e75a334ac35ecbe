import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from rlhp import Run, compare
from rlhp.run.folder import read_metadata
from tests.commands import is_alive, summary, wait_for
from tests.rlhp.fakes import contents

FILE = "mode: train_policy_with_original_rewards\nenv: MovingDot-v0\ntest_mode: true\nlr: [1e-3, 3e-3]\nseed: [0, 1]\n"


@pytest.mark.slow
def test_a_study_runs_its_grid_carries_on_and_is_compared(rlhp, tmp_path):
    file, folder = tmp_path / "grid.yaml", tmp_path / "study"
    file.write_text(FILE.replace("[0, 1]", "[0]"))
    rlhp("study", file, "--log_dir", folder, "--jobs", 2)
    before = contents(folder / "lr=0.001,seed=0")
    file.write_text(FILE)
    assert rlhp("study", file, "--log_dir", folder, "--jobs", 2).count("Running") == 2
    assert contents(folder / "lr=0.001,seed=0") == before
    shutil.copytree(folder / "lr=0.003,seed=1", folder / "the-copy")

    table = json.loads(rlhp("compare", folder, "--json").splitlines()[0])

    first, second = table["rows"]
    assert table["left_out"] == [str(folder / "the-copy")]

    scores = [Run(folder / f"lr=0.003,seed={seed}").evaluate(30)["mean_return"] for seed in (0, 1)]
    reach = 12.706 * abs(scores[0] - scores[1]) / 2  # Student's t for one degree of freedom
    assert (first["settings"]["lr"], second["runs"], second["worst_seed"]) == (
        0.001,
        2,
        np.argmin(scores),
    )
    assert [second[k] for k in ("low", "mean", "worst")] == pytest.approx(
        [np.mean(scores) - reach, np.mean(scores), min(scores)], rel=1e-3
    )
    with (folder / "comparison.csv").open() as table:
        assert [row["lr"] for row in csv.DictReader(table)] == ["0.001", "0.003"]
    assert Image.open(folder / "comparison.png").width > 400
    assert "95% interval" in rlhp("compare", folder)

    # Budgets of labels are put in the order of their numbers, and a run that is unfinished is left out.
    for name, labels in (("lr=0.001,seed=0", 1000), ("lr=0.001,seed=1", 900)):
        read_metadata(folder / name).with_settings(n_prefs=labels).write(folder / name)
    (folder / "the-copy/summary.json").unlink()
    table = compare(folder / "lr=0.001,seed=0", folder / "lr=0.001,seed=1", folder / "the-copy")
    assert [row["settings"]["n_prefs"] for row in table["rows"]] == [900, 1000]
    assert table["left_out"] == [str(folder / "the-copy")]


@pytest.mark.parametrize(
    "text, message",
    [
        ("seeds: [0, 1]", "Did you mean seed?"),
        ("seed: [0, 1]", "cannot wait for people"),
        ("lr: [1, -1]", "above 0"),
    ],
)
def test_a_bad_study_is_refused_before_any_run(rlhp, tmp_path, text, message):
    (tmp_path / "grid.yaml").write_text(text)
    assert message in rlhp(
        "study", tmp_path / "grid.yaml", "--log_dir", tmp_path / "study", status=2
    )
    assert not (tmp_path / "study").exists()


@pytest.mark.slow
def test_the_run_of_a_killed_study_saves_and_stops(start, tmp_path):
    (tmp_path / "long.yaml").write_text(FILE + "million_timesteps: 1000\n")
    study = start("study", tmp_path / "long.yaml", "--log_dir", tmp_path / "study")
    (curves,) = study.until(lambda: list(tmp_path.glob("study/*/events.*")))
    children = study.process.children(recursive=True)
    study.process.kill()
    wait_for(lambda: not any(map(is_alive, children)), 60)
    assert summary(curves.parent)["status"] == "interrupted"
