"""`--cluster ps` against the in-process mode."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Iterator

from benchmarks.harness import Figure, compare_speeds, train
from benchmarks.memory import QUICK_PONG


def cluster_speed(scratch: Path) -> Iterator[Figure]:
    """Pong from preferences through a parameter server, against the same in one process."""

    def speed(cluster: str, turn: int) -> float:
        short = ("--n_initial_prefs", 32, "--million_timesteps", 0.02, "--cluster", cluster)
        return train(scratch / f"{cluster}{turn}", *QUICK_PONG, *short)[1]["steps_per_second"]

    contenders = {cluster: functools.partial(speed, cluster) for cluster in ("local", "ps")}
    yield from compare_speeds(contenders, {("ps", "local"): 0.85})


ALL = [cluster_speed]
