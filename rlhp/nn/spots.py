"""Read a step as its *spots*: the few places in the image that have just changed most."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.nn.model import Model
from rlhp.system.deferred import tf

# A stored reward's meaning rests on these. Lengths are in the cells of a grid over the frame.
GRID, SPOTS, FRAMES = 42, 8, 3
PEAK_BLUR, COLOUR_BLUR = 1.0, 2.0
LEAST_CHANGE = 4.0  # grey levels, summed around a spot


def _bell(distances: np.ndarray, blur: float) -> np.ndarray:
    """It ends in zeros, since a processor is slow over tiny numbers."""
    bell = np.exp(-0.5 * np.square(distances / blur))
    return (bell * (bell > 1e-3)).astype(np.float32)


def frames_read(spec: EnvSpec) -> int:
    return min(FRAMES, spec.stack + 1)


def spots_in(images: Any) -> Any:
    """`[steps, SPOTS * numbers]`, from `[steps, frames, side, side, channels]` bytes. A spot has the
    colour around it, how that changed from each frame to the next, its strength, its row and its
    column. Where a step has fewer spots, the rest have the strength 0."""
    frames, side, _, channels = images.shape.as_list()[1:]
    grid = min(GRID, side)
    # How far each row of pixels is from each row of the grid; columns are alike.
    distances = (np.arange(side)[:, None] + 0.5) * grid / side - (np.arange(grid) + 0.5)
    each = tf.unstack(
        tf.reshape(tf.cast(images, tf.float32), [-1, frames, side, side * channels]), axis=1
    )
    blur = _bell(distances, PEAK_BLUR) * (grid / side)
    changes = tf.reshape(tf.abs(each[-1] - each[-2]), [-1, side * channels])
    changes = tf.reshape(changes @ (blur.repeat(channels, 0) / channels), [-1, side, grid])
    changes = tf.reshape(tf.transpose(changes, [0, 2, 1]), [-1, side]) @ blur
    strengths, columns, rows = _peaks(tf.reshape(changes, [-1, grid, grid]))

    blur = _bell(distances.T, COLOUR_BLUR)
    blur /= blur.sum(axis=1, keepdims=True)
    down, across = tf.gather(blur, rows), tf.gather(blur.repeat(channels, 1), columns)
    summing = np.tile(np.eye(channels, dtype=np.float32), (side, 1))
    colours = [tf.reshape(down @ x * across, [-1, side * channels]) @ summing for x in each]
    numbers = [new - old for old, new in zip(colours, colours[1:])] + [colours[-1] / 2]
    place = [(tf.cast(x, tf.float32) + 0.5) * (2 / grid) - 1 for x in (rows, columns)]
    numbers += [tf.reshape(x, [-1, 1]) for x in (strengths / 16, *place)]
    return tf.reshape(tf.concat(numbers, 1), [-1, SPOTS * (frames * channels + 3)])


def _peaks(maps: Any) -> tuple[Any, Any, Any]:
    """The heights and the two indices of the highest, each `[maps, SPOTS]`."""
    grid = int(maps.shape[1])
    # The slope leaves one peak of a line that is evenly high.
    slope = 1 + np.arange(grid * grid, dtype=np.float32) * np.float32(1e-4 / grid)
    heights = tf.reshape(maps, [-1, grid * grid]) * slope
    # With a margin after each row, the neighbours of all are slices of one line.
    line = tf.reshape(tf.pad(tf.reshape(heights, [-1, grid, grid]), [[0, 0], [1, 1], [1, 1]]), [-1])
    for step in (1, grid + 2):
        line = tf.pad(line, [[step, step]])
        line = tf.maximum(tf.maximum(line[: -2 * step], line[2 * step :]), line[step:-step])
    highest = tf.reshape(
        tf.reshape(line, [-1, grid + 2, grid + 2])[:, 1:-1, 1:-1], [-1, grid * grid]
    )
    is_peak = tf.cast(heights >= tf.maximum(highest, LEAST_CHANGE), tf.float32)
    heights, cells = tf.nn.top_k(heights * is_peak, SPOTS)
    return heights, cells // grid, cells - cells // grid * grid


class Spots(Model):
    STEPS_AT_ONCE = 32

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, "cpu", 0)

    def _build(self) -> None:
        self._images = tf.placeholder(
            tf.uint8, [None, frames_read(self.spec), *self.spec.image_shape]
        )
        self._spots = spots_in(self._images)

    def _runs_inline(self) -> bool:
        return True

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """From the stacks of images, `[runs, steps, stack, ...]`, on each side of some steps."""
        images = np.concatenate([before[:, :, 1 - frames_read(self.spec) :], after[:, :, -1:]], 2)
        images = images.reshape(-1, *images.shape[2:])
        batches = np.split(images, range(self.STEPS_AT_ONCE, len(images), self.STEPS_AT_ONCE))
        return np.vstack([self.run_often([self._spots], {self._images: x})[0] for x in batches])
