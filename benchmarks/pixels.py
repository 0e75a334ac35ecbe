"""The suite of tasks that are seen through a camera, which judges every change to their recipe."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from benchmarks.harness import TRUE_REWARD, Figure, add_libraries
from benchmarks.suite import figures, results

# A poor score and a good one.
SUITE = {
    "benchmarks.cameras:Fruit": (0, 20),
    "benchmarks.cameras:cart_pole": (25, 400),
    "benchmarks.cameras:mountain_car": (-200, -120),
    "benchmarks.cameras:lava_room": (0, 0.9),
    "benchmarks.cameras:Reach": (0, 0.9),
    "benchmarks.cameras:SwingUp": (75, 700),
}
RACE, RACE_LABELS = {"CarRacing-v3": (-30, 600)}, 500  # the others get the default, of at most 300
CROWDS = {"benchmarks.cameras:Coins": (1.8, 22.9), "benchmarks.cameras:Dodge": (-0.8, 5.5)}
LIBRARIES = "minigrid==3.4.*", "dm_control==1.0.50", "dm-env", "dm-tree", "lxml"
MINUTES = 30


def pixels(scratch: Path) -> Iterator[Figure]:
    """Seven tasks that are seen through a camera, by default settings and the coarse teacher."""
    add_libraries("cameras", *LIBRARIES)
    found = {**results(scratch, SUITE), **results(scratch, RACE, n_prefs=RACE_LABELS)}
    yield from figures("pixels", found, 0.7, MINUTES)


def pixels_true_reward(scratch: Path) -> Iterator[Figure]:
    """The same tasks and learners, on the true reward."""
    add_libraries("cameras", *LIBRARIES)
    found = results(scratch, {**SUITE, **RACE}, mode=TRUE_REWARD)
    yield from figures("pixels_true_reward", found, None, MINUTES)


def crowds(scratch: Path) -> Iterator[Figure]:
    """Two more such tasks, in which several things look alike."""
    yield from figures("crowds", results(scratch, CROWDS), None, MINUTES)


ALL = [pixels, pixels_true_reward, crowds]
