"""numpy 1's rule for a narrow integer and a Python integer, such as a uint8 pixel plus 100.

The result was wide enough to be right. In numpy 2 it keeps the narrow type and wraps round, and no
setting brings the old rule back. So the operators of those scalar types are replaced, and so is the call
of a ufunc, through which the operators of an array of no dimensions go too.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import sys
from typing import Any, Callable

import numpy as np

_ARITHMETIC = ("add", "sub", "mul", "pow", "floordiv", "mod", "divmod")
_BITWISE = ("lshift", "rshift", "and", "or", "xor")
_WORDS_BEFORE_FLAGS = 21  # in a `PyTypeObject`
# Python refuses to change a type with the first flag or, before 3.10, one without the second.
_GUARD = 1 << 8 if sys.version_info >= (3, 10) else 1 << 9
_VECTORCALL = 1 << 11  # with it, a call does not go through `__call__`


def patch(is_old_code: Callable[[Any], bool], works_for_old_code: Callable[[Any], bool]) -> None:
    """Both are asked about the frame that does the sum, and the second looks past numpy's own frames.
    Other code keeps today's rule."""
    for dtype in map(np.dtype, "bBhHiIlLqQ"):
        if dtype == np.int64:
            continue
        # With uint64 the wide type is float64, on which the bitwise operators were an error.
        operators = _ARITHMETIC if dtype.itemsize == 8 else (*_ARITHMETIC, *_BITWISE)
        names = [f"__{side}{operator}__" for operator in operators for side in ("", "r")]
        _replace(dtype.type, {name: _widening(dtype.type, name, is_old_code) for name in names})
    _replace(np.ufunc, {"__call__": _widening_call(works_for_old_code)}, _VECTORCALL)
    methods: Any = importlib.import_module("numpy._core._methods")
    methods._clip = _widening_clip(methods._clip, works_for_old_code)
    np.where = _with_room_for_integers(np.where, is_old_code)


def _replace(kind: type, methods: dict[str, Any], cleared: int = 0) -> None:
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
        flags.value &= ~cleared
    finally:
        flags.value ^= _GUARD


class _Instead:
    """If a `_diverted` function's `choose` returns this in a list, `function` takes the call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __array_function__(self, _: Any, __: Any, args: Any, options: Any) -> Any:
        return self._function(*args, **options)


def _diverted(real: Any, choose: Callable[..., list[_Instead]]) -> Any:
    """numpy's dispatcher calls `real` from C, so that its warnings and errors still name the program's
    line. From a wrapper in Python they would name ours."""
    dispatcher = importlib.import_module("numpy._core.overrides")._ArrayFunctionDispatcher
    return functools.wraps(real)(dispatcher(choose, real))


def _widening(kind: Any, name: str, is_old_code: Callable[[Any], bool]) -> Any:
    wide = np.promote_types(kind, np.int64).type
    widened = _Instead(lambda self, *others: getattr(wide(self), name)(*others))

    def choose(self: Any, other: Any, *modulus: Any) -> list[_Instead]:
        return [widened] if type(other) is int and is_old_code(sys._getframe(1)) else []

    return _diverted(getattr(kind, name), choose)


def _widening_call(is_old_code: Callable[[Any], bool]) -> Any:
    real: Any = np.ufunc.__call__

    def widened(*args: Any, **options: Any) -> Any:
        return real(*(np.array(x) if type(x) is int else x for x in args), **options)

    def choose(
        ufunc: Any, first: Any = None, second: Any = None, *rest: Any, **options: Any
    ) -> list[_Instead]:
        # Every operation on arrays comes through here, so the usual ones are ruled out quickly.
        other = first if type(second) is int else second if type(first) is int else None
        if other is None or getattr(other, "ndim", True):
            return []
        applies = _was_wider(ufunc, (first, second, *rest), options)
        return [_Instead(widened)] if applies and is_old_code(sys._getframe(1)) else []

    return _diverted(real, choose)


def _was_wider(ufunc: Any, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """A Python integer counted as an int64, unless an operand had dimensions."""
    others = [x for x in args[: ufunc.nin] if type(x) is not int]
    if not all(map(_is_one_integer, others)):
        return False
    # With uint64 the wide type is float64, on which the bitwise functions were an error.
    if any(x.dtype == np.uint64 for x in others) and not any(x[0] == "d" for x in ufunc.types):
        return False
    return options.get("dtype") is None and "signature" not in options


def _is_one_integer(value: Any) -> bool:
    return (
        isinstance(value, (np.ndarray, np.generic)) and not value.ndim and value.dtype.kind in "iu"
    )


def _widening_clip(real: Any, is_old_code: Callable[[Any], bool]) -> Any:
    """numpy drops the bounds that a type cannot pass, so no ufunc sees those of `clip(pixel, 0, 255)`."""

    @functools.wraps(real)
    def clip(values: Any, *bounds: Any, **options: Any) -> Any:
        is_mixed = _is_one_integer(values) and int in map(type, (*bounds, *options.values()))
        if is_mixed and is_old_code(sys._getframe(1)):
            values = _wide(values)
        return real(values, *bounds, **options)

    return clip


def _wide(value: Any) -> Any:
    return value.astype(np.promote_types(value.dtype, np.int64))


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
    if not values.ndim:
        return _wide(values)
    limits = np.iinfo(values.dtype.name)
    if limits.min <= number <= limits.max:
        return values
    # For a signed array, the number needs a signed type too.
    signed = -number - 1 if values.dtype.kind == "i" and number > 0 else number
    return values.astype(np.promote_types(values.dtype, np.min_scalar_type(signed)))
