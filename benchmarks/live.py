"""`rlhp.LiveReward` under another library's learner."""

from __future__ import annotations

import os
import statistics
import sysconfig
import time
from pathlib import Path
from typing import Iterator

import numpy as np

import rlhp
from benchmarks.harness import ROOT, TORCH, Figure, measure, peer
from benchmarks.speed import SB3

SEEDS = 11, 12, 13


def live_pendulum(scratch: Path) -> Iterator[Figure]:
    """examples/live_reward.py beside imitation's preference comparisons, from 100 coarse labels."""
    ours = f"PYTHONPATH={ROOT}{os.pathsep}{sysconfig.get_path('purelib')}", peer("sb3", *SB3)
    theirs = peer("imitation", TORCH, "imitation==1.0.1")
    for seed in SEEDS:
        for name, command in {
            "rlhp": (*ours, ROOT / "examples/live_reward.py", scratch / str(seed), "coarse"),
            "imitation": (theirs, ROOT / "benchmarks/peers/imitation_pendulum.py", scratch),
        }.items():
            measured = measure("env", "OMP_NUM_THREADS=1", *command, seed)
            yield Figure(f"{name}, seed {seed}: return", float(measured.output.split()[-1]))
            yield Figure(f"{name}, seed {seed}: seconds", measured.seconds)


def live_latency(scratch: Path) -> Iterator[Figure]:
    """The time that `reward` takes for a batch of 256 vectors."""
    from gymnasium.spaces import Box

    rng = np.random.default_rng(0)
    for features, numbers, target in ((3, 1, 1), (8, 2, 1), (17, 6, None)):
        spaces = Box(-9, 9, (features,)), Box(-1, 1, (numbers,))
        seen, done = (rng.normal(size=(4001, n)).astype(np.float32) for n in (features, numbers))
        with rlhp.LiveReward(scratch / str(features), *spaces, teacher="coarse", port=0) as live:
            live.add_episode(seen, done[1:], rewards=seen[1:, 0])
            live.wait_for_labels(40)
            times = []
            for _ in range(1000):
                began = time.perf_counter()
                live.reward(seen[:256], done[:256], seen[1:257])
                times.append(1000 * (time.perf_counter() - began))
        yield Figure(f"{features} features: median ms", statistics.median(times), at_most=target)


ALL = [live_pendulum, live_latency]
