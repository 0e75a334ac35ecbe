"""What a graph shows about the limits that can be put on its session without breaking it."""

from __future__ import annotations

import re
from typing import Any, Iterable

from tf1compat.core.backend import tf

# Operations that wait for another task, thread or source of data, and those that may hide one: a
# loop, or a call of Python or of a function.
_WAITS = re.compile(
    r"Queue(En|De)queue|TakeGradient|BarrierTakeMany|[sS]tage|MapPeek|MutexLock|Collective|Nccl"
    r"|IteratorGetNext|Dataset|ReaderRead|RecordInput|PyFunc|Rpc|LoopCond|While|PartitionedCall"
)


def waits_by_design(fetches: Iterable[Any]) -> bool:
    """Whether a step may rightly take any time at all."""
    pending = [getattr(fetch, "op", fetch) for fetch in fetches]
    seen = set()
    while pending:
        op = pending.pop()
        if op not in seen:
            if _WAITS.search(op.type):
                return True
            seen.add(op)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return False


def tasks_in_use(graph: Any, tasks: Iterable[tuple[str, int]]) -> set[tuple[str, int]]:
    """Return those of a cluster's tasks, as (job, index), that a session on `graph` may need.

    That is all of them, unless leaving some out is sure to move no state.
    """
    tasks = set(tasks)
    if not graph.finalized:
        return tasks
    # An operation that names no job goes to the first task by name, such as a saver to the ps.
    used = {min(tasks)}
    for op in graph.get_operations():
        device = tf.DeviceSpec.from_string(op.device)
        if device.job is not None:
            used |= {t for t in tasks if t[0] == device.job and device.task in (None, t[1])}
        elif (
            device.task is not None
            or device.device_type not in (None, "CPU")
            or "shared_name" in op.node_def.attr
        ):
            # Which task gets this one depends on the devices that the others have.
            return tasks
    return used
