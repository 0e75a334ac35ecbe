"""Boil a frame's tokens down to the numbers that a linear reward reads.

The *scene* is the whole image's main directions of change, which join the observation's vector. A
*likeness* is how like an exemplar, such as a patch that shows a gripped block, the likest patch is.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-6)


def _whole(tokens: Any, xp: Any) -> Any:
    """`[frames, features]`: each camera's token for the whole image, and the mean of its patches."""
    both = xp.concatenate([tokens[:, :, 0], xp.mean(tokens[:, :, 1:], 2)], 2)
    return xp.reshape(both, [-1, int(both.shape[1]) * int(both.shape[2])])


class Features(Part):
    SCENE_FEATURES, EXEMPLARS = 16, 1024
    MOST_STRETCHES = 600  # that those are chosen from
    CHANGE_POWER = 3  # of how new a patch is, in its chance to become an exemplar

    @classmethod
    def chosen_for(cls, clips: Sequence[np.ndarray], rng: np.random.Generator) -> Arrays:
        """From the tokens of some clips' frames. Exemplars are drawn where a patch is unlike any in the
        frame before: a moving camera only shifts patches, but what happens makes new ones."""
        stretches = [tokens[at : at + 2] for tokens in clips for at in range(len(tokens) - 1)]
        stretches = [stretches[i] for i in rng.permutation(len(stretches))[: cls.MOST_STRETCHES]]
        wholes = np.concatenate([_whole(x.astype(np.float32), np) for x in stretches])
        middle = np.mean([x[:, :, 1:].mean((0, 1, 2), np.float32) for x in stretches], axis=0)
        each = (_unit(x[:, :, 1:] - middle) for x in stretches)
        changes = np.array([1 - (now @ was.swapaxes(1, 2)).max(2) for was, now in each], float)
        chances = changes.ravel().clip(1e-3) ** cls.CHANGE_POWER
        drawn = rng.choice(
            len(chances), min(cls.EXEMPLARS, len(chances)), False, chances / chances.sum()
        )
        places = zip(*np.unravel_index(drawn, changes.shape))
        exemplars = np.array([stretches[i][1, camera, 1 + patch] for i, camera, patch in places])
        directions = np.linalg.svd(wholes - wholes.mean(axis=0), full_matrices=False)[2]
        return {
            "patch_middle": middle,
            "exemplars": _unit(exemplars - middle).T.copy(),
            "scene_middle": wholes.mean(axis=0),
            "scene_directions": directions[: cls.SCENE_FEATURES].T.copy(),
        }


def described(tokens: Any, arrays: Arrays, xp: Any = np) -> tuple[Any, Any]:
    """The scenes and the likenesses, `[frames, ...]`. `xp` is numpy, or what an export has in its place."""
    scenes = (_whole(tokens, xp) - arrays["scene_middle"]) @ arrays["scene_directions"]
    _, cameras, count, units = tokens.shape
    patches = xp.reshape(tokens[:, :, 1:], [-1, units]) - arrays["patch_middle"]
    patches /= xp.sum(patches * patches, 1)[:, None] ** 0.5 + 1e-6
    shape = [-1, cameras * (count - 1), arrays["exemplars"].shape[1]]
    return scenes, xp.max(xp.reshape(patches @ arrays["exemplars"], shape), 1)
