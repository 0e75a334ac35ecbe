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
_WAITS_ON_A_RESOURCE = re.compile(r"Queue(En|De)queue|TakeGradient|BarrierTakeMany")


def reached(fetches: Iterable[Any]) -> list[Any]:
    """The operations that a step may run."""
    pending = [getattr(fetch, "op", fetch) for fetch in fetches]
    seen: dict[Any, None] = {}
    while pending:
        op = pending.pop()
        if op not in seen:
            seen[op] = None
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return list(seen)


def waits_by_design(fetches: Iterable[Any]) -> bool:
    """Whether a step may rightly take any time at all."""
    return any(_WAITS.search(op.type) for op in reached(fetches))


def waits_for_other_tasks(op: Any) -> bool:
    """Whether `op` waits on a queue, an accumulator or a barrier that other tasks can find."""
    if not _WAITS_ON_A_RESOURCE.search(op.type):
        return False
    attributes = op.inputs[0].op.node_def.attr
    return "shared_name" in attributes and bool(attributes["shared_name"].s)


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
