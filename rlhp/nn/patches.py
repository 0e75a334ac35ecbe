"""The torso of format 3's stored rewards for games, which reads only the patches that have just changed.

One small network judges each patch, told its row and column, and a step's reward is the sum.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rlhp.core.parts import Part
from rlhp.nn import layers
from rlhp.nn.model import Model
from rlhp.system.deferred import tf

ROUNDING = 512  # of the number of patches, since oneDNN keeps a plan for every shape that it meets


class Patches(NamedTuple):
    """`pixels` is `[patches, side * side * frames * channels]`. Each patch has its `cell` in the `grid`
    of rows and columns, and its `step` of `steps`. Those of one step more are only padding."""

    pixels: Any
    cell: Any
    step: Any
    steps: Any
    grid: tuple[int, int]
    frames: int


class PatchTorso(Part):
    CELL, PATCH = 2, 6  # pixels a side; a patch has a cell in its middle
    LEAST_CHANGE = 4.5  # grey levels, summed over a cell
    LOOK_GAIN, CHANGE_GAIN, WORTH_GAIN = 1 / 64, 1 / 32, 0.1
    UNITS, LEAK = 32, 0.05

    @classmethod
    def changed(cls, images: Any, prepared: Any) -> Patches:
        """`images` are `[steps, frames, height, width, channels]` bytes, and `prepared` is what
        `torsos.prepare` made of them."""
        frames, height, width, channels = images.shape.as_list()[1:]
        shrink, depth = height // int(prepared.shape[1]), frames * channels
        size, steps = cls.CELL * shrink, tf.shape(images)[0]
        rows, columns, count = height // size, width // size, (height // size) * (width // size)
        floats = tf.cast(
            images, tf.float32
        )  # first, since TensorFlow 1.15 cannot slice bytes on a card
        last, new = (floats[:, at, : rows * size, : columns * size] for at in (-2, -1))
        into_cells = np.tile(
            np.eye(columns, dtype=np.float32).repeat(size * channels, 0), (size, 1)
        )
        changes = tf.reshape(tf.abs(new - last), [-1, len(into_cells)]) @ into_cells
        found = tf.cast(
            tf.where(tf.reshape(changes, [-1]) > cls.LEAST_CHANGE * shrink**2)[:, 0], tf.int32
        )
        padding = [[0, ROUNDING - tf.shape(found)[0] % ROUNDING]]
        step, found = tf.pad(found // count - steps, padding) + steps, tf.pad(found, padding)
        lines = tf.reshape(
            prepared[:, : rows * cls.CELL, : columns * cls.CELL], [-1, cls.CELL * depth]
        )
        which = (
            tf.gather(cls._lines(rows, columns), found % count)
            + (found // count * count * cls.CELL)[:, None]
        )
        pixels = tf.reshape(tf.gather(lines, which), [-1, cls.PATCH * cls.PATCH * depth])
        return Patches(pixels, found % count, step, steps, (rows, columns), frames)

    @classmethod
    def _lines(cls, rows: int, columns: int) -> np.ndarray:
        """For each cell, the pieces of an image that make its patch, each a cell wide and a pixel high.
        Those at the image's edge repeat."""
        pieces = np.arange(rows * cls.CELL * columns, dtype=np.int32).reshape(-1, columns)
        margin, across = (cls.PATCH - cls.CELL) // 2, cls.PATCH // cls.CELL
        padded = np.pad(pieces, [[margin] * 2, [margin // cls.CELL] * 2], "edge")
        each = [
            padded[y :: cls.CELL, x:][:rows, :columns]
            for y in range(cls.PATCH)
            for x in range(across)
        ]
        return np.reshape(each, (len(each), -1)).T

    @classmethod
    def _reading(cls, patches: Patches) -> np.ndarray:
        """From a patch's pixels, to how each frame differs from the one before, and how the newest looks."""
        frames = cls.CHANGE_GAIN * (np.eye(patches.frames, k=-1) - np.eye(patches.frames))
        frames[-1, -1] = cls.LOOK_GAIN
        channels = int(patches.pixels.shape[1]) // (cls.PATCH * cls.PATCH * patches.frames)
        return np.kron(np.eye(cls.PATCH * cls.PATCH), np.kron(frames, np.eye(channels))).astype(
            np.float32
        )

    @classmethod
    def worth(cls, model: Model, scope: str, patches: Patches) -> Any:
        """`[steps]`."""
        (rows, columns), reading = patches.grid, cls._reading(patches)
        kernel = model.variable(
            f"{scope}p1/kernel", [len(reading), cls.UNITS], layers.orthogonal(1.0)
        )
        places = model.variable(f"{scope}p1/bias", [cls.UNITS], 0.0)
        for name, shape in (("rows", [rows, 1, cls.UNITS]), ("columns", [1, columns, cls.UNITS])):
            places = places + model.variable(f"{scope}{name}/kernel", shape, 0.0)
        x = patches.pixels @ tf.matmul(reading, kernel)
        x = tf.nn.leaky_relu(
            x + tf.gather(tf.reshape(places, [-1, cls.UNITS]), patches.cell), cls.LEAK
        )
        x = tf.nn.leaky_relu(layers.dense(model, f"{scope}p2", x, cls.UNITS), cls.LEAK)
        each = x @ model.variable(f"{scope}p3/kernel", [cls.UNITS, 1], layers.orthogonal(0.1))
        return (
            cls.WORTH_GAIN
            * tf.unsorted_segment_sum(each[:, 0], patches.step, patches.steps + 1)[:-1]
        )
