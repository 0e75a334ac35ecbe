"""Read Atari screens that someone else's emulator gives: raw or shrunk, in colour or grey."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image

from rlhp.core.specs import EnvSpec, Frames
from rlhp.envs.atari import emulator
from rlhp.system.errors import UsageError


class ScreenReader:
    """`shown` is 0 where the score is. Sums are whole numbers, so that an export can match them."""

    def __init__(self, spec: EnvSpec) -> None:
        game, self._side = emulator.AtariGame(spec.name, 0, spec), spec.image_shape[0]
        self.raw_shape, self.shown = game.picture().shape, np.ones((self._side, self._side))
        self.shown[game.score_box], self.has_colours = 0, spec.image_shape[2] > 1

    def overlaps(self, size: int) -> np.ndarray:
        """`[side, size]`; each row adds up to `size`."""
        return np.rint(emulator.area_weights(size, self._side).astype(float) * size)

    def require_screens(self, shape: tuple[int, ...]) -> None:
        widths = (self._side, emulator.SIDE, emulator.WIDTH)
        if len(shape) < 2 or shape[1] not in widths or shape[2:] not in ((), (1,), (3,)):
            raise UsageError(
                f"An Atari run needs single screens, raw {self.raw_shape} or 84 x 84, and these "
                f"have the shape {shape}. Resize them after rlhp has seen them."
            )
        if self.has_colours and shape[2:] != (3,):
            raise UsageError(
                "This run has learned from the game's colours, and these screens are grey. Give it "
                "coloured ones, or start a run with --no_colour."
            )

    def encode(self, screen: Any) -> Frames:
        self.require_screens(np.shape(screen))
        picture = Image.fromarray(np.squeeze(screen).astype(np.uint8))
        bands = picture.split() if self.has_colours else [picture.convert("L")]
        planes = np.array([*map(np.asarray, bands)])
        _, height, width = planes.shape
        sums = self.overlaps(height) @ planes @ self.overlaps(width).T
        means = (sums + height * width / 2) // (height * width) * self.shown
        return {"image": means.astype(np.uint8).transpose(1, 2, 0)}

    def encode_all(self, screens: Any) -> Frames:
        return {"image": np.array([self.encode(screen)["image"] for screen in screens])}
