"""The inputs and outputs of the exported files, in the environment's own form.

Vectors, actions and masks go through the formulas of `envs.spaces`. Only the shrinking of images,
which numpy leaves to Pillow, is spelled out here.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.envs import spaces
from rlhp.envs.atari.screens import ScreenReader
from rlhp.export.onnx_terms import operations
from rlhp.media import levels
from rlhp.system.deferred import tf

LUMA = np.array([19595, 38470, 7471], float)  # Pillow's, in 65536ths


def _name(prefix: str, part: spaces.Part) -> str:
    return ".".join([prefix, *(re.sub("[^A-Za-z0-9]", "_", str(key)) for key in part["path"])])


def _input(name: str, dtype: Any, shape: list[Any]) -> Any:
    tensor = tf.placeholder(dtype, [None, *shape], name)
    tf.add_to_collection("inputs", tensor.op)
    return tensor


def _whole(x: Any) -> Any:
    """Round down what is not negative."""
    return tf.cast(tf.cast(x, tf.int32), tf.float64)


def _along_rows(x: Any, weights: np.ndarray) -> Any:
    """Multiply the last axis of `[n, a, b]`, and swap the two."""
    rows = tf.matmul(tf.reshape(x, [-1, len(weights)]), weights)
    return tf.transpose(tf.reshape(rows, [-1, int(x.shape[1]), weights.shape[1]]), [0, 2, 1])


def _as_rows(x: Any, part: spaces.Part) -> Any:
    return tf.cast(tf.reshape(x, [-1, int(np.prod(part["shape"]))]), tf.float32)


def observations(prefix: str, spec: EnvSpec, reader: Any, stack: int) -> dict[str, Any]:
    """Inputs of `[batch, stack, ...]`, without that axis if it is 1; as `[batch, stack, ...]` frames."""
    leading = [stack] * (stack > 1)
    if isinstance(reader, ScreenReader):
        parts = {"image": _screens(_input(prefix, tf.uint8, [*leading, *reader.raw_shape]), reader)}
    else:
        images, vectors = [], []
        for leaf in reader.leaves:
            is_bytes = leaf.is_image and leaf.part["dtype"] == "uint8"
            dtype = tf.uint8 if is_bytes else tf.float32 if leaf.is_box else tf.int64
            x = _input(_name(prefix, leaf.part), dtype, [*leading, *leaf.open_shape])
            if leaf.is_image:
                images.append(_image(tf.cast(x, tf.float32), leaf, spec.image_shape[0]))
            else:
                vectors.append(leaf.features(_as_rows(x, leaf.part), operations()))
        kinds = {"image": images, "vector": vectors}
        parts = {name: tf.concat(some, -1) for name, some in kinds.items() if some}
    frames = {part: tf.reshape(x, [-1, stack, *spec.shapes[part]]) for part, x in parts.items()}
    return {part: tf.cast(x, tf.uint8) if part == "image" else x for part, x in frames.items()}


def memory(spec: EnvSpec) -> Any:
    return _input("memory", tf.float32, [*spec.shapes["memory"]])


def mask(spec: EnvSpec) -> Any:
    """An input with a value for each of the environment's options, as the part of a stack of frames."""
    actions = spaces.Actions.of(spec)
    given = tf.cast(_input("action_mask", tf.bool, [sum(actions.sizes)]), tf.float32)
    return tf.tile(actions.options(given, operations())[:, None], [1, spec.stack, 1]) > 0


def _image(x: Any, leaf: spaces.Leaf, side: int) -> Any:
    """Pillow's whole-number arithmetic, to the bit: a level more or less would change the outputs."""
    if not leaf.is_as_bytes:
        black, gain = levels.scaling(leaf.black, leaf.white)
        x = (x - black) * gain
    x = _whole(tf.clip_by_value(x, 0, 255))
    has_channels_last = not leaf.channels_first and len(leaf.shape) > 2
    height, width = (tf.shape(x)[axis - has_channels_last] for axis in (-2, -1))
    if has_channels_last:
        x = tf.transpose(tf.reshape(x, [-1, height, width, leaf.shape[-1]]), [0, 3, 1, 2])
    for size, other in ((width, height), (height, side)):
        rows = tf.matmul(tf.reshape(x, [-1, size]), _box_weights(size, side))
        x = _whole(tf.transpose(tf.reshape(rows, [-1, other, side]), [0, 2, 1]) + 0.5)
    return tf.cast(
        tf.transpose(tf.reshape(x, [-1, leaf.size, side, side]), [0, 2, 3, 1]), tf.float32
    )


def _box_weights(size: Any, side: int) -> Any:
    """`[size, side]`: what Pillow's box filter does along one axis, in its 22 binary places."""
    scale = tf.cast(size, tf.float64) / side
    pixels, reach = tf.cast(tf.range(size), tf.float64)[:, None], tf.maximum(scale, 1)
    centres = (np.arange(side) + 0.5) * scale
    offsets = (pixels - centres + 0.5) * (1 / reach)
    is_near = (pixels >= _whole(centres - reach / 2 + 0.5)) & (
        pixels < _whole(centres + reach / 2 + 0.5)
    )
    inside = tf.cast(is_near & (offsets > -0.5) & (offsets <= 0.5), tf.float64)
    return _whole(inside / tf.reduce_sum(inside, 0) * 2**22 + 0.5) / 2**22


def _screens(x: Any, reader: ScreenReader) -> Any:
    height, width, _ = reader.raw_shape
    colours = tf.reshape(tf.cast(x, tf.float64), [-1, 3])
    if not reader.has_colours:
        colours = _whole(tf.matmul(colours, LUMA[:, None] / 2**16) + 0.5)
    channels = int(colours.shape[1])
    sums = tf.transpose(tf.reshape(colours, [-1, height * width, channels]), [0, 2, 1])
    sums = tf.reshape(sums, [-1, height, width])
    for size in (width, height):
        sums = _along_rows(sums, reader.overlaps(size).T)
    means = _whole((sums + height * width / 2 + 0.25) / (height * width)) * reader.shown
    means = tf.reshape(tf.cast(means, tf.float32), [-1, channels, reader.shown.size])
    return tf.transpose(means, [0, 2, 1])


def encoded_actions(actions: spaces.Actions) -> Any:
    values = []
    for part in actions.parts:
        dtype = tf.float32 if part["kind"] == "Box" else tf.int64
        values.append(_as_rows(_input(_name("action", part), dtype, part["shape"]), part))
    if not values:
        return tf.zeros([1, 0])
    rows = tf.cast(actions.joined(values, operations()), actions.spec.dtype)
    return tf.reshape(rows, [-1, *actions.spec.shape])


def decoded_actions(actions: spaces.Actions, head: Any) -> dict[str, Any]:
    """From the logits of each choice and then the numbers: the likeliest action, part by part."""
    edges, ops = np.cumsum([0, *actions.spec.choices]).tolist(), operations()
    logits = [head[:, start:end] for start, end in zip(edges, edges[1:])]
    picks = [tf.cast(tf.argmax(options, 1)[:, None], tf.float32) for options in logits]
    outputs = {}
    for part, x in zip(
        actions.parts, actions.parted(ops.join([*picks, head[:, edges[-1] :]]), ops)
    ):
        x = x if np.dtype(part["dtype"]).kind == "f" else tf.round(x)
        x = x if part["kind"] == "Box" else tf.cast(x, tf.int64)
        outputs[_name("action", part)] = tf.reshape(x, [-1, *part["shape"]])
    if logits:
        outputs["probabilities"] = tf.concat([tf.nn.softmax(options) for options in logits], 1)
    return outputs
