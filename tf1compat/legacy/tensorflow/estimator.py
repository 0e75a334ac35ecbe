"""Let the tensorflow-estimator package, which ended with TensorFlow 2.15, load on later ones."""

from __future__ import annotations

import builtins
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NoReturn

from tf1compat.core.imports import Interposed

PACKAGE = "tensorflow_estimator"
_OPTIMIZERS = "Adagrad Adam Ftrl Momentum ProximalAdagrad RMSProp StochasticGradientDescent"


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name.split(".")[0] == PACKAGE else None
        if spec is not None and spec.loader is not None:
            spec.loader = Interposed(spec.loader, _execute)
        return spec


def _execute(loader: Any, module: ModuleType) -> None:
    if module.__name__ == PACKAGE:
        _restore_exports()
        for name, content in _DROPPED.items():
            _supply(f"tensorflow.python.{name}", content)
    # Only these modules see the difference, whichever thread imports them.
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    loader.exec_module(module)


def _import(name: str, *args: Any, **kwargs: Any) -> ModuleType:
    """Estimator is written in the version 2 API, which the launcher has replaced at the top."""
    module = builtins.__import__(name, *args, **kwargs)
    return module.compat.v2 if name == "tensorflow" else module


def _restore_exports() -> None:
    from tensorflow.python.util import tf_export

    api = vars(tf_export).setdefault("ESTIMATOR_API_NAME", "estimator")
    for table, suffix in ((tf_export.API_ATTRS, ""), (tf_export.API_ATTRS_V1, "_v1")):
        row = (f"_estimator_api_names{suffix}", f"_estimator_api_constants{suffix}")
        table.setdefault(api, tf_export._Attributes(*row))


def _supply(name: str, content: dict[str, Any]) -> None:
    parent, _, attribute = name.rpartition(".")
    package = importlib.import_module(parent)
    if not PathFinder.find_spec(name, package.__path__):
        module = sys.modules.setdefault(name, ModuleType(name))
        vars(module).update(content)
        setattr(package, attribute, module)


def _init_run_config(config: Any, tf_config: dict[str, Any]) -> None:
    """Called for a `RunConfig` with a strategy. Within one task, that needs no coordinator."""
    jobs = tf_config.get("cluster")
    if config._experimental_distribute or (
        jobs and config._train_distribute and "master" not in jobs
    ):
        raise NotImplementedError(
            "TensorFlow has removed what runs an Estimator's tf.distribute strategy over several "
            "tasks. Leave the strategy out of RunConfig, so that the cluster trains through its "
            "ps, or run the program on TensorFlow 1.15."
        )
    config._distribute_coordinator_mode = None
    config._init_distributed_setting_from_environment_var(tf_config)
    config._maybe_overwrite_session_config_for_distributed_training()


def _refuse_tpu_embeddings(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "TensorFlow has removed Estimator's TPU embeddings. Use tf.feature_column.embedding_column."
    )


# A module under tensorflow.python that Estimator imports -> what it needs of it, without a TPU.
_DROPPED: dict[str, dict[str, Any]] = {
    "distribute.estimator_training": {
        "init_run_config": _init_run_config,
        "should_run_distribute_coordinator": lambda config: False,
    },
    "tpu.session_support": {},
    "tpu.tpu_embedding_gradient": {},
    "tpu.tpu_embedding": {
        name: type(name, (), {"__init__": _refuse_tpu_embeddings})
        for name in (f"{optimizer}Parameters" for optimizer in _OPTIMIZERS.split())
    },
}
