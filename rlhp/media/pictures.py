"""Single images, brought to the form that people are shown."""

from __future__ import annotations

import numpy as np
from PIL import Image

MAX_PICTURE_SIDE = 400


def as_picture(picture: np.ndarray) -> np.ndarray:
    """RGB bytes, no larger than people need."""
    if picture.dtype != np.uint8:
        scale = 255 if picture.dtype.kind == "f" and picture.max() <= 1 else 1
        picture = np.clip(picture * scale, 0, 255).astype(np.uint8)
    image = Image.fromarray(picture).convert("RGB")
    image.thumbnail((MAX_PICTURE_SIDE, MAX_PICTURE_SIDE), Image.Resampling.BOX)
    return np.asarray(image)
