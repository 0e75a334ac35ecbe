"""The suite of tasks that are seen through a camera, which judges every change to their recipe."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterator

import numpy as np

import rlhp
from benchmarks.harness import KEPT, MAIN_JOB, TRUE_REWARD, Figure, add_libraries
from benchmarks.suite import EPISODES, SEEDS
from rlhp.run import folder as folders
from rlhp.system.processes import usable_cores

# A poor score and a good one. Where a task reports success, that share is its score.
SUITE = {
    "benchmarks.cameras:Fruit": (0, 20),
    "benchmarks.cameras:cart_pole": (25, 400),
    "benchmarks.cameras:mountain_car": (-200, -120),
    "benchmarks.cameras:lava_room": (0, 0.9),
    "benchmarks.cameras:Reach": (0, 0.9),
    "benchmarks.cameras:SwingUp": (75, 700),
    "CarRacing-v3": (-30, 600),
}
CROWDS = {"benchmarks.cameras:Coins": (1.8, 22.9), "benchmarks.cameras:Dodge": (-0.8, 5.5)}
LABELS = {"CarRacing-v3": 500}  # the others get the default, of at most 300
LIBRARIES = "minigrid==3.4.*", "dm_control==1.0.50", "dm-env", "dm-tree", "lxml"


def _figures(
    scratch: Path, tasks: dict[str, Any], mode: str, target: float | None
) -> Iterator[Figure]:
    add_libraries("cameras", *LIBRARIES)
    shares = []
    for count in dict.fromkeys(map(LABELS.get, tasks)):
        some = [task for task in tasks if LABELS.get(task) == count]
        settings: dict[str, Any] = {"mode": mode, "env": some, "seed": SEEDS}
        if mode == MAIN_JOB:
            settings.update({"teacher": "coarse"}, **({"n_prefs": count} if count else {}))
        (scratch / "study.json").write_text(json.dumps(settings))
        kept = KEPT / f"{some[0].rpartition(':')[2]}_{mode}"
        for run in rlhp.study(scratch / "study.json", kept, usable_cores(), EPISODES):
            scored, summary = json.loads((run.folder / folders.EVALUATION).read_text()), run.summary
            assert summary
            (poor, good), score = tasks[run.config.env], scored["mean_return"]
            score = scored.get("success_rate", score)
            shares.append(np.clip((score - poor) / (good - poor), 0, 1))
            name = f"{run.config.env}, seed {run.config.seed}"
            yield Figure(f"{name}, {summary['labels']} labels, {summary.get('verdict')}", score)
            yield Figure(f"{name}: minutes", summary["wall_seconds"] / 60, at_most=30)
    yield Figure("mean share", float(np.mean(shares)), at_least=target)


def pixels(scratch: Path) -> Iterator[Figure]:
    """Seven tasks that are seen through a camera, by default settings and the coarse teacher."""
    yield from _figures(scratch, SUITE, MAIN_JOB, 0.7)


def pixels_true_reward(scratch: Path) -> Iterator[Figure]:
    """The same tasks and learners, on the true reward."""
    yield from _figures(scratch, SUITE, TRUE_REWARD, None)


def crowds(scratch: Path) -> Iterator[Figure]:
    """Two more such tasks, in which several things look alike."""
    yield from _figures(scratch, CROWDS, MAIN_JOB, None)


ALL = [pixels, pixels_true_reward, crowds]
