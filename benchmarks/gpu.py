"""Every GPU figure, in under ten minutes."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import Iterator

import numpy as np

from benchmarks.harness import MAIN_JOB, PONG, ROOT, Figure, measure, python, train
from rlhp import envs
from rlhp.config import EnvSettings, presets
from rlhp.core.progress import read_curves

# Setting these rehearses the benchmark without a GPU, or tries another seed.
DEVICE = os.environ.get("BENCHMARK_DEVICE", "gpu")
SEED = os.environ.get("BENCHMARK_SEED", "0")
TRAINING_SECONDS = float(os.environ.get("BENCHMARK_SECONDS", "240"))
MORE_FLAGS = os.environ.get("BENCHMARK_FLAGS", "").split()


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


def gpu(scratch: Path) -> Iterator[Figure]:
    """Pong from preferences on a GPU; the run and a clip of it are kept in runs/benchmark-gpu-SEED."""
    try:
        measure(python(), "-m", "tf1compat.session.probe", DEVICE)
    except RuntimeError:
        yield Figure("no working GPU: every figure", None)
        return
    emulator = _emulator_speed(presets.resolve({}, envs.find(EnvSettings(PONG))).n_envs)
    yield Figure("emulator alone: steps/s", emulator)

    folder, started = ROOT / f"runs/benchmark-gpu-{SEED}", time.time()
    shutil.rmtree(folder, ignore_errors=True)
    flags = ("--synthetic_prefs", "--device", DEVICE, "--seed", SEED)
    _, summary = train(folder, MAIN_JOB, PONG, *flags, *MORE_FLAGS, limit=TRAINING_SECONDS)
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
    asked = {"ps": "cpu:0", "train": f"{DEVICE}:0", "a2c": f"{DEVICE}:0"}
    placed = sum(summary["devices"][job] == device for job, device in asked.items())
    yield Figure("--cluster ps: jobs placed as asked", placed, at_least=3)


ALL = [gpu]
