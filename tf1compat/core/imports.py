"""Act when the program imports a module, so that whatever it sets up beforehand still counts."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

_OWN = "tf1compat."


def after_import(name: str, action: Callable[[], None]) -> None:
    """Call `action` once: as soon as module `name` has been imported, or now if it already is.

    If it is a module of tf1compat that imports `name`, the action waits for that module too, since
    it could not use a half-imported one.
    """
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Finder(name, action))


class _Finder:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action
        self._searching = False
        self._unfinished = 0

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if self._searching or not (name == self._name or name.startswith(_OWN)):
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = Interposed(spec.loader, self._execute)  # type: ignore[assignment]
        return spec

    def _execute(self, loader: Any, module: ModuleType) -> None:
        self._unfinished += 1
        try:
            loader.exec_module(module)
        finally:
            self._unfinished -= 1
        # Until here the finder stays: a program may only look a module up, or fail and try again.
        if not self._unfinished and self._name in sys.modules and self in sys.meta_path:
            sys.meta_path.remove(self)
            self._action()


class Interposed:
    """A loader that leaves the running of a module to `execute(loader, module)`."""

    def __init__(self, loader: Any, execute: Callable[[Any, ModuleType], None]) -> None:
        self._loader = loader
        self._execute = execute

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # pkg_resources, for one, goes by the type of a module's loader.
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._execute(self._loader, module)


class Alias:
    """A loader that gives the module from `find` another name. Both names are one object."""

    def __init__(self, find: Callable[[], ModuleType]) -> None:
        self._find = find

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank one, since it would overwrite the `__spec__` of ours."""

    def exec_module(self, blank: ModuleType) -> None:
        sys.modules[blank.__name__] = self._find()
