"""Frames and actions back in the environment's own form, for the user's functions.

A run's spec is enough for it. Batches may have any leading axes, and keep them. What comes back is
the caller's to change.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.specs import EnvSpec, Frames
from rlhp.envs import spaces


def observations(spec: EnvSpec, frames: Frames) -> Any:
    """From single frames: of a stack, give the newest.

    Numbers have a float32's precision, and an image is the `[side, side, channels]` bytes that the
    networks see. A Dict has only the parts that the run observes.
    """
    if spec.is_game or "observation" not in spec.spaces:
        return frames["image" if spec.image_shape else "vector"].copy()
    return spaces.Observations.of(spec).decode(frames)


def actions(spec: EnvSpec, encoded: np.ndarray) -> Any:
    """As the environment got them: in its units, and within its bounds."""
    return spaces.Actions.of(spec).decode(encoded) if spec.spaces.get("action") else encoded.copy()
