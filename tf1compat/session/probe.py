"""`python -m tf1compat.probe DEVICE`: exit 0 only if the device computes a convolution rightly."""

from __future__ import annotations

import sys

import numpy as np

from tf1compat.core.backend import tf
from tf1compat.session.devices import DeviceError, pinned_graph
from tf1compat.session.session import Session


def main(device: str) -> int:
    with pinned_graph(device).as_default() as graph:
        images = tf.placeholder(tf.float32, [1, 8, 8, 4])
        kernel = tf.placeholder(tf.float32, [3, 3, 4, 4])
        rows = tf.reshape(tf.nn.conv2d(images, kernel, [1, 1, 1, 1], "VALID"), [36, 4])
        total = tf.reduce_sum(tf.matmul(rows, rows, transpose_a=True))
        fetches = [total, tf.gradients(total, kernel)]
    try:
        with Session(graph=graph, device=device) as session:
            got, _ = session.run(fetches, {x: np.ones(x.shape.as_list()) for x in (images, kernel)})
    except (tf.errors.OpError, DeviceError) as error:
        print(getattr(error, "message", str(error)).strip()[:500])
        return 1
    if not np.isclose(got, 16 * 36**3, rtol=1e-2):
        print(f"it gave {got}, not {16 * 36**3}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
