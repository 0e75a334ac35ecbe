"""The suite of tasks with vectors, which judges every change to their recipe."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import numpy as np

from benchmarks.harness import KEPT, Figure
from benchmarks.learning import rows_of
from rlhp.media import plots

# What a policy scores that needed no teaching, and a good one.
POOR_AND_GOOD = {
    "Pendulum-v1": (-1200, -150),
    "CartPole-v1": (25, 500),
    "Acrobot-v1": (-500, -85),
    "MountainCar-v0": (-200, -110),
    "InvertedPendulum-v5": (25, 1000),
    "MountainCarContinuous-v0": (0, 93),
    "benchmarks.tasks:cart_pole_aside": (250, 470),
    "LunarLander-v3": (-140, 230),
    "Reacher-v5": (-12, -4.5),
    "Hopper-v5": (150, 2500),
    "HalfCheetah-v5": (0, 7000),
}
EPISODES, RESAMPLES = 30, 10_000


def share(task: str, score: float) -> float:
    poor, good = POOR_AND_GOOD[task]
    return min(1.0, (score - poor) / (good - poor))


def interval(shares: list[list[float]]) -> np.ndarray:
    """95%, for the mean over tasks, by drawing each task's seeds anew (Agarwal et al. 2021)."""
    rng = np.random.default_rng(0)
    means = [rng.choice(some, (RESAMPLES, len(some))).mean(axis=1) for some in shares]
    return np.quantile(np.mean(means, axis=0), [0.025, 0.975])


def suite(scratch: Path) -> Iterator[Figure]:
    """Eleven tasks with vectors, by default settings and the coarse teacher; it draws suite.png."""
    found = rows_of("suite", EPISODES) + rows_of("suite_bodies", EPISODES)
    rows = {row["settings"]["env"]: row["each"] for row in found}
    shares = {task: [share(task, run["score"]) for run in rows[task]] for task in POOR_AND_GOOD}
    for task, some in shares.items():
        for run in rows[task]:
            yield Figure(f"{task}, seed {run['seed']}, {run['labels']} labels", run["score"])
        yield Figure(f"{task}: share", float(np.mean(some)), at_least=0.5)
    yield Figure("mean share", float(np.mean([*map(np.mean, shares.values())])), at_least=0.85)
    for name, end in zip(("low", "high"), interval([*shares.values()])):
        yield Figure(f"its 95% interval: {name}", float(end))
    (KEPT / "suite.png").write_bytes(_plot(shares))


def _plot(shares: dict[str, list[float]]) -> bytes:
    figure, (panel,) = plots.panels(1, 7, 3.8)
    names = [task.rpartition(":")[2] for task in shares]
    panel.barh(names, [*map(np.mean, shares.values())], color="#b8cfe8")
    for place, some in enumerate(shares.values()):
        panel.plot(some, place + np.linspace(-0.2, 0.2, len(some)), "o", color="#1f4e80", ms=4)
    panel.invert_yaxis()
    panel.set_xlabel("share of the way from a poor score to a good one")
    return plots.png(figure)


ALL = [suite]
