"""Find what a name of TensorFlow 1.15 stands for today, without changing TensorFlow."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from tf1compat.core.runtime import load
from tf1compat.legacy.tensorflow import estimator, moves, parameters
from tf1compat.legacy.tensorflow.tables import ADVICE, HIDDEN, MODULES, NAMES

_PACKAGES = {
    estimator.PACKAGE: "tensorflow-estimator",
    "tf_keras": "tf-keras",
    "tf_slim": "tf-slim",
    "tensorboard": "tensorboard",
}


class MissingName(AttributeError):
    """A name that the launcher cannot provide. `hasattr` and `getattr` treat it as any other."""


class _MissingPackage(MissingName):
    pass


class RemovedModule(ModuleType):
    """Stands in for a module that is gone, and fetches each name at its first use."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []
        self.__spec__ = ModuleSpec(name, None, is_package=True)

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        value = from_tables(self.__name__, attribute)
        setattr(self, attribute, value)
        return value

    def __setattr__(self, attribute: str, value: Any) -> None:
        # Python puts each module that it imports into its package, over the function of that name.
        if not (isinstance(value, ModuleType) and f"{self.__name__}.{attribute}" in HIDDEN):
            super().__setattr__(attribute, value)

    def __dir__(self) -> list[str]:
        rows = (name.rpartition(".") for name in (*MODULES, *NAMES))
        names = {attribute for parent, _, attribute in rows if parent == self.__name__}
        for source in map(resolve, MODULES.get(self.__name__, ())):
            names.update(name for name in dir(source) if not name.startswith("_"))
        return sorted(names)


def choose_keras_2() -> None:
    """`tf.layers` and the RNN cells exist only in tf-keras. TensorFlow reads this as it loads."""
    if importlib.util.find_spec("tf_keras"):
        os.environ["TF_USE_LEGACY_KERAS"] = "1"


def resolve(dotted: str) -> Any:
    """Return what the launcher gives for a dotted name, or raise `MissingName`."""
    parent, _, attribute = dotted.rpartition(".")
    if dotted in MODULES:
        return _removed_module(dotted)
    if dotted in NAMES:
        return resolve(NAMES[dotted])
    if not parent:
        return _package(dotted)
    owner = resolve(parent)
    if parent == "tensorflow" and attribute != "compat":
        owner = owner.compat.v1 if hasattr(owner.compat.v1, attribute) else owner
    if parent.startswith("tf_slim"):
        # Its wildcard imports hide some of its subpackages behind modules of the same name.
        module = _submodule(owner, attribute)
        if module is not None:
            return module
    try:
        return getattr(owner, attribute)
    except AttributeError as error:
        if isinstance(owner, RemovedModule) or isinstance(error, _MissingPackage):
            raise
    return _submodule(owner, attribute) or _moved(parent, attribute)


def from_tables(parent: str, attribute: str) -> Any:
    """Return a name that today's module `parent` lacks."""
    dotted = f"{parent}.{attribute}"
    if dotted in NAMES or dotted in MODULES:
        return resolve(dotted)
    for source in () if attribute.startswith("__") else MODULES.get(parent, ()):
        try:
            return resolve(f"{source}.{attribute}")
        except _MissingPackage as error:
            raise _MissingPackage(f"{dotted} is not available. {error}") from None
        except MissingName:
            continue
    return _moved(parent, attribute)


def _moved(parent: str, attribute: str) -> Any:
    dotted = f"{parent}.{attribute}"
    if moves.had_moves(dotted):
        return _submodule(sys.modules.get(parent), attribute) or _removed_module(dotted)
    new = None if attribute.startswith("__") else moves.new_name(parent, attribute)
    if new is None:
        raise missing(dotted)
    return resolve(new)


def missing(dotted: str) -> MissingName:
    return MissingName(f"{dotted} is not provided by tf1compat. {_advice(dotted)}")


def why_missing(dotted: str) -> str | None:
    """Say what to use in place of a name that the launcher cannot provide; None if it can."""
    _load_for_looking()
    parts = dotted.split(".")
    for end in range(1, len(parts) + 1):
        try:
            found = resolve(".".join(parts[:end]))
        except _MissingPackage as error:
            return str(error)
        except AttributeError:
            return _advice(dotted)
        except Exception as error:  # A look-up runs libraries' code, which may fail in any way.
            return f"It fails to load ({type(error).__name__}: {error}). {_advice(dotted)}"
        if not isinstance(found, ModuleType):
            break  # What an object has, such as the program's own flags, shows only as it runs.
    return None


def is_module(dotted: str) -> bool:
    _load_for_looking()
    parts = dotted.split(".")
    try:
        prefixes = (".".join(parts[: end + 1]) for end in range(len(parts)))
        return all(isinstance(resolve(prefix), ModuleType) for prefix in prefixes)
    except Exception:  # `why_missing` reports a name that fails to load.
        return False


def keywords_of(dotted: str) -> list[str] | None:
    """The keywords that a call of `dotted` takes; None if it takes any, or does not show."""
    _load_for_looking()
    parts = dotted.split(".")
    try:
        for end in range(1, len(parts)):
            if not isinstance(resolve(".".join(parts[:end])), (ModuleType, type)):
                return None
        taken = inspect.signature(resolve(dotted)).parameters.values()
    except Exception:  # `why_missing` reports a name that fails to load.
        return None
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken):
        return None
    return [p.name for p in taken if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


@functools.lru_cache(maxsize=None)
def _load_for_looking() -> None:
    choose_keras_2()
    estimator.install()
    parameters.patch_tensorflow(load(quiet=True))
    if importlib.util.find_spec("tf_keras"):
        parameters.patch_keras()
        # `tensorflow.python.layers` imports this as it is used, and the launcher's finder serves it.
        sys.modules.setdefault("tf_keras.legacy_tf_layers", resolve("tf_keras.legacy_tf_layers"))


def _advice(dotted: str) -> str:
    prefix = dotted.replace(".compat.v1", "")
    while prefix and prefix not in ADVICE:
        prefix = prefix.rpartition(".")[0]
    return ADVICE[prefix or "tensorflow"]


_removed_module = functools.lru_cache(maxsize=None)(RemovedModule)


def _package(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name == name and name in _PACKAGES:
            raise _MissingPackage(f"It needs {_PACKAGES[name]}: install that with pip.") from None
        raise


def _submodule(package: Any, name: str) -> ModuleType | None:
    # By the package's own path, since the launcher's finder would come back here.
    dotted = f"{getattr(package, '__name__', '')}.{name}"
    spec = PathFinder.find_spec(dotted, list(getattr(package, "__path__", ())))
    return importlib.import_module(dotted) if spec else None
