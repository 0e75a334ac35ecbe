"""Find out whether a step changes state, and so whether it may be run again."""

from __future__ import annotations

from typing import Any, Iterable

# `is_stateful` alone does not tell: it is false for Assign and true for ReadVariableOp.
# Random draws count as reads, since the next draw is as good as the one that was lost.
_READERS = frozenset(
    """
    Variable VariableV2 VarHandleOp ReadVariableOp _ReadVariablesOp VarIsInitializedOp
    IsVariableInitialized VariableShape ResourceGather ResourceGatherNd
    RefIdentity RefSwitch RefEnter RefExit RefMerge RefNextIteration
    MutexV2 MutexLock ConsumeMutexLock Assert Print PrintV2 Timestamp SaveV2 RestoreV2
    RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal RandomShuffle
    RandomGamma RandomPoissonV2 ParameterizedTruncatedNormal Multinomial
    HashTableV2 MutableHashTableV2 LookupTableFindV2 LookupTableSizeV2 LookupTableExportV2
    FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 QueueSizeV2 QueueIsClosedV2
    """.split()  # noqa: SIM905
)
# The state of loops lives only as long as the step.
_PER_STEP = ("TensorArray", "Stack")
_REPEATABLE = "tf1compat_repeatable"


def mark_repeatable(op: Any) -> None:
    """Declare that `op` guards itself against repeats, so that it is retried like a read."""
    setattr(op, _REPEATABLE, True)


def writes(op: Any) -> bool:
    if op.type in _READERS or op.type.startswith(_PER_STEP) or hasattr(op, _REPEATABLE):
        return False
    return op.op_def.is_stateful or any(argument.is_ref for argument in op.op_def.input_arg)


def first_write(fetches: Iterable[Any], feeds: Iterable[Any] = ()) -> Any:
    """Return an operation of the step that changes state, or None if the step only reads."""
    fed = {tensor.name for tensor in feeds}
    pending, seen = list(fetches), set()
    while pending:
        element = pending.pop()
        op = getattr(element, "op", element)
        if element.name in fed or op.name in seen:
            continue
        if writes(op):
            return op
        seen.add(op.name)
        pending += [*op.inputs, *op.control_inputs]
    return None
