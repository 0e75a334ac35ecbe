"""The tasks behind a session's target."""

from __future__ import annotations

from typing import Any, Dict, Iterable, Tuple

from tf1compat.core.backend import tf

# Not a `Cluster`, which refuses some of what TensorFlow allows: sparse jobs, port 0, capitals.
Task = Tuple[str, int]
Addresses = Dict[Task, str]


def addresses_of(cluster_def: Any) -> Addresses:
    return {(job.name, i): address for job in cluster_def.job for i, address in job.tasks.items()}


def path_of(task: Task) -> str:
    return f"/job:{task[0]}/task:{task[1]}"


def passing(filters: Iterable[str], addresses: Addresses) -> Addresses:
    """Return the tasks that a session with these device filters talks to."""
    specs = [tf.DeviceSpec.from_string(name) for name in filters]
    return {
        (job, index): address
        for (job, index), address in addresses.items()
        if not specs or any(s.job in (None, job) and s.task in (None, index) for s in specs)
    }
