"""Names and leniencies that numpy 1.18 had and later versions removed."""

from __future__ import annotations

import functools
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from typing import Any, Callable

from tf1compat.core.imports import after_import
from tf1compat.legacy.calls import as_before
from tf1compat.legacy.python_names import restore

NINF, PZERO, NZERO = -float("inf"), 0.0, -0.0
_OURS = "tf1compat.legacy.numpy_functions"
_WRITTEN_AGAIN = (
    "alen asfarray asscalar cast find_common_type in1d issubsctype msort obj2sctype sctypes"
)
_FINANCIAL = ("fv", "ipmt", "irr", "mirr", "nper", "npv", "pmt", "ppmt", "pv", "rate")
_BUILTINS = ("bool", "complex", "float", "int", "object", "str")

# Old name -> "module:name" of what stands in for it. A name that numpy still has is left alone.
RENAMED: dict[str, str] = {
    **{name: f"builtins:{name}" for name in _BUILTINS},
    **dict.fromkeys(("Inf", "Infinity", "PINF", "infty"), "numpy:inf"),
    **dict.fromkeys(("NAN", "NaN"), "numpy:nan"),
    **{name: f"{__name__}:{name}" for name in ("NINF", "NZERO", "PZERO")},
    **{name: f"{_OURS}:{name}" for name in _WRITTEN_AGAIN.split()},
    "AxisError": "numpy.exceptions:AxisError",
    "ComplexWarning": "numpy.exceptions:ComplexWarning",
    "DataSource": "numpy.lib.npyio:DataSource",
    "ModuleDeprecationWarning": "numpy.exceptions:ModuleDeprecationWarning",
    "RankWarning": "numpy.exceptions:RankWarning",
    "TooHardError": "numpy.exceptions:TooHardError",
    "VisibleDeprecationWarning": "numpy.exceptions:VisibleDeprecationWarning",
    "alltrue": "numpy:all",
    "bool8": "numpy:bool_",
    "byte_bounds": "numpy.lib.array_utils:byte_bounds",
    "bytes0": "numpy:bytes_",
    "cfloat": "numpy:complex128",
    "clongfloat": "numpy:clongdouble",
    "complex_": "numpy:complex128",
    "cumproduct": "numpy:cumprod",
    "float_": "numpy:float64",
    "int0": "numpy:intp",
    "loads": "pickle:loads",
    "longcomplex": "numpy:clongdouble",
    "longfloat": "numpy:longdouble",
    "mat": "numpy:asmatrix",
    "math": "math:",
    "object0": "numpy:object_",
    "product": "numpy:prod",
    "round_": "numpy:round",
    "row_stack": "numpy:vstack",
    "singlecomplex": "numpy:complex64",
    "sometrue": "numpy:any",
    "str0": "numpy:str_",
    "string_": "numpy:bytes_",
    "trapz": "numpy:trapezoid",
    "typeDict": "numpy:sctypeDict",
    "uint0": "numpy:uintp",
    "unicode": "builtins:str",
    "unicode_": "numpy:str_",
    "void0": "numpy:void",
    "warnings": "warnings:",
}

# Names -> the arguments of `as_before`.
PARAMETERS: dict[str, dict[str, Any]] = {
    "histogram histogram2d histogramdd": {"renamed": {"normed": "density"}},
    "genfromtxt loadtxt": {"defaults": {"encoding": "bytes"}},
}

# What to use in place of a name that is not brought back.
ADVICE = {
    **dict.fromkeys(_FINANCIAL, "use the package numpy-financial"),
    **dict.fromkeys(("mafromtxt", "ndfromtxt", "recfromcsv", "recfromtxt"), "use np.genfromtxt"),
    "rank": "use np.ndim",
    "safe_eval": "use ast.literal_eval",
    "set_string_function": "use np.set_printoptions",
}

# These were written for today's numpy and may count on its errors, so they still get them.
CURRENT_PACKAGES = {
    *("ale_py", "gymnasium", "h5py", "jax", "keras", "matplotlib", "numpy", "pandas"),
    *("scipy", "sklearn", "tensorboard", "tensorflow", "tf_keras", "torch"),
}


def install() -> None:
    after_import("numpy", _patch)


def why_missing(dotted: str) -> str | None:
    """Say what to use in place of a "numpy..." name; None if it is there or is brought back."""
    import numpy

    name = [*dotted.split("."), "__name__"][1]
    if name in RENAMED or name in dir(numpy) or importlib.util.find_spec(f"numpy.{name}"):
        return None
    return ADVICE.get(name, f"numpy {numpy.__version__} has no such name; see its migration guide")


def _patch() -> None:
    import numpy as np

    if tuple(map(int, np.__version__.split(".")[:2])) < (1, 24):
        return
    restore("numpy", RENAMED)
    if int(np.__version__.split(".")[0]) >= 2:
        from tf1compat.legacy import numpy_integers

        numpy_integers.patch(_is_old_code, _works_for_old_code)
    # `from numpy import *` brought these too.
    np.__all__.extend({*RENAMED} - {*_BUILTINS, "math", "unicode", "warnings", *np.__all__})
    for name in ("array", "asarray", "asanyarray"):
        setattr(np, name, _lenient(getattr(np, name)))
    for name in ("stack", "hstack", "vstack", "dstack", "column_stack"):
        setattr(np, name, _taking_iterables(getattr(np, name)))
    for names, changes in PARAMETERS.items():
        for name in names.split():
            setattr(np, name, _for_old_code(getattr(np, name), changes))


def _package_of(frame: Any) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def _is_old_code(frame: Any) -> bool:
    return _package_of(frame) not in CURRENT_PACKAGES


def _for_old_code(real: Callable[..., Any], changes: dict[str, Any]) -> Callable[..., Any]:
    old = as_before(real, **changes)

    @functools.wraps(old)
    def either(*args: Any, **kwargs: Any) -> Any:
        return (old if _is_old_code(sys._getframe(1)) else real)(*args, **kwargs)

    return either


def _works_for_old_code(frame: Any) -> bool:
    """Directly, or through a function of numpy's own, such as `np.save`."""
    frames = (outer for outer, _ in traceback.walk_stack(frame))
    packages = map(_package_of, frames)
    return next((name for name in packages if name != "numpy"), "numpy") not in CURRENT_PACKAGES


def _lenient(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Only a call that numpy refuses is looked at, so all others keep their result."""

    @functools.wraps(convert)
    def lenient(*args: Any, **kwargs: Any) -> Any:
        try:
            return convert(*args, **kwargs)
        except ValueError as error:
            if not args or not _works_for_old_code(sys._getframe(1)):
                raise
            if "Unable to avoid copy" in str(error):  # `copy=False` meant "only if need be".
                return lenient(*args, **{**kwargs, "copy": None})
            if "inhomogeneous" not in str(error):
                raise
            values, dtype = args[0], args[1] if len(args) > 1 else kwargs.get("dtype")
            options = {key: kwargs[key] for key in kwargs.keys() - {"copy", "dtype"}}
            if dtype is None:
                return convert(values, object, **options)
            return convert(_as_numbers(values), dtype, **options)

    return lenient


def _as_numbers(values: Any) -> Any:
    """`[1.0, array([2.0])]` as `[1.0, 2.0]`: an array of one element passed for a number."""
    if isinstance(values, (list, tuple)):
        return [_as_numbers(value) for value in values]
    return values.item() if getattr(values, "size", None) == 1 else values


def _taking_iterables(stack: Any) -> Callable[..., Any]:
    """A generator, a `map` or a dictionary's values could be stacked."""

    @functools.wraps(stack)
    def taking_iterables(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Iterable) and not hasattr(args[0], "__getitem__"):
            args = (list(args[0]), *args[1:])
        return stack(*args, **kwargs)

    return taking_iterables
