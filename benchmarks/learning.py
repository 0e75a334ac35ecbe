"""How well the policy learns. Each benchmark is a study, which carries on when it is run again."""

from __future__ import annotations

import contextlib
import json
import runpy
from pathlib import Path
from typing import Any, Iterator

import numpy as np

import rlhp
from benchmarks.harness import KEPT, ROOT, Benchmark, Figure
from rlhp import envs
from rlhp.analysis.evaluation import play_episodes
from rlhp.envs.player import Player
from rlhp.system.processes import usable_cores

# A study in benchmarks/studies: what it shows, the score that every run should reach, and the episodes.
STUDIES = {
    "pong": ("The README's command on four more seeds.", 18, 30),
    "pong_labels": ("Pong from fewer labels.", None, 30),
    "pong_a2c": ("Pong with A2C.", 15, 30),
    "breakout": ("Breakout from labels.", 20, 30),
    "enduro": ("Enduro from labels.", None, 30),
    "breakout_true": ("The same learner on Breakout's true reward.", None, 30),
    "enduro_true": ("The same learner on Enduro's true reward.", None, 30),
    "moving_dot": ("MovingDot on five seeds.", 18, 100),
    "moving_dot_wrong": ("The same from twice the labels, a tenth of them wrong.", 18, 100),
    "moving_dot_cluster": ("MovingDot through a parameter server.", 18, 100),
    "pendulum": ("Pendulum on five seeds.", -200, 100),
    "pendulum_wrong": ("The same from twice the labels, a tenth of them wrong.", -200, 100),
    "pendulum_true": ("SAC alone, on Pendulum's true reward.", -170, 100),
    "cart_pole": ("CartPole on ten seeds.", 475, 100),
    "cart_pole_sac": ("CartPole with the off-policy learner.", None, 100),
    "acrobot": ("Acrobot, whose goal ends its episodes.", None, 100),
    "half_cheetah": ("HalfCheetah on two seeds.", 4900, 10),
    "label_counts": ("The small tasks from fewer labels.", None, 100),
}
FEW_LABELS = {
    "env": "Pendulum-v1",
    "n_prefs": 16,
    "million_timesteps": 0.012,
    "seed": [20, 21, 22, 23],
}
WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "crops": {"crops": 0},
    "recent pairs": {"pair_recency": 0.0},
    "recent steps": {"sac_recent_share": 0.0},
    "held actions": {"hold_steps": 1},
    "disagreement": {"pair_selection": "uniform"},
}


def _study(name: str) -> Benchmark:
    text, target, episodes = STUDIES[name]

    def benchmark(scratch: Path) -> Iterator[Figure]:
        file = Path(__file__).with_name("studies") / f"{name}.yaml"
        runs = rlhp.study(file, KEPT / name, usable_cores(), episodes)
        for row in rlhp.compare(*runs, episodes=episodes, output=KEPT / name)["rows"]:
            for run in row["each"]:
                title = f"{Path(run['folder']).name}, {run['labels']} labels"
                yield Figure(title, run["score"], at_least=target)

    benchmark.__name__, benchmark.__doc__ = name, text
    return benchmark


def label_plot(scratch: Path) -> Iterator[Figure]:
    """Score against labels, from the small tasks' studies: runs/benchmarks/comparison.png."""
    names = ("label_counts", "moving_dot", "pendulum", "cart_pole")
    for name in names:
        list(_study(name)(scratch))
    for row in rlhp.compare(*(KEPT / name for name in names), output=KEPT)["rows"]:
        for what in ("mean", "worst"):
            yield Figure(f"{row['settings']['env']}, {row['labels']:.0f} labels: {what}", row[what])


def random_play(scratch: Path) -> Iterator[Figure]:
    """What a new random action at each step scores in the Atari games."""
    for game in ("Pong", "Breakout", "Enduro"):
        spec, rng = envs.describe(f"{game}NoFrameskip-v4"), np.random.default_rng(0)
        with contextlib.closing(envs.make(spec, 10, 0)) as env:
            returns = play_episodes(Player([env]), lambda _: spec.action.sample(rng, 10), 30)  # noqa: B023
        yield Figure(game, float(np.mean(returns)))


def _varied(scratch: Path, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The row of `compare` for one set of settings, whose runs are kept under `name`."""
    (scratch / "study.json").write_text(json.dumps({"synthetic_prefs": True, **settings}))
    runs = rlhp.study(scratch / "study.json", KEPT / name, usable_cores(), 100)
    return rlhp.compare(*runs, output=scratch)["rows"][0]


def ideas(scratch: Path) -> Iterator[Figure]:
    """Pendulum from few labels, without each of the ideas that save them in turn."""
    for name, change in WITHOUT.items():
        for run in _varied(scratch, "ideas", {**FEW_LABELS, **change})["each"]:
            yield Figure(f"without {name}, seed {run['seed']}", run["score"])


def mountain_car(scratch: Path) -> Iterator[Figure]:
    """MountainCar from 50 labels, with and without the 5 demonstrations of examples/demonstrations.py."""
    demos = runpy.run_path(str(ROOT / "examples/demonstrations.py"))["record"](
        KEPT / "demonstrations"
    )
    for name, more, target in (
        ("with", {"demos": str(demos), "seed": [0, 1, 2, 3, 4]}, -199),
        ("without", {}, None),
    ):
        settings = {"env": "MountainCar-v0", "n_prefs": 50, **more}
        for run in _varied(scratch, "mountain_car", settings)["each"]:
            yield Figure(
                f"{name} demonstrations, seed {run['seed']}", run["score"], at_least=target
            )


ALL = [*map(_study, STUDIES), label_plot, random_play, ideas, mountain_car]
