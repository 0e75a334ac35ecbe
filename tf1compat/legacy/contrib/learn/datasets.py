"""The readers of `tf.contrib.learn.datasets`, for files that are already on disk."""

from __future__ import annotations

import csv
import os
from typing import Any, NamedTuple

import numpy as np

from tf1compat.core.backend import tf
from tf1compat.legacy.contrib.learn.mnist import read_data_sets


class Dataset(NamedTuple):
    data: Any
    target: Any


def load_csv_with_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """The first line holds counts, not names, and is passed over."""
    return _split(_rows(filename)[1:], target_dtype, features_dtype, target_column)


def load_csv_without_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _split(_rows(filename), target_dtype, features_dtype, target_column)


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    path = os.path.join(work_directory, filename)
    if not tf.gfile.Exists(path):
        raise FileNotFoundError(
            f"{path} is missing, and tf1compat downloads nothing. Fetch it from {source_url}."
        )
    return path


def load_dataset(name: str, size: str = "small", test_with_fake_data: bool = False) -> Any:
    if name != "mnist":
        raise ValueError(
            f"Only mnist is provided, not {name}. Read its files with load_csv_with_header."
        )
    return read_data_sets("MNIST-data")


def _rows(filename: str) -> list[list[str]]:
    with tf.gfile.Open(filename) as file:
        return list(filter(None, csv.reader(file)))


def _split(rows: list[list[str]], target_dtype: Any, features_dtype: Any, column: int) -> Dataset:
    targets = [row.pop(column) for row in rows]
    return Dataset(np.array(rows, features_dtype), np.array(targets, target_dtype))
