"""The two suites of tasks with vectors, which judge every change to their recipe and to the verdict."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import numpy as np

import rlhp
from benchmarks.harness import KEPT, Figure
from rlhp.feedback.choosing.disagreement import Disagreement
from rlhp.media import plots
from rlhp.run import folder as folders
from rlhp.system.processes import usable_cores

# What a policy scores that needed no teaching, and a good one.
CONTROL = {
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
BODIES = {"Walker2d-v5": (0, 3000), "Ant-v5": (0, 3000), "Humanoid-v5": (100, 4000)}
WISHES = {
    f"benchmarks.wishes.{name}": scores
    for name, scores in {
        "manners:Oval": (0, 102.6),
        "manners:Slalom": (46, 145),
        "conditions:SchoolRun": (28.4, 83.5),
        "conditions:Greenhouse": (-43.9, -9.5),
        "orders:Errand": (0, 47.1),
        "orders:Wave": (0.2, 11.1),
        "orders:Shuttle": (-4.0, 13.7),
        "orders:Pilgrim": (-66.1, 79.5),
        "endings:Balloon": (7.1, 42.6),
        "endings:Garden": (6.2, 26.4),
        "trades:Lift": (-80, -24.5),
        "trades:Reservoir": (-118.9, -37.5),
    }.items()
}
HELD_OUT = {
    "benchmarks.wishes.held_out:Crab": (-17.3, 106.5),
    "benchmarks.wishes.held_out:Temper": (21.9, 117.4),
    "benchmarks.wishes.held_out:Diver": (-1.0, 31.2),
}
SEEDS = [*map(int, os.environ.get("BENCHMARK_SEEDS", "31 32 33").split())]
EPISODES, RESAMPLES = 30, 10_000
POOR_RUN, GOOD_RUN = 0.4, 0.8  # shares


class Result(NamedTuple):
    seed: int
    labels: int
    score: float
    share: float
    peak: float  # the best share on the run's curve
    verdict: str | None
    minutes: float


def results(scratch: Path, tasks: dict[str, Any], **settings: Any) -> dict[str, list[Result]]:
    """Each task's runs, which are kept, so that every benchmark shares them. Where a task reports
    success, that share is its score."""
    kind = settings.get("mode") or settings.setdefault("teacher", "coarse")
    (scratch / "study.json").write_text(json.dumps({"env": [*tasks], "seed": SEEDS, **settings}))
    kept = KEPT / f"{next(iter(tasks)).rpartition(':')[2]}_{kind}"
    found: dict[str, list[Result]] = {task: [] for task in tasks}
    for run in rlhp.study(scratch / "study.json", kept, usable_cores(), EPISODES):
        scored, summary = json.loads((run.folder / folders.EVALUATION).read_text()), run.summary
        assert summary
        score = scored.get("success_rate", scored["mean_return"])
        curve = run.curves()["return/success_rate" if "success_rate" in scored else "return/true"]
        poor, good = tasks[run.config.env]
        share, peak = np.clip((np.array([score, np.nanmax(curve)]) - poor) / (good - poor), 0, 1)
        about = summary.get("verdict"), summary["wall_seconds"] / 60
        found[run.config.env].append(
            Result(run.config.seed, summary["labels"], score, float(share), float(peak), *about)
        )
    return found


def _shares(found: dict[str, list[Result]]) -> dict[str, list[float]]:
    return {task: [run.share for run in runs] for task, runs in found.items()}


def _mean(shares: dict[str, list[float]]) -> float:
    return float(np.mean([*map(np.mean, shares.values())]))


def interval(shares: list[list[float]]) -> np.ndarray:
    """95%, for the mean over tasks, by drawing the tasks anew, and then each one's seeds."""
    rng = np.random.default_rng(0)
    tasks = rng.integers(len(shares), size=(len(shares), RESAMPLES))
    means = [[rng.choice(shares[at], len(shares[at])).mean() for at in row] for row in tasks]
    return np.quantile(np.mean(means, axis=0), [0.025, 0.975])


def figures(
    name: str, found: dict[str, list[Result]], target: float | None, minutes: float | None = None
) -> Iterator[Figure]:
    for task, runs in found.items():
        for run in runs:
            yield Figure(f"{task}, seed {run.seed}, {run.labels} labels, {run.verdict}", run.score)
            if minutes:
                yield Figure(f"{task}, seed {run.seed}: minutes", run.minutes, at_most=minutes)
    shares = _shares(found)
    yield Figure("mean share", _mean(shares), at_least=target)
    for side, end in zip(("low", "high"), interval([*shares.values()])):
        yield Figure(f"its 95% interval: {side}", float(end))
    kept = [run.share >= 0.9 * run.peak for runs in found.values() for run in runs]
    yield Figure("runs that end with 0.9 of their best share", float(np.mean(kept)), at_least=0.9)
    (KEPT / f"{name}.png").write_bytes(_plot(shares))


def suite(scratch: Path) -> Iterator[Figure]:
    """Eleven control tasks, by default settings and the coarse teacher; it draws suite.png."""
    found = results(scratch, CONTROL)
    yield from figures("suite", found, 0.9)
    for task, some in _shares(found).items():
        yield Figure(f"{task}: share", float(np.mean(some)), at_least=0.5)


def bodies(scratch: Path) -> Iterator[Figure]:
    """That suite's three larger bodies, which take most of its time."""
    yield from figures("bodies", results(scratch, BODIES), 0.9, minutes=45)


def wishes(scratch: Path) -> Iterator[Figure]:
    """Twelve goals that are easier to see than to write, likewise; it draws wishes.png."""
    found = results(scratch, WISHES)
    yield from figures("wishes", found, 0.8)
    for kind in dict.fromkeys(task.partition(":")[0] for task in WISHES):
        some = {task: x for task, x in _shares(found).items() if task.startswith(kind)}
        yield Figure(f"{kind}: share", _mean(some), at_least=0.6)


def held_out(scratch: Path) -> Iterator[Figure]:
    """Three more such goals, which were written after most of the tuning."""
    yield from figures("held_out", results(scratch, HELD_OUT), 0.8)


def hasty(scratch: Path) -> Iterator[Figure]:
    """Both suites from the hasty teacher, with half as many labels again."""
    for name, tasks in (("suite", CONTROL), ("wishes", WISHES)):
        found = results(scratch, tasks, teacher="hasty", n_prefs=450, seed=SEEDS[:1])
        kept = _mean(_shares(found)) / _mean(_shares(results(scratch, tasks)))
        yield Figure(f"{name}: what is kept of the share", kept, at_least=0.85)


class Unmatched(Disagreement):
    """It repeats no seed, and sets any clip against any other."""

    REPEATS, DRAWN_CLIPS = 0, 300


def like_with_like(scratch: Path) -> Iterator[Figure]:
    """Four tasks of the suites from 60 labels, with the default questions and with unmatched ones."""
    names = ("Pendulum-v1", "Slalom", "Greenhouse", "Reservoir")
    tasks = {task: x for task, x in {**WISHES, **CONTROL}.items() if task.endswith(names)}
    for chooser in ("disagreement", "benchmarks.suite:Unmatched"):
        found = results(scratch, tasks, n_prefs=60, pair_selection=chooser)
        for task, some in _shares(found).items():
            yield Figure(f"{chooser}, {task}: share", float(np.mean(some)))


def verdicts(scratch: Path) -> Iterator[Figure]:
    """How often the verdict is right, on both suites and on their controls with tossed coins."""
    runs: list[Result] = []
    for tasks in (CONTROL, WISHES):
        controls = results(scratch, tasks, teacher="coin", seed=SEEDS[:1])
        yield Figure(f"mean share from coins, on {len(tasks)} tasks", _mean(_shares(controls)))
        runs += [
            x
            for some in (controls, results(scratch, tasks))
            for each in some.values()
            for x in each
        ]
    poor = [run.verdict != "learned" for run in runs if run.share < POOR_RUN]
    good = [run.verdict == "learned" for run in runs if run.share > GOOD_RUN]
    yield Figure(f"of {len(poor)} poor runs, not learned", float(np.mean(poor)), at_least=0.9)
    yield Figure(f"of {len(good)} good runs, learned", float(np.mean(good)), at_least=0.8)


def _plot(shares: dict[str, list[float]]) -> bytes:
    figure, (panel,) = plots.panels(1, 7, 3.8)
    names = [task.rpartition(":")[2] for task in shares]
    panel.barh(names, [*map(np.mean, shares.values())], color="#b8cfe8")
    for place, some in enumerate(shares.values()):
        panel.plot(some, place + np.linspace(-0.2, 0.2, len(some)), "o", color="#1f4e80", ms=4)
    panel.invert_yaxis()
    panel.set_xlabel("share of the way from a poor score to a good one")
    return plots.png(figure)


ALL = [suite, bodies, wishes, held_out, hasty, like_with_like, verdicts]
