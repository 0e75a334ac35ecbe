"""`python -m tf1compat.session.probe DEVICE`: exit 0 only if the device computes what training needs."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tf1compat.core.runtime import load

if __name__ == "__main__":
    load(keras=False)

from tf1compat.core.backend import tf
from tf1compat.session.devices import DeviceError, keep_to, pinned_graph
from tf1compat.session.session import Session


def _trials(images: Any, kernel: Any) -> dict[str, tuple[Any, float]]:
    """By name, a tensor and the value of its every element when both inputs are all ones."""
    # cuDNN keeps convolutions and pooling in separate libraries, and cuBLAS does the product.
    convolved = tf.nn.conv2d(images, kernel, [1, 1, 1, 1], "VALID")
    rows = tf.reshape(convolved, [36, 4])
    total = tf.reduce_sum(tf.matmul(rows, rows, transpose_a=True))
    four = rows / 9
    return {
        "a convolution": (total, 16 * 36**3),
        "its gradient": (tf.gradients(total, kernel)[0], 8 * 36**2),
        "pooling": (tf.nn.avg_pool(convolved, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), 36),
        # TensorFlow 2 compiles these as they first run, for which it needs libdevice and ptxas.
        "sqrt": (tf.sqrt(four), 2),
        "exp": (tf.exp(four), np.exp(4)),
        "pow": (tf.pow(four, four), 256),
    }


def main(device: str) -> int:
    keep_to(device)
    with pinned_graph(device).as_default() as graph:
        inputs = [tf.placeholder(tf.float32, shape) for shape in ([1, 8, 8, 4], [3, 3, 4, 4])]
        trials = _trials(*inputs)
    try:
        with Session(graph=graph, device=device) as session:
            fetches = {name: tensor for name, (tensor, _) in trials.items()}
            results = session.run(fetches, {x: np.ones(x.shape.as_list()) for x in inputs})
    except (tf.errors.OpError, DeviceError) as error:
        print(_gist(getattr(error, "message", str(error))))
        return 1
    for name, (_, expected) in trials.items():
        if not np.allclose(results[name], expected, rtol=1e-2):
            print(f"{name} gave {np.ravel(results[name])[:4]}, not {expected:g}")
            return 1
    return 0


def _gist(message: str) -> str:
    """One line, without the stack of Python calls that TensorFlow 2 puts before the cause."""
    message = message.partition("\n\ntf1compat:")[0].partition("Original stack trace")[0]
    lines = [line for line in message.splitlines() if not line.lstrip().startswith("File ")]
    return " ".join(" ".join(lines).split())[:1000]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
