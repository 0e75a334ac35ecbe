"""Deep reinforcement learning from human preferences (Christiano et al. 2017)."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from rlhp.core import VERSION
from rlhp.system.errors import RunError, UsageError

if TYPE_CHECKING:
    from rlhp.api import (
        Agent,
        Clip,
        LiveReward,
        Preference,
        Run,
        compare,
        import_episodes,
        start,
        study,
        train,
    )

__version__ = VERSION
__all__ = [
    "Agent",
    "Clip",
    "LiveReward",
    "Preference",
    "Run",
    "RunError",
    "UsageError",
    "compare",
    "import_episodes",
    "start",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and the environments' processes start quickly.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("rlhp.api"), name)
