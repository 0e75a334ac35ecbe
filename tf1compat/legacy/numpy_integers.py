"""numpy 1's rule for a narrow integer and a Python integer, such as a uint8 pixel plus 100.

The result was wide enough to be right. In numpy 2 it keeps the narrow type and wraps round, and no
setting brings the old rule back. So the operators of those scalar types are replaced.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any, Callable

import numpy as np

_ARITHMETIC = ("add", "sub", "mul", "pow", "floordiv", "mod", "divmod")
_BITWISE = ("lshift", "rshift", "and", "or", "xor")
_WORDS_BEFORE_FLAGS = 21  # in a `PyTypeObject`
# Python refuses to change a type with the first flag or, before 3.10, one without the second.
_GUARD = 1 << 8 if sys.version_info >= (3, 10) else 1 << 9


def patch(is_old_code: Callable[[Any], bool]) -> None:
    """`is_old_code` is asked about the frame that does the sum. Other code keeps today's rule."""
    for dtype in map(np.dtype, "bBhHiIlLqQ"):
        if dtype == np.int64:
            continue
        # With uint64 the wide type is float64, on which the bitwise operators were an error.
        operators = _ARITHMETIC if dtype.itemsize == 8 else (*_ARITHMETIC, *_BITWISE)
        names = [f"__{side}{operator}__" for operator in operators for side in ("", "r")]
        _replace(dtype.type, {name: _widening(dtype.type, name, is_old_code) for name in names})
    np.where = _with_room_for_integers(np.where, is_old_code)


def _replace(kind: type, methods: dict[str, Any]) -> None:
    place = id(kind) + _WORDS_BEFORE_FLAGS * ctypes.sizeof(ctypes.c_void_p)
    flags = ctypes.c_ulong.from_address(place)
    if flags.value != kind.__flags__:
        raise RuntimeError(
            "On this Python, tf1compat cannot keep numpy's narrow integers from wrapping round. Use "
            "another, or give the launcher --without numpy."
        )
    flags.value ^= _GUARD
    try:
        for name, method in methods.items():
            setattr(kind, name, method)
    finally:
        flags.value ^= _GUARD


def _widening(kind: Any, name: str, is_old_code: Callable[[Any], bool]) -> Callable[..., Any]:
    real, wide = getattr(kind, name), np.promote_types(kind, np.int64).type

    @functools.wraps(real)
    def operator(self: Any, other: Any, *modulus: Any) -> Any:
        if type(other) is int and is_old_code(sys._getframe(1)):
            return getattr(wide(self), name)(other, *modulus)
        return real(self, other, *modulus)

    return operator


def _with_room_for_integers(real: Any, is_old_code: Callable[[Any], bool]) -> Any:
    """`np.where(mask, pixels, -1)` gave a type that holds the -1, and now gives 255 in its place."""

    @functools.wraps(real)
    def where(condition: Any, *choices: Any) -> Any:
        numbers = [choice for choice in choices if type(choice) is int]
        if len(choices) == 2 and len(numbers) == 1 and is_old_code(sys._getframe(1)):
            choices = tuple(_holding(numbers[0], choice) for choice in choices)
        return real(condition, *choices)

    return where


def _holding(number: int, values: Any) -> Any:
    if not isinstance(values, (np.ndarray, np.generic)) or values.dtype.kind not in "iu":
        return values
    limits = np.iinfo(values.dtype.name)
    if limits.min <= number <= limits.max:
        return values
    # For a signed array, the number needs a signed type too.
    signed = -number - 1 if values.dtype.kind == "i" and number > 0 else number
    return values.astype(np.promote_types(values.dtype, np.min_scalar_type(signed)))
