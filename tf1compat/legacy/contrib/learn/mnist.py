"""The tutorials' MNIST reader, for files that are already on disk."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from tf1compat.core.backend import tf

_UNSIGNED_BYTES = b"\0\0\x08"


class DataSet:
    """Images `[examples, rows, columns, 1]` of bytes with their labels, served in batches."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = tf.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        dtype = tf.as_dtype(dtype).base_dtype
        if dtype not in (tf.uint8, tf.float32):
            raise TypeError(f"Images are uint8 or float32, not {dtype.name}.")
        if fake_data:
            images = np.full((10000, 28, 28, 1), 255, np.uint8)
            labels = np.zeros(len(images), np.uint8)
            labels = dense_to_one_hot(labels, 10) if one_hot else labels
        if len(images) != len(labels):
            raise ValueError(f"There are {len(images)} images but {len(labels)} labels.")
        if reshape:
            images = images.reshape(len(images), int(np.prod(images.shape[1:])))
        if dtype == tf.float32:
            images = images.astype(np.float32) * np.float32(1 / 255)
        # Programs assign to these three to cut or change a set, so they keep their old names.
        self._images, self._labels, self._num_examples = images, labels, len(images)
        self.epochs_completed = 0
        self._unserved: Any = None
        self._random = np.random.RandomState(seed)

    @property
    def images(self) -> Any:
        return self._images

    @property
    def labels(self) -> Any:
        return self._labels

    @property
    def num_examples(self) -> int:
        return self._num_examples

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Any, Any]:
        """Return images and labels. A batch that passes the end of an epoch goes on in the next."""
        if not self.num_examples:
            raise ValueError("This set has no examples.")
        order = self._random.permutation if shuffle else np.arange
        if self._unserved is None:
            self._unserved = order(self.num_examples)
        while len(self._unserved) < batch_size:
            self._unserved = np.concatenate([self._unserved, order(self.num_examples)])
            self.epochs_completed += 1
        chosen, self._unserved = np.split(self._unserved, [batch_size])
        return self._images[chosen], self._labels[chosen]


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = None,
) -> Datasets:
    """Read the four MNIST files in `train_dir`, gzipped or not. Nothing is downloaded."""

    def data_set(images: Any, labels: Any) -> DataSet:
        return DataSet(images, labels, fake_data, one_hot, dtype, reshape, seed)

    def read(part: str) -> tuple[Any, Any]:
        images = _find(train_dir, f"{part}-images-idx3-ubyte")
        labels = _find(train_dir, f"{part}-labels-idx1-ubyte")
        with images.open("rb") as image_file, labels.open("rb") as label_file:
            return extract_images(image_file), extract_labels(label_file, one_hot)

    if fake_data:
        return Datasets(*(data_set(None, None) for _ in Datasets._fields))
    images, labels = read("train")
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be from 0 to {len(images)}, not {validation_size}.")
    return Datasets(
        train=data_set(images[validation_size:], labels[validation_size:]),
        validation=data_set(images[:validation_size], labels[:validation_size]),
        test=data_set(*read("t10k")),
    )


def extract_images(f: IO[bytes]) -> Any:
    return _read_idx(f, dimensions=3)[..., None]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> Any:
    labels = _read_idx(f, dimensions=1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def dense_to_one_hot(labels_dense: Any, num_classes: int) -> Any:
    return np.eye(num_classes)[np.ravel(labels_dense)]


def _find(folder: str, name: str) -> Path:
    for path in (Path(folder, f"{name}.gz"), Path(folder, name)):
        if path.is_file():
            return path
    raise FileNotFoundError(
        f"{Path(folder, name)}.gz is missing, and tf1compat downloads nothing. Put MNIST's four "
        "files in that folder."
    )


def _read_idx(file: IO[bytes], dimensions: int) -> Any:
    content = file.read()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    start = 4 + 4 * dimensions
    if content[:4] == _UNSIGNED_BYTES + bytes([dimensions]) and len(content) >= start:
        shape = np.frombuffer(content[4:start], ">u4")
        if len(content) - start == shape.prod():
            return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()
    raise ValueError(f"{getattr(file, 'name', 'This')} is not a whole file in MNIST's format.")
