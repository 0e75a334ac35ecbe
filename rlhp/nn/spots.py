"""Read a step as its *spots*: the few places in the image that have just changed most."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.nn.model import Model
from rlhp.nn.remembering import Remembering
from rlhp.system.deferred import tf

# A stored reward's meaning rests on these. Lengths are in the cells of a grid over the frame.
GRID, SPOTS, FRAMES = 42, 8, 3
PEAK_BLUR, COLOUR_BLUR, MOTION_BLUR = 1.0, 2.0, 2.8
LEAST_CHANGE = 0.64  # grey levels, averaged around a spot


def _frames_read(spec: EnvSpec) -> int:
    return min(FRAMES, spec.stack + 1)


def frames_of(before: Any, after: Any, join: Any = np.concatenate) -> Any:
    """Those that are read, from the stacks on each side of some steps, all `[steps, frames, ...]`."""
    return join([before[:, 1 - FRAMES :], after[:, -1:]], 1)


def motions(spec: EnvSpec) -> int:
    """How many of a spot's numbers, which come first, say nothing of colours."""
    return 3 * (_frames_read(spec) - 1)


def spots_in(images: Any) -> Any:
    """`[steps, SPOTS * numbers]`, from `[steps, frames, side, side, channels]` bytes.

    For the change from each frame to the next, a spot has how much of that is around it, and how far it
    leans down and to the right. Then it has how the colour around it changed, that colour, its strength,
    its row and its column. Where a step has fewer spots, the rest have the strength 0."""
    frames, side, _, channels = images.shape.as_list()[1:]
    grid = min(GRID, side)
    # How far each row of pixels is from each row of the grid; columns are alike.
    distances = (np.arange(side)[:, None] + 0.5) * grid / side - (np.arange(grid) + 0.5)
    each = tf.unstack(
        tf.cast(tf.reshape(images, [-1, frames, side, side * channels]), tf.float32), axis=1
    )
    into_columns = _window(distances.T, PEAK_BLUR).T.repeat(channels, 0) / channels
    changes = [
        tf.reshape(
            tf.reshape(tf.abs(new - old), [-1, side * channels]) @ into_columns, [-1, side, grid]
        )
        for old, new in zip(each, each[1:])
    ]
    newest = tf.reshape(tf.transpose(changes[-1], [0, 2, 1]), [-1, side])
    newest @= _window(distances.T, PEAK_BLUR).T
    strengths, columns, rows = _peaks(tf.reshape(newest, [-1, grid, grid]))

    down, downwards = _windows(distances.T, MOTION_BLUR, rows)
    across, rightwards = _windows(np.arange(grid) - np.arange(grid)[:, None], MOTION_BLUR, columns)
    windows, numbers = tf.concat([down, downwards], 1), []
    for level, lean in (tf.split(windows @ x, 2, 1) for x in changes):
        sums = level * across, lean * across, level * rightwards
        numbers += [tf.reshape(x, [-1, grid]) @ np.ones((grid, 1), np.float32) for x in sums]

    blur = _window(distances.T, COLOUR_BLUR)
    down, across = tf.gather(blur, rows), tf.gather(blur.repeat(channels, 1), columns)
    summing = np.tile(np.eye(channels, dtype=np.float32), (side, 1))
    colours = [tf.reshape(down @ x * across, [-1, side * channels]) @ summing for x in each]
    numbers += [new - old for old, new in zip(colours, colours[1:])] + [colours[-1] / 2]
    place = [(tf.cast(x, tf.float32) + 0.5) * (2 / grid) - 1 for x in (rows, columns)]
    numbers += [tf.reshape(x, [-1, 1]) for x in (0.4 * strengths, *place)]
    spots = tf.concat(numbers, 1)
    return tf.reshape(spots, [-1, SPOTS * int(spots.shape[1])])


def _window(distances: np.ndarray, blur: float) -> np.ndarray:
    """Each row adds up to 1. It ends in zeros, since a processor is slow over tiny numbers."""
    bell = np.exp(-0.5 * np.square(distances / blur))
    bell *= bell > 1e-3
    return (bell / bell.sum(axis=1, keepdims=True)).astype(np.float32)


def _windows(distances: np.ndarray, blur: float, at: Any) -> list[Any]:
    """Around those places: for a mean, and for a first moment."""
    window = _window(distances, blur)
    return [tf.gather(x.astype(np.float32), at) for x in (window, window * distances / blur)]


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
    STEPS_AT_ONCE, PADDING = 32, 4  # and the multiple that they are padded to: see `rounded`

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, "cpu", 0)

    def _build(self) -> None:
        self._images = tf.placeholder(
            tf.uint8, [None, _frames_read(self.spec), *self.spec.image_shape]
        )
        self._spots = spots_in(self._images)
        self._remembered = Remembering(self._run, 4, int(self._spots.shape[1]))

    def _runs_inline(self) -> bool:
        return True

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """From the stacks of images, `[runs, steps, stack, ...]`, on each side of some steps."""
        return np.concatenate([self._remembered(frames_of(*run)) for run in zip(before, after)])

    def _run(self, images: np.ndarray) -> np.ndarray:
        padded = np.resize(images, (len(images) + -len(images) % self.PADDING, *images.shape[1:]))
        found = self.run_in_pieces(self._spots, self._images, padded, self.STEPS_AT_ONCE)
        return found[: len(images)]
