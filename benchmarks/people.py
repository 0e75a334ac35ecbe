"""Rewards fitted to labels that real people gave. docs/benchmarks.md credits both sets.

Neither may be copied, so BENCHMARK_DATA names a folder that holds your own checkouts of them.
"""

from __future__ import annotations

import csv
import os
import shutil
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
from scipy import stats

import rlhp
from benchmarks.harness import Figure

GRID, FOLDS = 10, 5


def _grid_world(source: Path, episodes: Path) -> Iterator[tuple[str, ...]]:
    """A segment is a start cell and three moves. The reward is shown only the cells that the moves
    aim at, one-hot; it is told nothing of walls, coins or the goal."""
    for file in sorted(source.glob("*_full_filtered_Y.npy")):
        pairs = np.load(str(file).replace("_Y.npy", "_segment_pairs.npy"))
        for pair, answer in zip(pairs, np.load(file)):
            names = ["_".join(map(str, segment.ravel())) for segment in pair]
            for name, segment in zip(names, pair):
                cells = np.clip(segment.cumsum(axis=0), 0, GRID - 1) @ [GRID, 1]
                np.savez(
                    episodes / f"{name}.npz",
                    observations=np.eye(GRID**2)[cells],
                    actions=(segment[1:] @ [2, 1] + 2),
                )
            yield (*names, {0: "left", 0.5: "equal", 1: "right"}[answer])


def _button_press(source: Path, episodes: Path) -> Iterator[tuple[str, ...]]:
    for line in (source / "_Independent.txt").read_text().splitlines():
        *names, answer = line.split()
        for name in names:
            shutil.copy(source / f"render_{name}.gif", episodes / f"{name}.gif")
        yield (*names, {"1": "left", "2": "equal", "3": "right"}[answer])


def _labelled(name: str, place: str, convert: Any, folder: Path) -> list[tuple[str, ...]] | None:
    source = Path(os.environ.get("BENCHMARK_DATA", "."), place)
    if not source.is_dir():
        print(f"The {name} labels need BENCHMARK_DATA/{place}.")
        return None
    (folder / "episodes").mkdir()
    return list(convert(source, folder / "episodes"))


def fitted(imported: Path, rows: Sequence[Sequence[Any]], folder: Path) -> rlhp.Run:
    """A copy of an imported run, with a reward for these rows of a label file."""
    shutil.copytree(imported, folder)
    columns = ("left", "right", "choice", "left_start", "right_start", "steps")[: len(rows[0])]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *rows])
    rlhp.Run(folder).import_prefs(folder / "labels.csv")
    return rlhp.train(mode="pretrain_reward_predictor", load_prefs_dir=folder, log_dir=folder)


def _accuracy(name: str, right: int, judged: int) -> Iterator[Figure]:
    yield Figure(f"{name}: accuracy on {judged} labels", right / judged)
    for end, value in zip(
        ("low", "high"), stats.binomtest(right, judged).proportion_ci(0.95, "wilson")
    ):
        yield Figure(f"{name}: 95% interval, {end}", float(value))


def _inspected(name: str, imported: rlhp.Run, rows: list[Any], folder: Path) -> Iterator[Figure]:
    """For a linear reward, `inspect` cross-validates."""
    figures = fitted(imported.folder, rows, folder).inspect()
    judged = figures["held_out_labels"]
    yield from _accuracy(name, round(judged * figures["held_out_accuracy"]), judged)
    yield Figure(f"{name}: always the commoner side", figures["commoner_side"])


def grid_world(scratch: Path) -> Iterator[Figure]:
    """Cross-validated accuracy on people's labels of a grid world, in the folder BENCHMARK_DATA."""
    rows = _labelled("grid world", "InfluencingHumanPrefs/data/human_data", _grid_world, scratch)
    if rows:
        imported = rlhp.import_episodes(scratch / "episodes", scratch / "imported")
        yield from _inspected("linear", imported, rows, scratch / "run")


def button_press(scratch: Path) -> Iterator[Figure]:
    """The same for videos of a robot, with the pretrained encoder and with the network."""
    place = "LiRE/human_feedback/metaworld_button-press-topdown-v2"
    rows, episodes = _labelled("button press", place, _button_press, scratch), scratch / "episodes"
    if not rows:
        return
    imported = rlhp.import_episodes(episodes, scratch / "encoder", reward_model="encoder")
    yield from _inspected("encoder", imported, rows, scratch / "run")
    imported, hits = rlhp.import_episodes(episodes, scratch / "network", reward_model="network"), []
    for fold in range(FOLDS):
        others = [row for index, row in enumerate(rows) if index % FOLDS != fold]
        held_out, own = [x for x in rows[fold::FOLDS] if x[2] != "equal"], scratch / f"fold{fold}"
        own.mkdir()
        for name in {name for row in held_out for name in row[:2]}:
            shutil.copy(episodes / f"{name}.gif", own)
        table = fitted(imported.folder, others, scratch / f"run{fold}").score(own)
        scores = dict(zip(table["episode"], table["score"]))
        hits += [(scores[left] > scores[right]) == (x == "left") for left, right, x in held_out]
    yield from _accuracy("network", int(sum(hits)), len(hits))


ALL = [grid_world, button_press]
