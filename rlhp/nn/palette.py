"""Find, in some frames, the background and the colours of what moves in front of it.

A pixel is taken to be the background, covered to some share by one colour. So an edge, or an object
thinner than a pixel, still belongs to its object, and places it more finely than the pixels do.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from scipy import ndimage
from scipy.cluster import hierarchy

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part

COLOURS, KINDS = 14, 7  # the most; similar colours make one kind
PLAIN = 48.0  # grey levels, of a change that is easy to see


def covering(
    changes: Any, behind: Any, colours: Any, masks: Any, clip: Callable[..., Any] = np.clip
) -> tuple[Any, Any, Any]:
    """For pixels that differ by `changes` from the background `behind` them, both `[channels, pixels]`, and
    for `[colours, channels]` that show in the channels of their `masks`. It gives three `[colours, pixels]`:
    the share that the colour would cover, the squared change which that explains, and its squared contrast."""
    along = colours @ changes - masks @ (changes * behind)
    contrasts = masks @ (behind * behind) - (2 * colours) @ behind + colours**2 @ (1 + 0 * behind)
    contrasts = clip(contrasts, 1.0, 1e30)
    shares = clip(along / contrasts, 0.0, 1.0)
    return shares, shares * (2 * along - shares * contrasts), contrasts


class Palette(Part):
    PIXELS, CANDIDATES = 20_000, 100
    # Grey levels, of a change that counts: without noise, and at most. To a moving camera all is noise.
    FAINTEST = 6.0, 36.0
    ABOVE_NOISE = 12.0  # times its usual square
    TOLERANCE = 0.25  # of a pixel's change, that its colour may leave unexplained
    LEAST_AREA = 0.3  # pixels of a usual frame, that a colour must explain
    SAME_KIND, SHADING = 45.0, 0.5  # grey levels; and how much less a change of brightness counts

    @classmethod
    def found_in(cls, frames: np.ndarray, rng: np.random.Generator) -> Arrays:
        """From `[frames, height, width, channels]` bytes. Colours that are not needed have empty masks."""
        frames = frames.astype(np.float32)
        background = cls._background(frames)
        sizes = np.square(frames - background).sum(axis=3)
        noise = np.quantile(np.median(sizes, axis=0), 0.25)
        floor = np.array(np.clip(cls.ABOVE_NOISE * noise, *np.square(cls.FAINTEST)))
        colours, masks = cls._colours(frames, background, sizes, floor, rng)
        found = {"background": background, "floor": floor, "colours": colours, "masks": masks}
        return {**found, "kinds": cls._kinds(colours, masks)}

    @classmethod
    def _background(cls, frames: np.ndarray) -> np.ndarray:
        """The usual frame holds whatever mostly stays where it began. So a pixel that stands out, and has
        been seen to look like its surroundings, is taken to be that."""

        def likest(image: np.ndarray) -> np.ndarray:
            nearest = np.square(frames - image).sum(axis=3).argmin(axis=0)
            return np.take_along_axis(frames, nearest[None, :, :, None], 0)[0]

        usual = likest(np.median(frames, axis=0))
        coarse = usual[::2, ::2]
        around = ndimage.median_filter(coarse, (len(coarse) // 2 + 1,) * 2 + (1,), mode="mirror")
        around = around.repeat(2, 0).repeat(2, 1)[: len(usual), : usual.shape[1]]
        bare = likest(around)
        gaps, least = (np.linalg.norm(x - around, axis=2) for x in (usual, bare))
        is_hidden = gaps > np.maximum(2 * least, max(PLAIN / 2, 3 * np.median(gaps)))
        return np.where(is_hidden[:, :, None], bare, usual)

    @classmethod
    def _colours(
        cls,
        frames: np.ndarray,
        background: np.ndarray,
        sizes: np.ndarray,
        floor: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """They and their masks, `[2, colours, channels]`. Each is the one that explains the most pixels
        of those that are left."""
        count, height, width, channels = frames.shape
        chosen = np.zeros((2, COLOURS, channels), np.float32)
        changed = np.argwhere(sizes > floor)
        at, rows, columns = changed[rng.permutation(len(changed))[: cls.PIXELS]].T
        seen, size = frames[at, rows, columns], sizes[at, rows, columns]
        behind = background[rows, columns]
        # Amid its own colour, a pixel is wholly covered. That tells grey from the edge of white.
        is_amid = np.ones(len(seen), bool)
        for down, right in (0, 1), (1, 0), (0, -1), (-1, 0):
            beside = frames[at, (rows + down) % height, (columns + right) % width]
            is_amid &= np.square(beside - seen).sum(axis=1) < floor + 0.01 * size
        areas = np.minimum(1, size / PLAIN**2) * len(changed) / count / max(1, len(at))
        cameras = np.arange(channels) // 3 * (channels % 3 == 0)
        own_cameras = cameras[np.abs(seen - behind).argmax(axis=1), None]
        explained = np.zeros(len(seen), np.float32)
        for number in range(COLOURS):
            chances = areas * (1 - explained.astype(float))
            if chances.sum() < cls.LEAST_AREA:
                break
            drawn = rng.choice(len(seen), cls.CANDIDATES, p=chances / chances.sum())
            masks = (own_cameras[drawn] == cameras).astype(np.float32)
            colours = seen[drawn] * masks
            shares, gains, contrasts = covering((seen - behind).T, behind.T, colours, masks)
            left = size - gains + is_amid * (1 - shares) ** 2 * contrasts
            fits = np.exp(-np.square(left / (cls.TOLERANCE**2 * size + floor / 2)).clip(0, 30))
            worths = np.maximum(fits - explained, 0) @ areas
            best = worths.argmax()
            if worths[best] < cls.LEAST_AREA:
                break
            chosen[:, number] = colours[best], masks[best]
            explained = np.maximum(explained, fits[best])
        return chosen

    @classmethod
    def _kinds(cls, colours: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Each colour's. The kind of the first colour comes first, and so on."""
        kinds, used = np.zeros(COLOURS), np.count_nonzero(masks.any(axis=1))
        if used > 1:
            colours, masks = colours[:used], masks[:used]
            greys = masks * (colours.sum(axis=1) / masks.sum(axis=1))[:, None]
            tree = hierarchy.linkage(
                np.hstack([colours - cls.SHADING * greys, 1000 * masks]), "average"
            )
            apart = max([cls.SAME_KIND, *tree[: max(0, used - KINDS), 2]])
            groups = hierarchy.fcluster(tree, apart, "distance").tolist()
            kinds[:used] = [[*dict.fromkeys(groups)].index(group) for group in groups]
        return kinds
