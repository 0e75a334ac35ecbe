"""Batches whose arrays may be nested in dictionaries and tuples."""

from __future__ import annotations

import operator
from typing import Any, Callable, Iterator

import numpy as np

from rlhp.system.errors import RunError


def mapped(function: Callable[[np.ndarray], Any], nested: Any) -> Any:
    """Apply a function to each array in some dictionaries and tuples."""
    if isinstance(nested, dict):
        return {key: mapped(function, inner) for key, inner in nested.items()}
    if isinstance(nested, tuple):
        return tuple(mapped(function, inner) for inner in nested)
    return function(np.asarray(nested))


def count_rows(batch: Any) -> int:
    counts: set[int] = set()
    mapped(lambda array: counts.add(len(array) if array.ndim else -1), batch)
    if len(counts) != 1 or -1 in counts:
        raise RunError("Each part of a batch must have one row for each step.")
    return counts.pop()


def as_columns(batch: Any) -> Any:
    """A list of nested values as one nested value of arrays. Anything else is that already."""
    first = batch[0] if isinstance(batch, list) and batch else None
    if isinstance(first, dict):
        return {key: as_columns([row[key] for row in batch]) for key in first}
    if isinstance(first, tuple):
        return tuple(as_columns(list(column)) for column in zip(*batch))
    return batch


def rows(batch: Any) -> Iterator[Any]:
    batch = mapped(np.asarray, as_columns(batch))
    return (mapped(operator.itemgetter(row), batch) for row in range(count_rows(batch)))
