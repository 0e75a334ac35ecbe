"""Let a step that writes prove that it was completed, so that a fault in its reply does no harm.

When a request arrives twice, the first copy has usually done all its work, and only the answer is
lost. So each task that takes part in such a step ends by noting the step's number and its share of
the fetched values in a table. After a fault the session reads these receipts. If every task has
one, the step has happened exactly once, and its results are at hand.

The tables belong to one session, end with it, and are in no collection or checkpoint.
"""

from __future__ import annotations

import contextlib
import itertools
import secrets
import threading
from collections import defaultdict
from typing import Any, Iterator

import numpy as np

from tf1compat.core.backend import tf
from tf1compat.core.internals import add_operation, feed_key
from tf1compat.session.effects import first_write

# The types that `SerializeTensor` takes on every TensorFlow.
_TYPES = "bool string float16 float32 float64 int8 int16 int32 int64 uint8 uint16 complex64"
# Each receipt makes the master place the whole graph again. A program that has more steps than
# this may be assigning its variables one by one, so further steps get theirs at their second run.
_EAGER_STEPS = 16
_numbers = itertools.count(1)
_building = threading.Lock()


def receipt_for(graph: Any, targets: list[Any], fetches: list[Any]) -> Receipt | None:
    """Return the step's receipt, or None if it only reads or cannot have one."""
    step = (*map(id, targets), *map(id, fetches))
    if step in getattr(graph, "tf1compat_receipts", ()):
        return graph.tf1compat_receipts[step]
    with _building:
        if not hasattr(graph, "tf1compat_receipts"):
            graph.tf1compat_receipts, graph.tf1compat_writing_steps = {}, set()
        known, seen = graph.tf1compat_receipts, graph.tf1compat_writing_steps
        storable = all(t.dtype.base_dtype.name in _TYPES.split() for t in fetches)
        if step in known or not storable or first_write([*targets, *fetches]) is None:
            return known.setdefault(step, None)
        put_off = step not in seen and len(seen) >= _EAGER_STEPS
        seen.add(step)
        # New operations would become part of a loop or a branch that the program is building.
        if put_off or graph._get_control_flow_context() is not None:
            return None
        return known.setdefault(step, Receipt(graph, targets, fetches))


class Receipt:
    """Run `writes` with the step. Afterwards, `values` makes sense of what `reads` gives."""

    def __init__(self, graph: Any, targets: list[Any], fetches: list[Any]) -> None:
        self._graph, self._fetches = graph, fetches
        self._scope = f"tf1compat_receipt_{secrets.token_hex(4)}"
        self._names = itertools.count()
        self._free_rows: list[int] = []
        self._new_rows = itertools.count()
        # Each task has a receipt of its own, so that no value is sent anywhere for it.
        shares: dict[str, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        for op in _real_work(targets):
            shares[_cpu_beside(op)][0].append(op)
        for tensor in fetches:
            shares[_cpu_beside(tensor.op)][1].append(tensor)
        self._kept = [tensors for _, tensors in shares.values()]
        parts = [self._build(device, *share) for device, share in shares.items()]
        self._tickets = [feed_key(ticket) for ticket, _, _ in parts]
        self.writes = [write for _, write, _ in parts]
        self.reads = [read for _, _, read in parts]

    @contextlib.contextmanager
    def ticket(self) -> Iterator[dict[Any, Any]]:
        """The feeds of one run: its number, and a row that no concurrent run writes to."""
        try:
            row = self._free_rows.pop()
        except IndexError:
            row = next(self._new_rows)
        try:
            yield dict.fromkeys(self._tickets, np.array([row, next(_numbers)], np.int64))
        finally:
            self._free_rows.append(row)

    def values(self, rows: list[Any], ticket: dict[Any, Any]) -> list[Any] | None:
        """The values that the run with `ticket` fetched, or None if a task has not completed it."""
        number, found = next(iter(ticket.values()))[1], {}
        for (stamp, *stored), tensors in zip(rows, self._kept):
            if not stamp or _parse(stamp) != number:
                return None
            found.update({tensor.name: _parse(value) for tensor, value in zip(tensors, stored)})
        return [found[tensor.name] for tensor in self._fetches]

    def _build(self, device: str, work: list[Any], tensors: list[Any]) -> tuple[Any, Any, Any]:
        def add(kind: str, *inputs: Any, after: Any = (), **attributes: Any) -> Any:
            name = f"{self._scope}/{kind}_{next(self._names)}"
            node = tf.NodeDef(name=name, op=kind, device=device)
            for key, value in attributes.items():
                node.attr[key].CopyFrom(_attribute(value))
            op = add_operation(self._graph, node, list(inputs), list(after))
            return op.outputs[0] if len(op.outputs) == 1 else op

        width = tf.TensorShape([1 + len(tensors)])
        ticket = add("Placeholder", dtype=tf.int64, shape=tf.TensorShape([2]))
        row, number = add("Unpack", ticket, T=tf.int64, num=2, axis=0).outputs
        texts = [add("SerializeTensor", t, T=t.dtype.base_dtype) for t in (number, *tensors)]
        packed = add("Pack", *texts, T=tf.string, N=len(texts), axis=0)
        table = add(
            "MutableHashTableOfTensorsV2",
            key_dtype=tf.int64,
            value_dtype=tf.string,
            value_shape=width,
        )
        types = {"Tin": tf.int64, "Tout": tf.string}
        write = add("LookupTableInsertV2", table, row, packed, after=work, **types)
        blank = add("Const", dtype=tf.string, value=tf.make_tensor_proto([b""] * len(texts)))
        return ticket, write, add("LookupTableFindV2", table, row, blank, **types)


def _real_work(targets: list[Any]) -> list[Any]:
    """The targets, with each group replaced by its members, which may be on other tasks."""
    pending, seen = list(targets), {}
    while pending:
        op = pending.pop()
        if op.name not in seen:
            seen[op.name] = op
            pending += op.control_inputs if op.type == "NoOp" else []
    return [op for op in seen.values() if op.type != "NoOp"]


def _cpu_beside(op: Any) -> str:
    # An operation on a variable runs where the variable is, whatever its own device says.
    state = (t for t in op.inputs if t.dtype == tf.resource or t.dtype._is_ref_dtype)
    spec = tf.DeviceSpec.from_string(next((t.device for t in state), "") or op.device)
    task = "" if spec.task is None else f"/task:{spec.task}"
    return f"/job:{spec.job}{task}/device:CPU:0" if spec.job else "/device:CPU:0"


def _attribute(value: Any) -> Any:
    if isinstance(value, tf.DType):
        return tf.AttrValue(type=value.as_datatype_enum)
    if isinstance(value, tf.TensorShape):
        return tf.AttrValue(shape=value.as_proto())
    return tf.AttrValue(i=value) if isinstance(value, int) else tf.AttrValue(tensor=value)


def _parse(serialized: bytes) -> Any:
    """As `Session.run` gives it, which for no dimensions is a scalar."""
    return tf.make_ndarray(type(tf.AttrValue().tensor).FromString(serialized))[()]
