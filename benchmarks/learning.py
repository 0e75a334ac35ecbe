"""How well the policy learns. Each benchmark is a study, which carries on when it is run again."""

from __future__ import annotations

import json
import runpy
from pathlib import Path
from typing import Any, Iterator

import rlhp
from benchmarks.harness import KEPT, ROOT, Benchmark, Figure
from benchmarks.labeller import SPOT, pixels_from, towards_the_spot
from rlhp.run import folder as folders
from rlhp.system.processes import usable_cores

# A study in benchmarks/studies: what it shows, the score that every run should reach, and the episodes.
STUDIES = {
    "pong": ("Pong on four seeds.", 17, 30),
    "pong_a2c": ("Pong with A2C.", 15, 30),
    "unseen": ("Three tasks from outside the suite.", None, 100),
    "walker_walk": ("dm_control's walker-walk from 100 perfect labels.", 900, 10),
    "door_open": ("Meta-World's door-open from 1,000 perfect labels.", None, 30),
}


def rows_of(name: str, episodes: int) -> list[dict[str, Any]]:
    """Those of `compare`, for a study in benchmarks/studies."""
    file = Path(__file__).with_name("studies") / f"{name}.yaml"
    runs = rlhp.study(file, KEPT / name, usable_cores(), episodes)
    return rlhp.compare(*runs, episodes=episodes, output=KEPT / name)["rows"]


def _study(name: str) -> Benchmark:
    text, target, episodes = STUDIES[name]

    def benchmark(scratch: Path) -> Iterator[Figure]:
        for run in (run for row in rows_of(name, episodes) for run in row["each"]):
            folder = Path(run["folder"])
            yield Figure(f"{folder.name}, {run['labels']} labels", run["score"], at_least=target)
            scored = json.loads((folder / folders.EVALUATION).read_text())
            if "success_rate" in scored:
                yield Figure(f"{folder.name}: success rate", scored["success_rate"])

    benchmark.__name__, benchmark.__doc__ = name, text
    return benchmark


def _varied(scratch: Path, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The row of `compare` for one set of settings, whose runs are kept under `name`."""
    (scratch / "study.json").write_text(json.dumps({"teacher": "coarse", **settings}))
    runs = rlhp.study(scratch / "study.json", KEPT / name, usable_cores(), 100)
    return rlhp.compare(*runs, output=scratch)["rows"][0]


def moving_dot(scratch: Path) -> Iterator[Figure]:
    """MovingDot is taught a spot 64 pixels off the centre, also in a cluster; and by tossed coins."""
    ways: dict[str, dict[str, Any]] = {
        "one process": {},
        "a cluster with two actors": {"cluster": "ps", "n_actors": 2},
        "coins": {"teacher": "coin"},
    }
    for name, settings in ways.items():
        settings = {"teacher": "benchmarks.labeller:towards_the_spot", **settings}
        run = rlhp.train("MovingDot-v0", log_dir=scratch / name, **settings)
        bound = {"at_least" if name == "coins" else "at_most": 20}
        what = f"{name}, {(run.summary or {})['labels']} labels: pixels from the spot"
        yield Figure(what, pixels_from(SPOT, run.folder), **bound)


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


def short_lessons(scratch: Path) -> Iterator[Figure]:
    """Three lessons of a few seconds each: with DQN, with PPO, and from a teacher of the user's own."""
    from tests.rlhp.envs import samples

    def taught(name: str, env: Any, thousands: int, teacher: Any, **more: Any) -> rlhp.Run:
        size = {"million_timesteps": thousands / 1000, "n_prefs": 60}
        return rlhp.train(env, teacher=teacher, log_dir=scratch / name, **size, **more)

    run = taught("dqn", "MovingDot-v0", 10, towards_the_spot, gamma=0.9)
    yield Figure("MovingDot: pixels from the spot", pixels_from(SPOT, run.folder), at_most=25)
    run = taught("ppo", samples.OldGuess, 12, "perfect", algo="ppo", n_initial_prefs=50)
    yield Figure("PPO, on an old gym task: return", run.evaluate(8)["mean_return"], at_least=16)
    run = taught("own", samples.Guess, 8, samples.prefers_action_one, n_initial_prefs=60)
    actions = list(map(run.policy(samples.Guess()).act, [0, 1] * 50))
    yield Figure("own teacher: share of its action", actions.count(1) / 100, at_least=0.8)


ALL = [*map(_study, STUDIES), moving_dot, mountain_car, short_lessons]
