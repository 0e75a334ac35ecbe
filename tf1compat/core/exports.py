"""Offer names and modules from elsewhere, without importing them before their first use."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Mapping


def lazily(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a `__getattr__` for `package`, which finds each name in its home submodule."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find


class Alias:
    """A loader that gives the module from `find` another name. Both names are one object."""

    def __init__(self, find: Callable[[], ModuleType]) -> None:
        self._find = find

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank one, since it would overwrite the `__spec__` of ours."""

    def exec_module(self, blank: ModuleType) -> None:
        sys.modules[blank.__name__] = self._find()


class MovedModules:
    """An import hook that serves the old paths in `moves`, to `import` and to `python -m`."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = moves

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        real: Any = name in self._moves and importlib.util.find_spec(self._moves[name])
        if not real:
            return None
        loader: Any = Alias(lambda: importlib.import_module(real.name))
        loader.get_code = lambda name: real.loader.get_code(real.name)
        return ModuleSpec(name, loader, origin=real.origin)
