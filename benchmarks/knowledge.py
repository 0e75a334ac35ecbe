"""Teaching that starts from what the user already knows."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

import rlhp
from benchmarks.harness import Figure

SEEDS, EPISODES = (31, 32), 30
SWEEPER = "benchmarks.sweeper"


def loophole(scratch: Path) -> Iterator[Figure]:
    """Heaps that the sweeper cleans up: on its written reward, and from 40 labels with and without that."""
    taught = {"teacher": f"{SWEEPER}:owner", "n_prefs": 40}
    ways: dict[str, dict[str, Any]] = {
        "the written reward": {"mode": "train_policy_with_original_rewards"},
        "40 labels": taught,
        "both": {**taught, "base_reward": "env"},
    }
    for seed in SEEDS:
        for name, settings in ways.items():
            folder = scratch / f"{name} {seed}"
            run = rlhp.train(f"{SWEEPER}:Sweeper", log_dir=folder, seed=seed, **settings)
            cleaned = run.evaluate(EPISODES)["info"]["cleaned"]
            yield Figure(f"{name}, seed {seed}", cleaned, at_least=10 if name == "both" else None)


ALL = [loophole]
