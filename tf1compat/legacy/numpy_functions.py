"""Functions and tables that numpy 1.18 had, for `numpy_names` to bring back."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np


class _Cast:
    """`np.cast[np.float32](x)`."""

    def __getitem__(self, dtype: Any) -> Callable[[Any], Any]:
        return lambda x: np.asarray(x).astype(dtype)


cast = _Cast()
sctypes = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


def alen(a: Any) -> int:
    try:
        return len(a)
    except TypeError:
        return 1


def asscalar(a: Any) -> Any:
    return a.item()


def asfarray(a: Any, dtype: Any = float) -> Any:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)


def in1d(ar1: Any, *args: Any, **kwargs: Any) -> Any:
    return np.isin(ar1, *args, **kwargs).ravel()


def msort(a: Any) -> Any:
    return np.sort(a, axis=0)


def obj2sctype(rep: Any, default: Any = None) -> Any:
    if isinstance(rep, type) and issubclass(rep, np.generic):
        return rep
    try:
        return rep.dtype.type if isinstance(rep, np.ndarray) else np.dtype(rep).type
    except TypeError:
        return default


def issubsctype(arg1: Any, arg2: Any) -> bool:
    return issubclass(obj2sctype(arg1), obj2sctype(arg2))


def find_common_type(array_types: Any, scalar_types: Any) -> Any:
    """The scalars count only if they are of a higher kind, as a float is beside integers."""
    arrays, scalars = (
        functools.reduce(np.promote_types, types, np.dtype(bool)) if len(types) else None
        for types in (array_types, scalar_types)
    )
    if arrays is None or scalars is None:
        return scalars if arrays is None else arrays
    kinds = "buifcSUVOMm"
    is_higher = kinds.index(scalars.kind) > kinds.index(arrays.kind)
    return np.promote_types(arrays, scalars) if is_higher else arrays
