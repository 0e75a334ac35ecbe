"""A part of a space is one array or number in it, described as plain data."""

from __future__ import annotations

from typing import Any, Dict, Sequence

import numpy as np

from rlhp.system.errors import RunError

Part = Dict[str, Any]
LARGEST_NUMBER = 1e19  # the square of a larger one is no float32


class Misfit(RunError):
    """A value has another type or shape than its space."""


def name_of(what: str, path: Sequence[Any]) -> str:
    return what + "".join(f"[{key!r}]" for key in path)


def inside(value: Any, path: Sequence[Any], what: str) -> np.ndarray:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        raise RunError(f"The space declares an {name_of(what, path)}, but there is none.") from None
    return np.asarray(value)


def require_options(values: np.ndarray, part: Part, what: str) -> None:
    """Of a batch."""
    index = values.reshape(len(values), -1).astype(int) - part["first"]
    outside = ((index < 0) | (index >= part["sizes"])).any(axis=1)
    if outside.any():
        raise RunError(
            f"The {name_of(what, part['path'])} is {values[outside][0]}, which is outside its space: "
            f"that has {' x '.join(map(str, part['sizes']))} values, from {part['first'][0]}."
        )


def require_numbers(values: np.ndarray, name: str) -> None:
    """Of a batch. With several rows, those are taken for steps."""
    if values.dtype.kind != "f" or (np.abs(values) < np.float64(LARGEST_NUMBER)).all():
        return
    row, *place = np.argwhere(~(np.abs(values.astype(float)) < LARGEST_NUMBER))[0].tolist()
    value, step = values[(row, *place)], f" at step {row}" * (len(values) > 1)
    problem = "NaN and infinity cannot be learned from"
    if np.isfinite(value):
        problem = f"the networks' 32-bit numbers overflow from {LARGEST_NUMBER:g} on"
    raise RunError(f"The {name}{place or ''} is {value:g}{step}, and {problem}.")


def put_together(parts: Sequence[Part], values: Sequence[Any], depth: int) -> Any:
    """Put the parts' values back into their dictionaries and tuples."""
    if len(parts[0]["path"]) == depth:
        return values[0]
    inner = {}
    for key in dict.fromkeys(part["path"][depth] for part in parts):
        below = [index for index, part in enumerate(parts) if part["path"][depth] == key]
        inner[key] = put_together([parts[i] for i in below], [values[i] for i in below], depth + 1)
    # The Dict from which --observation_keys picks is not in `nest`.
    path, nest = parts[0]["path"], parts[0]["nest"]
    kinds = ["Dict"] * (len(path) - len(nest)) + nest
    return inner if kinds[depth] == "Dict" else tuple(inner.values())
