"""The distortion of colours in YIQ space, with which ImageNet programs augment their pictures."""

from __future__ import annotations

from typing import Any

from tf1compat.core.backend import tf


def adjust_hsv_in_yiq(
    image: Any,
    delta_hue: Any = 0,
    scale_saturation: Any = 1,
    scale_value: Any = 1,
    name: str | None = None,
) -> Any:
    """`image` is `[..., 3]`, and the hue turns by `delta_hue` radians."""
    with tf.name_scope(name, "adjust_hsv_in_yiq"):
        image = tf.convert_to_tensor(image)
        floats = tf.image.convert_image_dtype(image, tf.float32)
        y, i, q = tf.unstack(tf.image.rgb_to_yiq(floats), 3, -1)
        angle = tf.cast(delta_hue, tf.float32)
        cos, sin = scale_saturation * tf.cos(angle), scale_saturation * tf.sin(angle)
        turned = scale_value * tf.stack([y, cos * i - sin * q, sin * i + cos * q], -1)
        return tf.image.convert_image_dtype(tf.image.yiq_to_rgb(turned), image.dtype)


def random_hsv_in_yiq(
    image: Any,
    max_delta_hue: float = 0,
    lower_saturation: float = 1,
    upper_saturation: float = 1,
    lower_value: float = 1,
    upper_value: float = 1,
    seed: int | None = None,
) -> Any:
    ranges = (
        (-max_delta_hue, max_delta_hue),
        (lower_saturation, upper_saturation),
        (lower_value, upper_value),
    )
    hue, saturation, value = (tf.random_uniform([], low, high, seed=seed) for low, high in ranges)
    return adjust_hsv_in_yiq(image, hue, saturation, value)
