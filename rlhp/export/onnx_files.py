"""The reward and the policy as ONNX files, on the environment's own observations and actions."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import logging
from pathlib import Path
from typing import Any, Callable, Dict, Iterator

import tf1compat
from rlhp import envs
from rlhp.core.specs import EnvSpec
from rlhp.envs import spaces
from rlhp.run import checkpoints, plan
from rlhp.run import folder as folders
from rlhp.system import runtime
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically

OPSET = 17
Tensors = Dict[str, Any]


def export(run_dir: Path, folder: Path, debug: bool = False) -> list[Path]:
    """Write what the run has of the two; return the files."""
    spec = plan.with_spaces(folders.read_metadata(run_dir))
    makers = {
        checkpoints.REWARD: ("reward.onnx", _reward),
        checkpoints.POLICY: ("policy.onnx", _policy),
    }
    wanted = [makers[kind] for kind in makers if checkpoints.has_some(run_dir, kind)]
    if not wanted:
        raise UsageError(f"{run_dir} has learned neither a reward nor a policy yet.")
    if not importlib.util.find_spec("tf2onnx"):
        raise UsageError(
            "ONNX export needs the current runtime, on Python 3.10 or later. It opens this run too."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    runtime.load_tensorflow(debug)
    for name, build in wanted:
        write_atomically(folder / name, _converted(spec, lambda build=build: build(run_dir, spec)))  # type: ignore[misc]
    return [folder / name for name, _ in wanted]


def _converted(spec: EnvSpec, build: Callable[[], Tensors]) -> bytes:
    import tf2onnx

    tf = tf1compat.tf
    with tf.Graph().as_default() as graph:
        outputs = [tf.identity(tensor, name).name for name, tensor in build().items()]
    inputs = [op.outputs[0].name for op in graph.get_collection("inputs")]
    names = {name: name.partition(":")[0] for name in inputs + outputs}
    with _hushed():
        model, _ = tf2onnx.convert.from_graph_def(
            graph.as_graph_def(),
            input_names=inputs,
            output_names=outputs,
            opset=OPSET,
            tensors_to_rename=names,
        )
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    model.metadata_props.add(key="rlhp", value=json.dumps({"env": spec.name, "stack": spec.stack}))
    return model.SerializeToString()


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    """The converter warns, on the root logger, of optimisations that it passes over."""
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)


def _frozen(model: Any, output: Any, inputs: Tensors, fed: Tensors) -> Any:
    """The model's `output`, with its weights as constants, computed in the current graph from `fed`."""
    tf = tf1compat.tf
    with contextlib.closing(model):
        definition = tf.graph_util.convert_variables_to_constants(
            model.session, model.graph.as_graph_def(), [output.op.name]
        )
    for node in definition.node:
        node.device = ""
    used = {node.name for node in definition.node}
    mapping = {tensor.name: fed[name] for name, tensor in inputs.items() if tensor.op.name in used}
    return tf.import_graph_def(definition, mapping, [output.name], "network")[0]


def _reward(run_dir: Path, spec: EnvSpec) -> Tensors:
    from rlhp.export import onnx_spaces
    from rlhp.run import saved

    tf, reward, reader = tf1compat.tf, saved.load_reward(run_dir, "cpu"), envs.reader(spec)
    before = onnx_spaces.observations("observation", spec, reader, spec.stack)
    actions = onnx_spaces.encoded_actions(spaces.Actions.of(spec))
    result = onnx_spaces.observations("next_observation", spec, reader, 1)
    after = {
        part: tf.concat([before[part][:, 1:], result[part]], 1) if spec.stack > 1 else result[part]
        for part in before
    }
    rows = reward.ensemble.arrange(
        *(
            {k: x[:, None] for k, x in before.items()},
            actions[:, None],
            {k: x[:, None] for k, x in after.items()},
        )
    )
    raw = _frozen(
        reward.ensemble,
        reward.ensemble.raw_rewards,
        reward.ensemble.inputs,
        {k: x[:, 0] for k, x in rows.items()},
    )
    members = raw * reward.scale.gains.astype("float32") + reward.scale.offsets.astype("float32")
    return {"reward": tf.reduce_mean(members, 1), "members": members}


def _policy(run_dir: Path, spec: EnvSpec) -> Tensors:
    from rlhp.export import onnx_spaces
    from rlhp.run import saved

    policy, _ = saved.load_policy(run_dir, "cpu")
    seen = onnx_spaces.observations("observation", spec, envs.reader(spec), spec.stack)
    head = _frozen(policy, policy.typical, policy.inputs, seen)
    return onnx_spaces.decoded_actions(spaces.Actions.of(spec), head)
