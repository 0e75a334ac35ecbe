"""The networks that read images, as rows of a table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Callable

from rlhp.nn import layers
from rlhp.nn.model import Model
from rlhp.system.deferred import tf


@dataclass(frozen=True)
class Torso:
    """`convolutions` are (filters, size, stride), and `units` is the dense layer that follows them.

    With a `background`, the median frame of early play is taken from each frame, so that what moves
    stands out. A torso with a `side` averages larger frames down towards it. A predictor's torso
    reads the newest `frames` of a stack, or all, and its ReLUs have a `leak`. A policy's may have the
    frames' `objects` beside it.
    """

    convolutions: tuple[tuple[int, int, int], ...]
    units: int
    scale: float = 1 / 255
    background: bool = False
    side: int | None = None
    frames: int | None = None
    leak: float = 0.01
    objects: bool = False


POLICY_TORSOS = {
    "nature": Torso(((32, 8, 4), (64, 4, 2), (64, 3, 1)), 512),  # Mnih et al. 2015
    "small": Torso(((32, 6, 3), (32, 3, 2)), 128, 1 / 8, background=True, side=42),
    "deep": Torso(((16, 6, 3), (32, 3, 2), (64, 3, 1)), 128, 1 / 8, background=True, side=42),
}
POLICY_TORSOS["mixed"] = replace(POLICY_TORSOS["deep"], objects=True)
REWARD_TORSOS = {
    "paper": Torso(((16, 7, 3), (16, 5, 2), (16, 3, 1), (16, 3, 1)), 64),  # appendix A.2
    # Only stored rewards of formats 2 and 3 have these.
    "small": Torso(((8, 4, 2), (16, 4, 2)), 64, 1 / 32, True, side=42, frames=2, leak=0.05),
    "patches": Torso((), 64, background=True, side=42, frames=3),  # see `patches`
}


def prepare(model: Model, torso: Torso, images: Any, centre: bool = False) -> Any:
    """Bytes `[batch, frames, height, width, channels]` as floats, with the frames in the channels."""
    frames, height, width, channels = images.shape.as_list()[1:]
    if torso.background and model.spec.is_game and frames == channels == 3:
        x = _one_colour_of_each(model, images)
        return _shrunk(tf.reshape(x, [-1, height, width, 3]), torso)
    x = tf.cast(images, tf.float32)
    if centre:
        x -= tf.reduce_mean(x, [2, 3], keepdims=True)
    if torso.background:
        # Broadcasting whole frames is several times faster on a CPU than broadcasting pixels.
        x = tf.reshape(x, [-1, height * width * channels]) - tf.reshape(_background(model), [-1])
    if channels == 1:
        x = tf.transpose(tf.reshape(x, [-1, frames, height * width]), [0, 2, 1])
    else:
        x = tf.transpose(tf.reshape(x, [-1, frames, height * width, channels]), [0, 2, 1, 3])
    return _shrunk(tf.reshape(x, [-1, height, width, frames * channels]), torso)


def _background(model: Model) -> Any:
    model.variable("background_is_set", [], 0.0, trainable=False)
    return model.variable("background", [*model.spec.image_shape], 0.0, trainable=False)


def _one_colour_of_each(model: Model, images: Any) -> Any:
    """`[batch, pixels, 3]`, less the background: the middle frame's red, the newest one's green, and the
    oldest one's blue. That shows colour and motion for a fifth of the work of nine channels. It takes
    a console's palette, in which few colours are pure, since such a thing is missing from two frames."""
    pixels = int(images.shape[2]) * int(images.shape[3])
    # TensorFlow 1.15 cannot slice bytes on a card.
    x = tf.cast(images, tf.float32) if model.device.kind == "gpu" else images
    x = tf.reshape(x, [-1, 3, pixels, 3])
    x = tf.concat([x[:, frame, :, colour] for colour, frame in enumerate((1, 2, 0))], 1)
    background = tf.transpose(tf.reshape(_background(model), [pixels, 3]))
    x = tf.cast(x, tf.float32) - tf.reshape(background, [-1])
    return tf.transpose(tf.reshape(x, [-1, 3, pixels]), [0, 2, 1])


def _shrunk(x: Any, torso: Torso) -> Any:
    height = int(x.shape[1])
    shrink = height // (torso.side or height)
    return tf.nn.avg_pool2d(x, shrink, shrink, "VALID") if shrink > 1 else x


def convolve(
    model: Model, torso: Torso, scope: str, x: Any, finish: Callable[[str, Any], Any]
) -> list[Any]:
    """Each layer's output, after `finish(name, output)` has applied its activation."""
    outputs = []
    for number, (filters, size, stride) in enumerate(torso.convolutions, 1):
        name, scale = f"{scope}c{number}", torso.scale if number == 1 else 1
        size = min(size, int(x.shape[1]))  # small frames leave the last layers little to read
        x = finish(name, layers.convolution(model, name, x, filters, size, stride, scale))
        outputs.append(x)
    return outputs
