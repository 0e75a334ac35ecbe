import csv
import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from rlhp import Run, compare
from rlhp.analysis import comparison_plot, study
from rlhp.analysis.comparison_plot import curve_of
from rlhp.feedback.store.label_store import LabelStore
from rlhp.parts import Disagreement
from rlhp.run.folder import read_metadata
from rlhp.system.processes import usable_cores
from tests.commands import is_alive, summary, wait_for
from tests.rlhp.envs import samples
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

    (first, second), (gap,) = table["rows"], table["differences"]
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
        cells = {(row["lr"], row["seed"]): float(row["score"]) for row in csv.DictReader(table)}
    assert [*cells] == [(lr, seed) for lr in ("0.001", "0.003") for seed in "01"]
    assert [cells["0.003", seed] for seed in "01"] == pytest.approx(scores)
    paired = stats.ttest_rel(*([cells[lr, seed] for seed in "01"] for lr in ("0.003", "0.001")))
    assert (gap["setting"], gap["from"], gap["to"], gap["seeds"]) == ("lr", 0.001, 0.003, 2)
    assert gap["high"] - gap["mean"] == pytest.approx(12.706 * gap["mean"] / paired.statistic, 1e-3)
    assert gap["mean"] == pytest.approx(second["mean"] - first["mean"])
    assert curve_of(second)[-1][1:] == (second["mean"], second["low"], second["high"])
    curves = Run(folder / "lr=0.003,seed=0").curves()
    assert curves["step"][-1] == 2016 and len(curves["policy/value_loss"]) == len(curves["step"])
    assert Image.open(folder / "comparison.png").width > 400
    assert "lr 0.001 to 0.003" in rlhp("compare", folder)

    # Budgets of labels are put in the order of their numbers, and a run that is unfinished is left out.
    for name, labels in (("lr=0.001,seed=0", 1000), ("lr=0.001,seed=1", 900)):
        read_metadata(folder / name).with_settings(n_prefs=labels).write(folder / name)
    (folder / "the-copy/summary.json").unlink()
    table = compare(folder / "lr=0.001,seed=0", folder / "lr=0.001,seed=1", folder / "the-copy")
    assert [row["settings"]["n_prefs"] for row in table["rows"]] == [900, 1000]
    assert table["left_out"] == [str(folder / "the-copy")]


def test_a_rewards_quality_is_the_correlation_of_its_returns_with_the_true_ones(dot_run):
    run, (row,) = Run(dot_run), compare(dot_run, episodes=2)["rows"]
    with LabelStore(dot_run, read_only=True) as store:
        clips = [*map(store.clip, store.typical_clips(400))]
    steps = ((clip.frames, clip.actions, clip.next_frames) for clip in clips)
    learned = [run.reward(*some).mean(axis=0).sum() for some in steps]
    expected = stats.pearsonr(learned, [clip.rewards.sum() for clip in clips])[0]
    assert row["reward_quality"] == pytest.approx(expected, abs=1e-3)
    labels = run.preferences()
    first, second = ([label.pair_id for label in labels] for _ in range(2))
    assert first == second and len(first) == len(labels) == 16 and labels[-1].pair_id == first[-1]


class Own(Disagreement):
    CANDIDATES = 7


def test_runs_from_before_and_after_an_edit_of_a_part_are_told_apart(dot_run, tmp_path):
    folder, cell = tmp_path / "study", {"seed": 0}
    folder.mkdir()
    compare(dot_run, episodes=2)
    stored = read_metadata(dot_run).with_settings(pair_selection=f"{__name__}:Own")
    for name, candidates in (("seed=0", 5), ("seed=0-2", 7)):
        for _ in range(2):
            assert [*study._named(folder, ["seed"], [cell])] == [folder / name]
        shutil.copytree(dot_run, folder / name)
        constants = {"chooser": {"CANDIDATES": candidates}}
        dataclasses.replace(stored, constants=constants).write(folder / name)
    assert [*study._named(folder, ["seed"], [cell])] == [folder / "seed=0-2"]
    (gap,) = compare(folder)["differences"]
    assert (gap["setting"], gap["from"], gap["to"]) == ("chooser.CANDIDATES", 5, 7)


def test_a_runs_name_ends_with_its_seed_and_lacks_what_it_does_not_read():
    name = study._name_of(["seed", "n_prefs", "algo"], {"seed": 3, "algo": "m:" + "C" * 200})
    assert name == "algo=m_" + "C" * 93 + ",seed=3"


def test_a_long_legend_lies_below_its_panel_and_within_the_picture(monkeypatch, tmp_path):
    run = {"folder": tmp_path, "steps": 9}
    row = {"each": [run], "mean": 1, "low": 0, "high": 2}
    rows = [{**row, "settings": {"env": "e", "algo": f"{x}:{'Long' * 30}"}} for x in range(12)]
    monkeypatch.setattr(comparison_plot.plots, "png", lambda figure: figure)
    figure = comparison_plot.draw(rows)
    figure.canvas.draw()
    (panel,) = figure.axes
    legend = panel.get_legend().get_window_extent()
    assert all(figure.bbox.contains(*corner) for corner in legend.corners())
    assert legend.y1 < panel.bbox.y0 and min(panel.bbox.size) > 2.5 * figure.dpi
    assert len({(x.get_color(), x.get_linestyle()) for x in panel.lines}) == 12


def test_a_run_gets_only_the_settings_that_it_reads():
    modes = ["train_policy_with_preferences", "train_policy_with_original_rewards"]
    grid = {"env": "MovingDot-v0", "mode": modes, "teacher": "coarse", "n_prefs": [20, 40]}
    cells = study._in_effect(study.grid_of({**grid, "ppo_clip": 0.1}, None)[1], False)
    assert [cell.get("n_prefs") for cell in cells] == [20, 40, None]
    assert all("ppo_clip" in cell for cell in cells)  # which none reads, so each refuses it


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


def noting_its_cores(folder):
    (Path(folder) / str(usable_cores())).touch()
    return samples.Guess()


@pytest.mark.slow
def test_the_runs_that_go_on_at_once_share_the_cores(rlhp, tmp_path):
    (tmp_path / "notes").mkdir()
    made = {
        "env": f"{__name__}:noting_its_cores",
        "env_kwargs": {"folder": str(tmp_path / "notes")},
    }
    short = {"mode": "train_policy_with_original_rewards", "test_mode": True, "n_envs": 1}
    (tmp_path / "two.json").write_text(
        json.dumps({**made, **short, "million_timesteps": 1e-4, "seed": [0, 1]})
    )
    rlhp("study", tmp_path / "two.json", "--log_dir", tmp_path / "study", "--jobs", 2)
    assert (tmp_path / "notes" / str((usable_cores() + 1) // 2)).exists()
