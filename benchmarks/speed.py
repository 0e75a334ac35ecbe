"""Speed and memory on the CPU."""

from __future__ import annotations

import functools
import math
import shutil
import time
from pathlib import Path
from typing import Iterator

from benchmarks.harness import (
    KEPT,
    MAIN_JOB,
    PONG,
    ROOT,
    TORCH,
    TRUE_REWARD,
    Figure,
    compare_speeds,
    mean_return,
    measure,
    peer,
    train,
)
from benchmarks.suite import SEEDS
from rlhp.core.progress import read_curves
from tests.commands import Command

SB3 = (TORCH, "stable-baselines3==2.9.*", "ale-py", "opencv-python-headless", "onnxruntime")
SBX = (TORCH, "sbx-rl==0.28.*", "gymnasium[mujoco]")
SB3_STEPS, HOPPER = 250_000, 2500


def steady_speed(folder: Path) -> float:
    """Steps per second after the first round, which includes building and tuning the graphs."""
    first, *_, last = (point for point in read_curves(folder) if point["step"])
    return (last["step"] - first["step"]) / (last["time"] - first["time"])


def _sb3_speed(turn: int = 0) -> float:
    return float(measure(peer("sb3", *SB3), ROOT / "benchmarks/peers/sb3_a2c.py").output)


def paper_speed(scratch: Path) -> Iterator[Figure]:
    """`--preset paper` on Pong's true reward, against Stable-Baselines3's A2C."""

    def ours(turn: int) -> float:
        short = ("--preset", "paper", "--million_timesteps", 0.024, "--log_interval", 20)
        train(scratch / str(turn), TRUE_REWARD, PONG, *short)
        return steady_speed(scratch / str(turn))

    yield from compare_speeds({"ours": ours, "SB3": _sb3_speed}, {("ours", "SB3"): 2.2})


def pong_time(scratch: Path) -> Iterator[Figure]:
    """The README's command, against the time of Stable-Baselines3's A2C for 250,000 steps."""

    folder = KEPT / "pong_time"
    shutil.rmtree(folder, ignore_errors=True)
    before = SB3_STEPS / _sb3_speed()
    ours, _ = train(folder, MAIN_JOB, PONG, "--synthetic_prefs")
    after = SB3_STEPS / _sb3_speed()
    yield Figure("Stable-Baselines3 before: seconds, from its steady speed", before)
    yield Figure("Stable-Baselines3 after: seconds", after)
    yield Figure("seconds", ours.seconds)
    yield Figure("over Stable-Baselines3's", 2 * ours.seconds / (before + after), at_most=0.5)
    yield Figure("peak GB", ours.gigabytes, at_most=2)
    yield Figure("score", mean_return(folder, 30), at_least=17)


def labelled_speed(scratch: Path) -> Iterator[Figure]:
    """The first sittings of Pong, answered at once over HTTP, against the synthetic teacher."""

    def speed(people: bool, turn: int) -> float:
        folder = scratch / f"{people}{turn}"
        words = ("--port", 0) if people else ("--synthetic_prefs",)
        command = Command(MAIN_JOB, PONG, *words, "--n_initial_epochs", 1, "--log_dir", folder)
        page = command.page(folder) if people else None
        while not read_curves(folder) or read_curves(folder)[-1]["step"] < 60_000:
            pair = page.get("api/pair") if page else None
            if pair:
                page.get(pair["sheets"][0]), page.get(pair["sheets"][1]), page.label(pair, "equal")
            else:
                time.sleep(0.5)
        command.kill()
        return steady_speed(folder)

    contenders = {
        name: functools.partial(speed, name == "people") for name in ("people", "synthetic")
    }
    yield from compare_speeds(contenders, {("people", "synthetic"): 0.8})


def sac_speed(scratch: Path) -> Iterator[Figure]:
    """SAC's steps a second on Pendulum, with one update each, against SBX's."""
    for size in (128, 256):

        def ours(turn: int, size: int = size) -> float:
            sizes = ("--hidden_units", size, "--batch_size", size, "--updates_per_step", 1)
            folder = scratch / f"{size}-{turn}"
            train(folder, TRUE_REWARD, "Pendulum-v1", *sizes, "--million_timesteps", 0.006)
            return steady_speed(folder)

        def theirs(turn: int, size: int = size) -> float:
            return float(
                measure(peer("sbx", *SBX), ROOT / "benchmarks/peers/sbx_sac.py", size, size).output
            )

        names = f"ours at {size}", f"SBX at {size}"
        yield from compare_speeds(dict(zip(names, (ours, theirs))), {names: 1.2})


def hopper_time(scratch: Path) -> Iterator[Figure]:
    """The seconds to 2,500 on Hopper's true reward, against those of SBX's quickest learner."""
    for seed in SEEDS:
        folder, started = scratch / str(seed), time.time()
        train(folder, TRUE_REWARD, "Hopper-v5", "--seed", seed)
        reached = (x["time"] for x in read_curves(folder) if x.get("return/true", 0) >= HOPPER)
        ours = next(reached, math.inf) - started
        yield Figure(f"seed {seed}, ours: seconds", ours)
        # One that takes longer than this would change neither the quickest nor the verdict.
        least = min(2 * ours, 1800)
        for name in ("PPO", "SAC", "TQC", "CrossQ"):
            script = ROOT / "benchmarks/peers/sbx_hopper.py"
            theirs = measure(peer("sbx", *SBX), script, name, HOPPER, least, seed)
            best = float(theirs.output)
            least = min(least, theirs.seconds) if best >= HOPPER else least
            yield Figure(f"seed {seed}, {name}: best score in {theirs.seconds:.0f} s", best)
        yield Figure(f"seed {seed}: ours over the quickest, at most", ours / least, at_most=0.5)


def scaling(scratch: Path) -> Iterator[Figure]:
    """Ten times the steps and labels, on Pong and MovingDot. The targets allow 10% for noise."""
    cases = {
        "Pong": ((PONG, "--synthetic_prefs", "--n_initial_epochs", 1), 0.02, 400, 10),
        "MovingDot": (("--synthetic_prefs", "--device", "cpu"), 0.2, 50, 150),
    }
    for name, (flags, length, first, later) in cases.items():
        results = []
        for times in (1, 10):
            folder, initial = scratch / f"{name}{times}", first * times
            size = ("--n_initial_prefs", initial, "--n_prefs", initial + later * times)
            measured, _ = train(
                folder, MAIN_JOB, *flags, "--million_timesteps", length * times, *size
            )
            results.append((measured.gigabytes, 1 / steady_speed(folder)))
        for what, small, large in zip(("peak memory", "time per step"), *results):
            yield Figure(f"{name}: {what}, long run over short", large / small, at_most=1.1)


ALL = [pong_time, paper_speed, labelled_speed, sac_speed, hopper_time, scaling]
