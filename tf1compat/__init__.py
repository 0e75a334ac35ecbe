"""TensorFlow 1 programs on any TensorFlow.

Importing this package patches nothing and does not import TensorFlow; the first use of a name does.
"""

from __future__ import annotations

import importlib
from typing import Any

_HOMES = {
    "tf": "core.backend",
    "load": "core.runtime",
    "Fault": "core.faults",
    "classify": "core.faults",
    "Device": "session.devices",
    "DeviceError": "session.devices",
    "choose_device": "session.devices",
    "keep_to": "session.devices",
    "why_gpu_unused": "session.devices",
    "pinned_graph": "session.devices",
    "Session": "session.session",
    "RetryPolicy": "session.policy",
    "retry_count": "session.attempts",
    "ExactlyOnce": "session.exactly_once",
    "ExactlyOnceGradients": "session.exactly_once",
    "SupersededError": "session.exactly_once",
    "read_between_commits": "session.exactly_once",
    "protect_forks": "session.forks",
    "Cluster": "cluster.cluster",
    "ClusterError": "access.errors",
    "AccessError": "access.errors",
    "make_secret": "access.secret",
    "confined_server": "cluster.servers",
    "local_device": "cluster.in_process",
    "local_graph": "cluster.in_process",
    "install": "launcher",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
