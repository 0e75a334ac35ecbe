"""A linear reward and the memory as graph operations, from the formulas that numpy uses too."""

from __future__ import annotations

from typing import Any, Dict

from rlhp.core.memory import Memory
from rlhp.core.operations import Operations
from rlhp.core.specs import EnvSpec
from rlhp.nn import layers
from rlhp.reward.linear.basis import Steps
from rlhp.system.deferred import tf

Tensors = Dict[str, Any]


def operations() -> Operations:
    return Operations(
        lambda parts: tf.concat([x for x in parts if x.shape[1] != 0] or parts[:1], 1),
        lambda x, which: tf.gather(x, which, axis=1),
        *(tf.clip_by_value, tf.maximum, lambda x: tf.cast(x > 0, tf.float32), tf.cos),
    )


def _done(spec: EnvSpec, actions: Any, nothing: Any) -> tuple[Any, Any]:
    """The picks and the numbers, as in `ActionSpec.as_columns`."""
    picks, numbers = layers.split_actions(spec.action, actions)
    numbers = numbers if spec.action.unbounded else tf.clip_by_value(numbers, -1.0, 1.0)
    return operations().join([nothing, *picks]), numbers


def first_memory(spec: EnvSpec, seen: Tensors) -> Any:
    return Memory(spec).begun(seen["vector"][:, -1], operations())


def next_memory(spec: EnvSpec, memory: Any, actions: Any, result: Tensors) -> Any:
    ops, now = operations(), result["vector"][:, -1]
    return Memory(spec).after(memory, ops.join([*_done(spec, actions, now[:, :0])]), now, ops)


def linear(
    ensemble: Any, spec: EnvSpec, before: Tensors, actions: Any, after: Tensors
) -> list[Any]:
    """The raw rewards, `[batch, members]`, if no step terminates, and if all do."""
    ops, basis, (was, now) = (
        operations(),
        ensemble.basis,
        (x["vector"][:, -1] for x in (before, after)),
    )
    picks, numbers = _done(spec, actions, now[:, :0])
    past = now[:, :0]
    if spec.memory:
        past = Memory(spec).contrasts(before["memory"][:, -1], ops.join([picks, numbers]), now, ops)
    steps = Steps(
        was,
        picks,
        numbers,
        now,
        None,
        after.get("likenesses", now[:, :0]),
        past,
        now[:, :0],
        now[:, :0],
        after.get("spots", now[:, :0]),
    )
    of_step, of_ending, of_products, going_on = basis.split(ensemble.members)
    rewards = basis.of_any_step(steps, ops) @ of_step + going_on
    if len(of_products):
        rewards += basis.of_products(steps, ops) @ of_products
    return [rewards, rewards + basis.of_ending(now, ops) @ of_ending]
