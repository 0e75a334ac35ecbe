"""The reward and the policy as ONNX files, on the environment's own observations and actions."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import json
import logging
import types
from pathlib import Path
from typing import Any, Callable, Dict, Iterator

import tf1compat
from rlhp import envs
from rlhp.agents.learners import learner_named
from rlhp.agents.policy import Policy
from rlhp.config import ENCODER, LINEAR, OBJECTS, like
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.envs import spaces
from rlhp.export import onnx_spaces, onnx_terms
from rlhp.nn import spots
from rlhp.reward.kinds import TRAINERS, trainer_named
from rlhp.run import checkpoints, plan
from rlhp.run import folder as folders
from rlhp.system import runtime
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically, write_json
from rlhp.teaching.stored import Fitter, Rewards

log = logging.getLogger(__name__)
OPSET, TASKS_FILE = 17, "tasks.json"
Tensors = Dict[str, Any]


def export(run_dir: Path, folder: Path, debug: bool = False) -> list[Path]:
    """Write what the run has of the two; return the files."""
    spec = plan.spec_of(run_dir, {})
    config, _ = folders.read_config(run_dir)
    has_policy = checkpoints.has_some(run_dir, checkpoints.POLICY)
    has_reward = checkpoints.has_some(run_dir, checkpoints.REWARD) or not config.trains_policy
    if not (has_policy or has_reward):
        raise UsageError(f"{run_dir} has learned neither a reward nor a policy yet.")
    has_policy = has_policy and _is_a_graph(config.algo, learner_named, (Policy,))
    has_reward = has_reward and _is_a_graph(
        config.reward_model, trainer_named, (*TRAINERS.values(),)
    )
    for flag in (x for x in ("terms", "base_reward") if has_reward and getattr(config, x)):
        has_reward, text = False, "The reward is left out, since ONNX cannot carry its --%s %s."
        log.warning(f"{text} Use Run.wrap or Run.reward.", flag, getattr(config, flag))
    if not (has_policy or has_reward):
        raise UsageError("Nothing is left to export. Use the run from Python, with rlhp.Run.")
    if not importlib.util.find_spec("tf2onnx"):
        raise UsageError(
            "ONNX export needs the current runtime, on Python 3.10 or later. It opens this run too."
        )
    rewards, files = (
        _reward_files(Fitter(run_dir, debug=debug).rewards()) if has_reward else ({}, {})
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    runtime.load_tensorflow(debug)
    builds = {name: functools.partial(_reward, run_dir, spec, x) for name, x in rewards.items()}
    builds.update({"policy.onnx": functools.partial(_policy, run_dir, spec)} if has_policy else {})
    models = {name: _converted(spec, build) for name, build in builds.items()}
    if any(x.name == "memory" for model in models.values() for x in model.graph.input):
        log.info("What was learned depends on the past, so it takes the input `memory` too.")
        for build in (_first_memory, _next_memory):
            models[f"{build.__name__[1:]}.onnx"] = _converted(spec, functools.partial(build, spec))
    for name, model in models.items():
        write_atomically(folder / name, model.SerializeToString())
    if files:
        write_json(folder / TASKS_FILE, files)
    return [folder / name for name in (*models, *[TASKS_FILE] * bool(files))]


def _reward_files(rewards: Rewards) -> tuple[dict[str, Bundle], dict[str, str]]:
    """Each file's checkpoint and, if the tasks differ, each task's file."""
    if not rewards.own:
        return {"reward.onnx": rewards.shared}, {}
    files = {
        task: f"reward_{number}.onnx" if task in rewards.own else "reward.onnx"
        for number, task in enumerate(sorted(rewards.labels))
    }
    return {name: rewards.of(task) for task, name in files.items()}, files


def _is_a_graph(name: str, find: Callable[[str], type], ours: tuple[type, ...]) -> bool:
    """A part of the user's own can be exported only if it builds on one of ours."""
    is_ours = issubclass(find(name), ours)
    if not is_ours:
        log.warning("%s is left out, since ONNX cannot carry the Python code of it.", name)
    return is_ours


def _converted(spec: EnvSpec, build: Callable[[], Tensors]) -> Any:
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
    return model


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    """The converter warns, on the root logger, of optimisations that it passes over."""
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)


def _frozen(model: Any, output: Any, inputs: Tensors, *feeds: Tensors) -> list[Any]:
    """The model's `output`, with its weights as constants, computed in the current graph from each feed."""
    tf = tf1compat.tf
    with contextlib.closing(model):
        definition = tf.graph_util.convert_variables_to_constants(
            model.session, model.graph.as_graph_def(), [output.op.name]
        )
    for node in definition.node:
        node.device = ""
    used = {node.name for node in definition.node}
    wanted = {name: tensor.name for name, tensor in inputs.items() if tensor.op.name in used}
    mappings = ({tensor: fed[name] for name, tensor in wanted.items()} for fed in feeds)
    return [tf.import_graph_def(definition, x, [output.name], "network")[0] for x in mappings]


def _with_memory(spec: EnvSpec, seen: Tensors, is_read: bool) -> Tensors:
    """A file asks for the memory only if its outputs depend on it."""
    if not spec.memory:
        return seen
    memory = onnx_spaces.memory(spec) if is_read else onnx_terms.first_memory(spec, seen)
    return {**seen, "memory": memory[:, None]}


def _first_memory(spec: EnvSpec) -> Tensors:
    seen = onnx_spaces.observations("observation", spec, envs.reader(spec), 1)
    return {"first_memory": onnx_terms.first_memory(spec, seen)}


def _next_memory(spec: EnvSpec) -> Tensors:
    memory, actions = onnx_spaces.memory(spec), onnx_spaces.encoded_actions(spaces.Actions.of(spec))
    result = onnx_spaces.observations("next_observation", spec, envs.reader(spec), 1)
    return {"next_memory": onnx_terms.next_memory(spec, memory, actions, result)}


def _reward(run_dir: Path, spec: EnvSpec, checkpoint: Bundle) -> Tensors:
    from rlhp.run import saved

    tf, reader = tf1compat.tf, envs.reader(spec)
    reward = saved.load_reward(run_dir, "cpu", checkpoint)
    before = onnx_spaces.observations("observation", spec, reader, spec.stack)
    actions = onnx_spaces.encoded_actions(spaces.Actions.of(spec))
    result = onnx_spaces.observations("next_observation", spec, reader, 1)
    after = {
        part: tf.concat([before[part][:, 1:], result[part]], 1) if spec.stack > 1 else result[part]
        for part in before
    }
    before = _with_memory(spec, before, bool(reward.recalled))
    build = {LINEAR: onnx_terms.linear, OBJECTS: _on_objects, ENCODER: _encoded}.get(
        like(reward.architecture.reward_model), _network
    )
    raw = build(reward.ensemble, spec, before, actions, after)
    going_on, ending = map(reward.scale.of_columns, raw)
    return {
        "reward": tf.reduce_mean(going_on, 1),
        "members": going_on,
        "ending": tf.reduce_mean(ending - going_on, 1),
    }


def _objects_in(objects: Any, images: Any) -> Any:
    """`[batch, frames, features]`, from `[batch, frames, ...]`."""
    tf, (frames, *shape) = tf1compat.tf, images.shape.as_list()[1:]
    feed = {"image": tf.reshape(images, [-1, *shape])}
    (features,) = _frozen(objects, objects.features, objects.inputs, feed)
    return tf.reshape(features, [-1, frames, int(objects.features.shape[1])])


def _on_objects(
    ensemble: Any, spec: EnvSpec, before: Tensors, actions: Any, after: Tensors
) -> list[Any]:
    """As `onnx_terms.linear`."""
    tf, objects = tf1compat.tf, ensemble.objects
    both = {part: tf.concat([before[part][:, -1:], after[part][:, -1:]], 1) for part in after}
    vectors = [both["vector"]] if spec.vector_size else []
    if objects.count:
        vectors.append(_objects_in(objects, both["image"])[:, :, : objects.count])
    nothing = tf.cast(both["image"][:, :, :0, 0, 0], tf.float32)
    was, now = ({"vector": x} for x in tf.split(tf.concat(vectors or [nothing], 2), 2, 1))
    if ensemble.has_events:
        now["spots"] = spots.spots_in(spots.frames_of(before["image"], after["image"], tf.concat))
    return onnx_terms.linear(ensemble, spec, was, actions, now)


def _encoded(
    ensemble: Any, spec: EnvSpec, before: Tensors, actions: Any, after: Tensors
) -> list[Any]:
    """As `onnx_terms.linear`."""
    from rlhp.nn import dinov2
    from rlhp.reward.encoded import encoder, features

    tf = tf1compat.tf
    images = encoder.cameras_of(tf.concat([x["image"][:, -1] for x in (before, after)], 0))
    with contextlib.closing(ensemble):
        tokens = dinov2.tokens(ensemble.encoder.published, images)
    tokens = tf.reshape(tokens, [-1, spec.image_shape[2] // 3, *tokens.shape[1:]])
    reducers = {name: getattr(tf, f"reduce_{name}") for name in ("mean", "sum", "max")}
    xp = types.SimpleNamespace(concatenate=tf.concat, reshape=tf.reshape, **reducers)
    described = (tf.split(x, 2) for x in features.described(tokens, ensemble.basis.arrays, xp))
    sides = []
    for frames, scenes, likenesses in zip((before, after), *described):
        vector = tf.concat([frames["vector"][:, -1], scenes], 1) if spec.vector_size else scenes
        sides.append({"vector": vector[:, None], "likenesses": likenesses})
    return onnx_terms.linear(ensemble, spec, sides[0], actions, sides[1])


def _network(
    ensemble: Any, spec: EnvSpec, before: Tensors, actions: Any, after: Tensors
) -> list[Any]:
    """As `onnx_terms.linear`."""
    tf = tf1compat.tf
    seen, results = ({k: x[:, None] for k, x in frames.items()} for frames in (before, after))
    count = tf.shape(next(iter(before.values())))[0]
    each = (
        ensemble.arrange(Transitions(seen, actions[:, None], results, tf.fill([count, 1], ends)))
        for ends in (False, True)
    )
    rows = [{name: x[:, 0] for name, x in arrays.items()} for arrays in each]
    return _frozen(ensemble, ensemble.raw_rewards, ensemble.inputs, *rows)


def _policy(run_dir: Path, spec: EnvSpec) -> Tensors:
    from rlhp.run import saved

    policy, _ = saved.load_policy(run_dir, "cpu")
    seen = onnx_spaces.observations("observation", spec, envs.reader(spec), spec.stack)
    seen = _with_memory(spec, seen, policy.recalls)
    if spec.masked:
        seen["mask"] = onnx_spaces.mask(spec)
    if OBJECTS in policy.inputs:
        seen[OBJECTS] = _objects_in(policy.objects, seen["image"])
    (head,) = _frozen(policy, policy.typical, policy.inputs, seen)
    return onnx_spaces.decoded_actions(spaces.Actions.of(spec), head)
