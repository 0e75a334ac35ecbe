"""The public functions and classes whose parameters have moved, or changed name or default, since 1.15."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from tf1compat.legacy.calls import as_before

# Names -> the arguments of `as_before`.
OF_TENSORFLOW: dict[str, dict[str, Any]] = {
    "matmul linalg.matmul": {"later": "output_type grad_a grad_b"},
    "math.top_k nn.top_k": {"later": "index_type"},
    "numpy_function": {"later": "stateful"},
    "scatter_nd manip.scatter_nd tensor_scatter_add tensor_scatter_nd_add tensor_scatter_sub "
    "tensor_scatter_nd_sub": {"later": "bad_indices_policy"},
    "image.adjust_jpeg_quality": {"later": "dct_method"},
    "config.experimental.set_virtual_device_configuration": {
        "renamed": {"virtual_devices": "logical_devices"}
    },
    "distribute.cluster_resolver.SlurmClusterResolver": {
        "defaults": {"gpus_per_node": 1, "gpus_per_task": 1}
    },
    "random.experimental.create_rng_state": {"renamed": {"algorithm": "alg"}},
}
OF_KERAS: dict[str, dict[str, Any]] = {
    "layers.Conv1D layers.Conv2D layers.Conv3D": {"later": "groups"},
    "layers.Conv3DTranspose layers.DepthwiseConv2D": {"later": "dilation_rate"},
    "layers.ConvLSTM2D": {"later": "return_state"},
    "losses.BinaryCrossentropy losses.CategoricalCrossentropy": {"later": "axis"},
    "losses.SparseCategoricalCrossentropy": {"later": "ignore_class"},
    "losses.KLDivergence": {"defaults": {"name": "kullback_leibler_divergence"}},
    "losses.LogCosh": {"defaults": {"name": "logcosh"}},
    "experimental.LinearModel": {"defaults": {"kernel_initializer": "glorot_uniform"}},
    "preprocessing.image.ImageDataGenerator": {"later": "interpolation_order"},
    "preprocessing.image.apply_affine_transform": {
        "defaults": {"row_axis": 0, "col_axis": 1, "channel_axis": 2}
    },
    "preprocessing.text.one_hot preprocessing.text.text_to_word_sequence": {
        "renamed": {"text": "input_text"}
    },
    "utils.GeneratorEnqueuer": {"renamed": {"sequence": "generator"}},
    "utils.model_to_dot utils.plot_model": {"later": "show_dtype"},
}


@functools.lru_cache(maxsize=None)
def patch_tensorflow(v1: Any) -> None:
    _patch(v1, OF_TENSORFLOW)


@functools.lru_cache(maxsize=None)
def patch_keras() -> None:
    _patch(importlib.import_module("tf_keras.api._v1.keras"), OF_KERAS)


def _patch(root: Any, table: dict[str, dict[str, Any]]) -> None:
    for names, changes in table.items():
        for *path, name in (dotted.split(".") for dotted in names.split()):
            owner = functools.reduce(getattr, path, root)
            thing = getattr(owner, name, None)
            if isinstance(thing, type):  # The class keeps its identity.
                owner, name, thing = thing, "__init__", vars(thing)["__init__"]
            if thing is not None:
                setattr(owner, name, as_before(thing, **changes))
