"""DINOv2 (Oquab et al. 2023): a vision transformer that was trained on photographs, without labels.

It is built from plain operations on its published weights, so it needs no PyTorch and can be exported.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.system.deferred import tf

HEAD_UNITS, EPSILON = 64, 1e-6
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of its training images' colours


def tokens(weights: Arrays, images: Any) -> Any:
    """From `[batch, side, side, 3]` bytes to `[batch, 1 + patches, units]`: a token for the whole image,
    then one for each patch, row by row."""
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    patch, units = len(kernel), kernel.shape[-1]
    across = int(images.shape[1]) // patch
    count, heads = 1 + across**2, units // HEAD_UNITS

    def dense(name: str, x: Any) -> Any:
        return tf.nn.bias_add(x @ weights[f"{name}.weight"].T.copy(), weights[f"{name}.bias"])

    def norm(name: str, x: Any) -> Any:
        x -= tf.reduce_mean(x, 1, keepdims=True)
        x *= tf.rsqrt(tf.reduce_mean(x * x, 1, keepdims=True) + EPSILON)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attend(name: str, x: Any) -> Any:
        parts = (dense(f"{name}.attention.{part}", x) for part in ("query", "key", "value"))
        by_head = (tf.reshape(part, [-1, count, heads, HEAD_UNITS]) for part in parts)
        queries, keys, values = (tf.transpose(part, [0, 2, 1, 3]) for part in by_head)
        shares = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) * HEAD_UNITS**-0.5)
        mixed = tf.reshape(tf.transpose(shares @ values, [0, 2, 1, 3]), [-1, units])
        return dense(f"{name}.output.dense", mixed)

    x = (tf.cast(images, tf.float32) / 255 - MEANS) / DEVIATIONS
    x = tf.nn.conv2d(x, kernel, [1, patch, patch, 1], "VALID")
    x = tf.pad(tf.reshape(x, [-1, count - 1, units]), [[0, 0], [1, 0], [0, 0]])
    x = tf.reshape(x + _offsets(weights, across), [-1, units])
    for index in range(sum(name.endswith("norm1.bias") for name in weights)):
        at = f"encoder.layer.{index}"
        seen = attend(f"{at}.attention", norm(f"{at}.norm1", x))
        x += seen * weights[f"{at}.layer_scale1.lambda1"]
        hidden = dense(f"{at}.mlp.fc1", norm(f"{at}.norm2", x))
        hidden *= 0.5 + 0.5 * tf.math.erf(hidden * 0.5**0.5)
        x += dense(f"{at}.mlp.fc2", hidden) * weights[f"{at}.layer_scale2.lambda1"]
    return tf.reshape(norm("layernorm", x), [-1, count, units])


def _offsets(weights: Arrays, across: int) -> np.ndarray:
    """What is added to each token: its place, which was learned for a finer grid, and its bias."""
    (places,) = weights["embeddings.position_embeddings"]
    side = round((len(places) - 1) ** 0.5)
    resize = _bicubic(side, across)
    grid = np.einsum("ai,ijc,bj->abc", resize, places[1:].reshape(side, side, -1), resize)
    patches = grid.reshape(across**2, -1) + weights["embeddings.patch_embeddings.projection.bias"]
    first = places[:1] + weights["embeddings.cls_token"][0]
    return np.concatenate([first, patches]).astype(np.float32)


def _bicubic(size: int, wanted: int) -> np.ndarray:
    """`[wanted, size]` shares, as PyTorch interpolates."""
    taps = np.arange(-2, size + 2)
    d = np.abs((np.arange(wanted)[:, None] + 0.5) * size / wanted - 0.5 - taps)
    shares = np.where(
        d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2 * (d < 2)
    )
    return shares @ np.eye(size)[taps.clip(0, size - 1)]
