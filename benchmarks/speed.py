"""Speed and memory on the CPU."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from benchmarks.harness import (
    MAIN_JOB,
    PONG,
    ROOT,
    TORCH,
    TRUE_REWARD,
    Figure,
    compare_speeds,
    measure,
    peer,
    train,
)
from rlhp.core.progress import read_curves

SB3 = (TORCH, "stable-baselines3==2.9.*", "ale-py", "opencv-python-headless")
CPU_16 = (PONG, "--device", "cpu", "--n_envs", 16, "--n_steps", 5)
ONE_PREDICTOR = ("--synthetic_prefs", "--n_preds", 1, "--steps_per_pair", 16)
FEW_FIRST = ("--n_initial_prefs", 100, "--n_initial_epochs", 1)


def steady_speed(folder: Path) -> float:
    """Steps per second after the first round, which includes building and tuning the graphs."""
    first, *_, last = (point for point in read_curves(folder) if point["step"])
    return (last["step"] - first["step"]) / (last["time"] - first["time"])


def cpu_speed(scratch: Path) -> Iterator[Figure]:
    """Pong with 16 environments: Stable-Baselines3's A2C, ours, and ours with preferences."""
    sb3, gigabytes = peer("sb3", *SB3), []

    def ours(name: str, *words: object) -> float:
        measured, summary = train(scratch / name, *words, "--million_timesteps", 0.024)
        gigabytes.append(measured.gigabytes)
        return summary["steps_per_second"]

    yield from compare_speeds(
        {
            "SB3": lambda _: float(measure(sb3, ROOT / "benchmarks/peers/sb3_a2c.py").output),
            "true reward": lambda turn: ours(f"true{turn}", TRUE_REWARD, *CPU_16),
            "preferences": lambda turn: ours(
                f"prefs{turn}", MAIN_JOB, *CPU_16, *ONE_PREDICTOR, *FEW_FIRST
            ),
        },
        {("true reward", "SB3"): 2, ("preferences", "true reward"): 0.6},
    )
    yield Figure("peak GB", max(gigabytes), at_most=1.5)


def scaling(scratch: Path) -> Iterator[Figure]:
    """Ten times the steps and labels, on Pong and MovingDot. The targets allow 10% for noise."""
    cases = {
        "Pong": ((*CPU_16, *ONE_PREDICTOR, "--n_initial_epochs", 1), 0.0064, 400, 10),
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


ALL = [cpu_speed, scaling]
