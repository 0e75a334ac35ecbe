"""What TensorFlow Probability 0.8 inspects as it is imported, and insists on finding unchanged."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any, Callable

_GAST_LITERALS = ("Num", "Str", "Bytes", "Ellipsis", "NameConstant")


def patch(v2: Any) -> None:
    """It compares the signatures of operations, with their annotations, to those of its copies."""
    for module in (v2, v2.math):
        for function in list(vars(vars(module).get("_tfmw_wrapped_module", module)).values()):
            while inspect.isfunction(function):
                function.__annotations__ = {}
                function = getattr(function, "__wrapped__", None)
    for name in ("ones", "ones_like", "zeros", "zeros_like", "shape", "size"):
        setattr(v2, name, _with_old_signature(getattr(v2, name), v2.int32))
    # AutoGraph tells gast's version by these names, so it has to look before they are back.
    gast = importlib.import_module("tensorflow.python.autograph.pyct.gast_util").gast
    for name in _GAST_LITERALS:
        vars(gast).setdefault(name, gast.Constant)


def _with_old_signature(real: Callable[..., Any], int32: Any) -> Callable[..., Any]:
    """It still takes today's arguments."""

    @functools.wraps(real, updated=())
    def operation(*args: Any, **kwargs: Any) -> Any:
        return real(*args, **kwargs)

    shown = [
        parameter.replace(default=int32) if name == "out_type" else parameter
        for name, parameter in inspect.signature(real).parameters.items()
        if name != "layout"
    ]
    # With TensorFlow's marks for dispatch and export, but not the one that leads back to `real`.
    marks = {name: mark for name, mark in vars(real).items() if name != "_tf_decorator"}
    vars(operation).update(marks, __signature__=inspect.Signature(shown))
    return operation
