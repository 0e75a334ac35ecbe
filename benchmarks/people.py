"""Rewards fitted to labels that real people gave. docs/benchmarks.md credits both sets.

Neither may be copied, so BENCHMARK_DATA names a folder that holds your own checkouts of them.
"""

from __future__ import annotations

import csv
import os
import shutil
from pathlib import Path
from typing import Iterator

import numpy as np

import rlhp
from benchmarks.harness import Figure

GRID = 10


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


SETS = {
    "grid world": ("InfluencingHumanPrefs/data/human_data", _grid_world, {}),
    "button press": ("LiRE/human_feedback/metaworld_button-press-topdown-v2", _button_press, {}),
}


def human_labels(scratch: Path) -> Iterator[Figure]:
    """Held-out accuracy on two public sets of people's labels, in the folder BENCHMARK_DATA."""
    for name, (place, convert, settings) in SETS.items():
        source, folder = Path(os.environ.get("BENCHMARK_DATA", "."), place), scratch / name
        if not source.is_dir():
            yield Figure(f"{name}: needs BENCHMARK_DATA/{place}", None)
            continue
        (folder / "episodes").mkdir(parents=True)
        with (folder / "labels.csv").open("w", newline="") as file:
            rows = convert(source, folder / "episodes")
            csv.writer(file).writerows([("left", "right", "choice"), *rows])
        run = rlhp.import_episodes(folder / "episodes", folder / "run")
        yield Figure(f"{name}: labels", run.import_prefs(folder / "labels.csv")["added"])
        same = {"load_prefs_dir": run.folder, "log_dir": run.folder}
        figures = rlhp.train(mode="pretrain_reward_predictor", **same, **settings).inspect()
        for key in ("held_out_labels", "held_out_accuracy", "commoner_side"):
            yield Figure(f"{name}: {key.replace('_', ' ')}", figures[key])
        for end, value in zip(("low", "high"), figures["held_out_interval"]):
            yield Figure(f"{name}: 95% interval, {end}", value)


ALL = [human_labels]
