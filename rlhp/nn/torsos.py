"""The networks that read images, as rows of a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

from rlhp.nn import layers
from rlhp.nn.model import Model
from rlhp.system.deferred import tf


@dataclass(frozen=True)
class Torso:
    """`convolutions` are (filters, size, stride), and `units` is the dense layer that follows them.

    With a `background`, the median frame of early play is taken from each frame, so that what moves
    stands out. A torso with a `side` averages larger frames down towards it. A predictor's torso
    reads the newest `frames` of a stack, or all, and its ReLUs have a `leak`.
    """

    convolutions: tuple[tuple[int, int, int], ...]
    units: int
    scale: float = 1 / 255
    background: bool = False
    side: int | None = None
    frames: int | None = None
    leak: float = 0.01


POLICY_TORSOS = {
    "nature": Torso(((32, 8, 4), (64, 4, 2), (64, 3, 1)), 512),  # Mnih et al. 2015
    "small": Torso(((32, 6, 3), (32, 3, 2)), 128, 1 / 8, background=True, side=42),
    "deep": Torso(((16, 6, 3), (32, 3, 2), (64, 3, 1)), 128, 1 / 8, background=True, side=42),
}
REWARD_TORSOS = {
    "paper": Torso(((16, 7, 3), (16, 5, 2), (16, 3, 1), (16, 3, 1)), 64),  # appendix A.2
    "small": Torso(((8, 4, 2), (16, 4, 2)), 64, 1 / 32, True, side=42, frames=2, leak=0.05),
    "patches": Torso((), 64, background=True, side=42, frames=3),  # see `patches`
}


def prepare(model: Model, torso: Torso, images: Any, centre: bool = False) -> Any:
    """Bytes `[batch, frames, height, width, channels]` as floats, with the frames in the channels."""
    frames, height, width, channels = images.shape.as_list()[1:]
    x = tf.cast(images, tf.float32)
    if centre:
        x -= tf.reduce_mean(x, [2, 3], keepdims=True)
    if torso.background:
        model.variable("background_is_set", [], 0.0, trainable=False)
        background = model.variable("background", [height, width, channels], 0.0, trainable=False)
        # Broadcasting whole frames is several times faster on a CPU than broadcasting pixels.
        x = tf.reshape(x, [-1, height * width * channels]) - tf.reshape(background, [-1])
    if channels == 1:
        x = tf.transpose(tf.reshape(x, [-1, frames, height * width]), [0, 2, 1])
    else:
        x = tf.transpose(tf.reshape(x, [-1, frames, height * width, channels]), [0, 2, 1, 3])
    x = tf.reshape(x, [-1, height, width, frames * channels])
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
