"""Pong on both runtimes, and its memory with many labels."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from benchmarks.harness import MAIN_JOB, PONG, Figure, train

QUICK_PONG = (MAIN_JOB, PONG, "--synthetic_prefs", "--n_initial_epochs", 1)


def pong_short(scratch: Path) -> Iterator[Figure]:
    """A short Pong run from preferences, on both runtimes."""
    for runtime in ("current", "legacy"):
        short = ("--n_initial_prefs", 32, "--million_timesteps", 0.004)
        _, summary = train(scratch / runtime, *QUICK_PONG, *short, legacy=runtime == "legacy")
        yield Figure(f"{runtime} runtime: steps finished", summary["steps"], at_least=4000)


def pong_memory(scratch: Path) -> Iterator[Figure]:
    """Peak memory while gathering 3,000 Pong labels on 6,000 clips and training on them."""
    many = ("--n_initial_prefs", 3000, "--max_segs", 6000, "--million_timesteps", 0.005)
    measured, summary = train(scratch, *QUICK_PONG, *many)
    yield Figure("labels", summary["labels"], at_least=3000)
    yield Figure("peak GB", measured.gigabytes, at_most=2)
    yield Figure("label store MB", (scratch / "labels.sqlite").stat().st_size / 1e6)


ALL = [pong_short, pong_memory]
