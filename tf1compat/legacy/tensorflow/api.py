"""Make `import tensorflow` give the API of 1.15.

The top-level module is changed in place, so that it also holds for a program that has imported it
already. TensorFlow's internals, tf-keras and tf-slim do not notice: they import `tensorflow.python`
and `tensorflow.compat`, which only gain names.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from tf1compat.core.imports import Alias, Interposed, after_import
from tf1compat.core.runtime import load
from tf1compat.legacy.tensorflow import estimator, moves, parameters
from tf1compat.legacy.tensorflow.lookup import (
    MissingName,
    choose_keras_2,
    from_tables,
    resolve,
)
from tf1compat.legacy.tensorflow.tables import ADVICE, HIDDEN, MODULES, NAMES, NAMESAKES


def install() -> None:
    choose_keras_2()
    estimator.install()
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    after_import("tensorflow", functools.partial(_patch, finder))
    after_import(estimator.PACKAGE, _explain_what_estimator_lacks)
    after_import("tf_keras", parameters.patch_keras)
    after_import("tensorboard.summary", _give_tensorboard_its_version_1)


def _explain_what_estimator_lacks() -> None:
    _fall_back_on_tables(sys.modules[estimator.PACKAGE].estimator, "tensorflow.estimator")


def _give_tensorboard_its_version_1() -> None:
    summary = sys.modules["tensorboard.summary"]
    v1 = vars(summary.v1) if hasattr(summary, "v1") else {}
    vars(summary).update({name: v1[name] for name in v1 if not name.startswith("_")})


def _patch(finder: _Finder) -> None:
    root = sys.modules["tensorflow"]
    if not hasattr(root, "compat"):
        return  # Not TensorFlow 2. The launcher reports that, and the program runs as it would.

    from tf1compat.legacy.tensorflow import leniencies, signatures  # They import numpy.

    v1 = load()
    parameters.patch_tensorflow(v1)
    _offer_the_api_in_its_namesakes(v1)
    public = [name for name in dir(v1) if not name.startswith("_") and name != "compat"]
    for name in public:
        if f"tensorflow.{name}" in MODULES:
            vars(root).pop(name, None)
        else:
            setattr(root, name, getattr(v1, name))
    root.__all__ = sorted({*root.__all__, *public})  # type: ignore[attr-defined]
    _make_tensor_the_exact_type(root)
    leniencies.patch(v1)
    signatures.patch(root.compat.v2)
    # Programs defined this flag long before the absl under `tf.flags` had one of its own.
    v1.flags.FLAGS["log_dir"].allow_override = True

    for parent in {name.rpartition(".")[0] for name in (*NAMES, *MODULES)} - set(MODULES):
        if parent.startswith("tensorflow"):
            _extend(parent)

    for name in moves.table():
        if name in sys.modules:
            _extend(name)
        elif name not in NAMES:
            finder.unloaded.add(name)
    sys.meta_path.append(_MovedModules())

    folder = os.path.dirname(str(root.__file__))
    finder.untouched = {"compat", *os.listdir(folder)}
    # These would be the version 2 modules.
    for name in [name for name in sys.modules if name.startswith("tensorflow.")]:
        if name.split(".")[1] not in finder.untouched:
            del sys.modules[name]


def _offer_the_api_in_its_namesakes(v1: Any) -> None:
    """For `from tensorflow.distribute import MirroredStrategy`."""
    for name in NAMESAKES:
        with contextlib.suppress(ModuleNotFoundError):
            package = importlib.import_module(f"tensorflow.{name}")
            api = functools.reduce(getattr, name.split("."), v1)
            vars(package).setdefault("__getattr__", functools.partial(_public, api))


def _public(api: Any, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(api, name)


def _extend(name: str) -> None:
    """Let a module that still exists find its rows of the tables, and explain what it lacks."""
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError:
        return  # A private module that this TensorFlow has dropped costs only its own rows.
    _fall_back_on_tables(module, name)


def _execute_and_extend(loader: Any, module: ModuleType) -> None:
    loader.exec_module(module)
    _fall_back_on_tables(module, module.__name__)


def _fall_back_on_tables(module: ModuleType, name: str) -> None:
    module = vars(module).get("_tfmw_wrapped_module", module)
    vars(module).setdefault("__getattr__", functools.partial(from_tables, name))


def _make_tensor_the_exact_type(root: Any) -> None:
    """Old programs ask `type(x) is tf.Tensor`, but graph tensors are now of a subclass."""
    base, enable = root.Tensor, root.enable_eager_execution
    root.Tensor = resolve("tensorflow.python.framework.ops.SymbolicTensor")

    @functools.wraps(enable)
    def enable_eager_execution(*args: Any, **kwargs: Any) -> None:
        enable(*args, **kwargs)
        root.Tensor = base

    root.enable_eager_execution = root.compat.v1.enable_eager_execution = enable_eager_execution


class _Finder:
    """Serves `import tensorflow.x.y` with the same objects as `tf.x.y`."""

    # The subpackages that are imported as they are. None until TensorFlow has been patched.
    untouched: set[str] | None = None

    def __init__(self) -> None:
        self.unloaded: set[str] = set()  # Names have moved out of these, if they still exist.

    def provides(self, name: str) -> bool:
        parts = name.split(".")
        if self.untouched is None:
            # While TensorFlow loads, it looks for the real Keras.
            return name == "keras" and "tensorflow" not in sys.modules
        if parts[0] == "keras":
            return sys.modules.get("keras") in (None, resolve("keras"))
        if parts[0] == "tensorflow" and parts[1:] and parts[1] not in self.untouched:
            return True
        prefixes = (".".join(parts[: end + 1]) for end in range(1, len(parts)))
        return name in ADVICE or any(prefix in NAMES or prefix in MODULES for prefix in prefixes)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not self.provides(name):
            spec: Any = PathFinder.find_spec(name, path) if name in self.unloaded else None
            if spec is not None:
                spec.loader = Interposed(spec.loader, _execute_and_extend)
            return spec
        importlib.import_module("tensorflow")
        try:
            module = resolve(HIDDEN.get(name, name))
        except MissingName as error:
            # Without `name=`, which would make `from x import y` replace this message.
            raise ModuleNotFoundError(str(error)) from None
        if not isinstance(module, ModuleType):
            return None
        return ModuleSpec(name, Alias(lambda: module), is_package=True)  # type: ignore[arg-type]


class _MovedModules:
    """It is asked last, so a private module that this TensorFlow still has is never replaced."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parent, _, attribute = name.rpartition(".")
        is_in_a_namesake = parent.partition("tensorflow.")[2] in NAMESAKES and isinstance(
            getattr(sys.modules.get(parent), attribute, None), ModuleType
        )
        if not (is_in_a_namesake or moves.had_moves(name)):
            return None
        return ModuleSpec(name, Alias(lambda: resolve(name)), is_package=True)  # type: ignore[arg-type]
