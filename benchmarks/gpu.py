"""Every GPU figure."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Iterator

import numpy as np

from benchmarks.harness import MAIN_JOB, PONG, ROOT, Figure, measure, python, train
from rlhp import envs
from rlhp.config import EnvSettings, presets
from rlhp.core.progress import read_curves
from tf1compat.core.cards import find_cards
from tf1compat.core.packages import installed_versions

# Setting these rehearses the benchmark without a GPU, or tries another seed.
DEVICE = os.environ.get("BENCHMARK_DEVICE", "gpu")
SEED = os.environ.get("BENCHMARK_SEED", "0")
TRAINING_SECONDS = float(os.environ.get("BENCHMARK_SECONDS", "300"))
MORE_FLAGS = os.environ.get("BENCHMARK_FLAGS", "").split()

# Recent cards multiply with ten bits of the mantissa. Adam's first steps go by the signs of the gradients,
# and so magnify that in an update. One that has nothing to do with the CPU's differs by 1 or more.
TRIAL_FIGURES = {
    "outputs": ("outputs differ by", 0.01),
    "update": ("first update differs by", 0.4),
    "device_ms": (f"ms a turn, on {DEVICE}", None),
    "cpu_ms": ("ms a turn, on the CPU", None),
    "failures": ("failures", 0),
}


def _emulator_speed(n_envs: int, seconds: float = 5) -> float:
    rng, steps = np.random.default_rng(0), 0
    with contextlib.closing(envs.make(envs.find(EnvSettings(PONG)), n_envs, 0)) as games:
        games.reset()
        started = time.monotonic()
        while time.monotonic() < started + seconds:
            games.send(rng.integers(6, size=n_envs), np.zeros(n_envs, bool))
            games.receive()
            steps += n_envs
        return steps / (time.monotonic() - started)


def _trials() -> Iterator[Figure]:
    """In a child, so that this process holds no memory on the card while Pong runs."""
    command = [python(), "-m", "benchmarks.gpu_trials", DEVICE]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout or ():
            found = json.loads(line)
            name = found.pop("name")
            if not found:
                yield Figure(name, None)
            for key, value in found.items():
                text, most = TRIAL_FIGURES[key]
                yield Figure(f"{name}: {text}", value, at_most=most)
    yield Figure("the trials' exit status", abs(child.returncode), at_most=0)


def gpu(scratch: Path) -> Iterator[Figure]:
    """Each learner and reward on a GPU against the CPU; then Pong, kept in runs/benchmark-gpu-SEED."""
    try:
        measure(python(), "-m", "tf1compat.session.probe", DEVICE)
    except RuntimeError:
        yield Figure("no working GPU (`python -m tf1compat doctor` says why): every figure", None)
        return
    (cards, driver), version = find_cards(), installed_versions().get("tensorflow")
    names = ", ".join(dict.fromkeys(card.name for card in cards))
    yield Figure(f"cards: {names}; driver {driver}; TensorFlow {version}", len(cards))
    yield from _trials()
    yield from _pong(scratch)


def _pong(scratch: Path) -> Iterator[Figure]:
    emulator = _emulator_speed(presets.resolve({}, envs.find(EnvSettings(PONG))).n_envs)
    yield Figure("emulator alone: steps/s", emulator)

    folder, started = ROOT / f"runs/benchmark-gpu-{SEED}", time.time()
    shutil.rmtree(folder, ignore_errors=True)
    flags = ("--synthetic_prefs", "--device", DEVICE, "--seed", SEED)
    run, summary = train(folder, MAIN_JOB, PONG, *flags, *MORE_FLAGS, limit=TRAINING_SECONDS)
    yield Figure(f"seconds for the whole run, of {summary['steps']:,} steps", run.seconds)
    yield Figure("speed, over the emulator's", summary["steps_per_second"] / emulator, at_least=0.7)
    yield Figure("labels", summary["labels"], at_most=1000)
    reached = [
        point["time"] for point in read_curves(folder) if point.get("return/true", -21) >= 18
    ]
    seconds = reached[0] - started if reached else float("inf")
    yield Figure(f"seed {SEED}: seconds to +18", seconds, at_most=120)
    words = ("evaluate", folder, "--episodes", 16, "--json", "--video", folder / "agent.gif")
    score = json.loads(measure(python(), ROOT / "run.py", *words).output)["mean_return"]
    yield Figure(f"seed {SEED}: final score", score, at_least=18)

    _, summary = train(scratch, MAIN_JOB, PONG, *flags, "--test_mode", "--cluster", "ps")
    pinned = DEVICE if ":" in DEVICE else f"{DEVICE}:0"
    asked = {"ps": "cpu:0", "train": pinned, "a2c": pinned}
    placed = sum(summary["devices"][job] == device for job, device in asked.items())
    yield Figure("--cluster ps: jobs placed as asked", placed, at_least=3)


ALL = [gpu]
