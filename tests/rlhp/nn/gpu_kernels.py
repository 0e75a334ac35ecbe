"""What TensorFlow's registry says can run on a card.

The legacy runtime's wheel is built without CUDA, so its tests read a record of the same release's build with
it. To make that, run this file in an environment with tensorflow-gpu==1.15.5; it needs no card.
"""

import functools
import gzip
import json
from pathlib import Path

import tensorflow
from tensorflow.python.framework import kernels

RECORD = Path(__file__).with_name("gpu_kernels_1_15.json.gz")


def _registered():
    found = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in ("GPU", "DEFAULT") and not kernel.label:
            types = {x.name: list(x.allowed_values.list.type) for x in kernel.constraint}
            found.setdefault(kernel.op, []).append(types)
    return found


@functools.lru_cache(maxsize=None)
def registry():
    """By operation, the types that each kernel allows each attribute. None if that is not known."""
    if tensorflow.test.is_built_with_cuda():
        return _registered()
    is_recorded = tensorflow.__version__.startswith("1.15.")
    return json.loads(gzip.decompress(RECORD.read_bytes())) if is_recorded else None


def runs_on_a_card(op):
    attributes = op.node_def.attr
    return any(
        all(attributes[name].type in types for name, types in kernel.items() if name in attributes)
        for kernel in registry().get(op.type, ())
    )


if __name__ == "__main__":
    assert tensorflow.test.is_built_with_cuda() and tensorflow.__version__ == "1.15.5"
    with gzip.GzipFile(RECORD, "wb", mtime=0) as file:
        file.write(json.dumps(_registered(), sort_keys=True).encode())
