"""Find the user's own code by a name such as `package.module:function`."""

from __future__ import annotations

import importlib
import inspect
import operator
import os
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Iterable

from rlhp.system.errors import UsageError

_NAMED: dict[str, Callable[..., Any]] = {}


def name_of(function: Callable[..., Any]) -> str:
    """A name by which this process can always find `function`, and others can if they can import it."""
    module = getattr(function, "__module__", None) or "__main__"
    if module == "__main__":
        module = Path(getattr(sys.modules[module], "__file__", module)).stem
    name = f"{module}:{getattr(function, '__qualname__', f'<{type(function).__name__}>')}"
    while "<" in name and _NAMED.get(name, function) is not function:  # two lambdas, say
        name += "+"
    _NAMED[name] = function
    return name


def is_importable(name: str) -> bool:
    """Whether a new process can find what has this name. It cannot find a lambda, say."""
    return "<" not in name and not name.startswith("__main__:")


def given_as_object(name: str) -> Callable[..., Any] | None:
    return _NAMED.get(name)


def objects_named(names: Iterable[str | None]) -> dict[str, Callable[..., Any]]:
    """Those of them that were given as objects, for another process to `know`."""
    return {name: _NAMED[name] for name in names if name in _NAMED}


def know(functions: dict[str, Callable[..., Any]]) -> None:
    _NAMED.update(functions)


def import_module(name: str) -> Any:
    """The current folder counts, as it does for `python -m`, also for an installed command."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")
        cause = f"it is neither in {os.getcwd()} nor installed" if missing else last_words(error)
        raise UsageError(f"Cannot import {name}: {cause}.") from None


def extra(module: str, name: str, feature: str) -> Any:
    """A module that comes with the extra `name`, and that `feature`, a plural, needs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UsageError(
            f"{feature} need {module.partition('.')[0]}. Install rlhp's extra {name}: in its "
            f'folder, run `pip install ".[{name}]"`.'
        ) from None


def find(name: str) -> Callable[..., Any]:
    if name in _NAMED:
        return _NAMED[name]
    if not is_importable(name):
        raise UsageError(
            f"{name} was a function without a name that can be imported. Name it again: `env=` or "
            "`teacher=` from Python, or `--env package.module:function`. Terms and a base reward "
            "must be defined at the top of a module to be used in another process."
        )
    module, _, attribute = name.partition(":")
    try:
        found = operator.attrgetter(attribute)(import_module(module))
    except AttributeError:
        found = None
    if not callable(found):
        raise UsageError(
            f"{module} has no function or class {attribute!r}. Write package.module:name."
        )
    return found


def find_class(name: str, base: type) -> Any:
    """The user's own part."""
    found = find(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{name} must be a subclass of rlhp.parts.{base.__name__}.")
    if inspect.isabstract(found):
        lacking = ", ".join(sorted(found.__abstractmethods__))  # type: ignore[attr-defined]
        raise UsageError(f"{name} lacks {lacking}. See docs/parts.md.")
    return found


def last_words(error: BaseException) -> str:
    """An exception and where it was raised, in one line."""
    where = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if where.filename.startswith("<") else f" ({where.filename}, line {where.lineno})"
    return f"{type(error).__name__}: {error}{place}"
