"""Read the original's pickles as data. No name in them is imported, and nothing in them is run."""

from __future__ import annotations

import io
import pickle
import pickletools
from typing import Any

import numpy as np

MAX_OPCODES = 2_000_000  # 3,000 labels take about 100,000


class Record:
    """Stands in for every allowed class and function, and only keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_ALLOWED = {
    ("pref_db", "PrefDB"),
    ("pref_db", "CompressedDict"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "_reconstruct"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise ValueError(
                f"it refers to {module}.{name}, which labels never do, so it was not run"
            )
        # A class of its own for each use, since a pickle can set attributes on what it is handed.
        return type(name, (Record,), {})


def loads(data: bytes) -> Any:
    if not data.startswith(pickle.PROTO):
        raise ValueError("it is not a pickle that Python 3 wrote")
    # A few bytes of pickle can ask for gigabytes: by a length, a memo index, or sheer repetition.
    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        is_far_put = opcode.name.endswith("PUT") and (argument or 0) > count
        if count > MAX_OPCODES or is_far_put:
            raise ValueError("it holds far more objects than labels do")
    return _Unpickler(io.BytesIO(data)).load()


def byte_array(record: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The uint8 array that numpy pickled as `record`."""
    _, found, dtype, is_fortran, data = record.state
    if found != shape or dtype.arguments[0] != "u1":
        raise ValueError(f"a clip has frames of shape {found}, not uint8 {shape}")
    return np.frombuffer(data, np.uint8).reshape(shape, order="F" if is_fortran else "C")
