"""Keep the labelled clips' images on the device, so that each is sent there once, not per batch."""

from __future__ import annotations

import collections
import math
from typing import Any

import numpy as np

from rlhp.nn.model import Model
from rlhp.system.deferred import tf

MAX_BYTES = 1500 * 2**20  # 17,000 clips of the Atari preset fit


class DeviceCache:
    """Made inside the model's graph, for clips whose images are `shape`, `[steps, ...]`.

    The least recently used clip makes room for a new one.
    """

    def __init__(self, model: Model, shape: list[int], wanted: int, needed: int) -> None:
        self._model, self._shape, self._size = model, shape, int(np.prod(shape))
        self._capacity = max(needed, min(wanted, MAX_BYTES // self._size))
        self._slots: collections.OrderedDict[int, int] = collections.OrderedDict()
        # Four pixels to a float32, which every TensorFlow can scatter and gather on a GPU.
        self._words = math.ceil(self._size / 4)
        self._rows = tf.Variable(
            lambda: tf.zeros([self._capacity, self._words]),
            trainable=False,
            collections=[tf.GraphKeys.LOCAL_VARIABLES],
            use_resource=True,
        )
        self._slot = tf.placeholder(tf.int32, [1])
        self._row = tf.placeholder(tf.float32, [1, self._words])
        self._store = tf.raw_ops.ResourceScatterUpdate(
            resource=self._rows.handle, indices=self._slot, updates=self._row
        )

    def images(self, slots: Any) -> Any:
        """The `[clips * steps, ...]` images in these slots."""
        # Signed, since TensorFlow 1.15 cannot slice unsigned bytes on a card.
        pixels = tf.bitcast(self._rows.sparse_read(slots), tf.int8)
        pixels = tf.reshape(pixels, [-1, 4 * self._words])
        pixels = pixels if self._size % 4 == 0 else pixels[:, : self._size]
        return tf.reshape(tf.bitcast(pixels, tf.uint8), [-1, *self._shape[1:]])

    def slot(self, clip_id: int, images: np.ndarray) -> int:
        if clip_id not in self._slots:
            is_full = len(self._slots) == self._capacity
            slot = self._slots.popitem(last=False)[1] if is_full else len(self._slots)
            row = np.resize(images, (1, 4 * self._words)).view(np.float32)
            self._model.session.run(self._store, {self._slot: [slot], self._row: row})
            self._slots[clip_id] = slot
        self._slots.move_to_end(clip_id)
        return self._slots[clip_id]
