"""The parts of a reward on objects. It is explained as one on vectors, with each kind named by its colour."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from rlhp.analysis import ranking
from rlhp.analysis.explaining import vectors
from rlhp.core.bundle import Arrays
from rlhp.core.specs import EnvSpec
from rlhp.envs.names import Feature, Names
from rlhp.feedback.clips import Clip
from rlhp.nn.objects import BETWEEN, OWN
from rlhp.nn.palette import KINDS
from rlhp.reward.images.predictors import ImagePredictors
from rlhp.reward.scale import Scale

COLOURS = {
    "black": (10, 10, 10),
    "dark grey": (70, 70, 70),
    "grey": (140, 140, 140),
    "white": (240, 240, 240),
    "red": (220, 45, 45),
    "orange": (245, 140, 30),
    "yellow": (240, 220, 50),
    "green": (60, 200, 60),
    "dark green": (20, 100, 30),
    "cyan": (60, 220, 220),
    "blue": (60, 110, 235),
    "dark blue": (20, 20, 130),
    "purple": (160, 50, 180),
    "pink": (245, 150, 190),
    "brown": (140, 90, 45),
}


def _kind_names(weights: Arrays) -> list[str]:
    """By each one's commonest colour. The last is for whatever has none of them."""
    words = []
    for kind in range(KINDS):
        first = np.argmax(weights["kinds"] == kind)
        shown = weights["colours"][first][weights["masks"][first] > 0]
        colour = shown if len(shown) == 3 else shown.sum() / max(1, len(shown))
        words.append(min(COLOURS, key=lambda x: np.square(np.subtract(COLOURS[x], colour)).sum()))
    counts = [words[:at].count(word) for at, word in enumerate(words)]
    return [word + f" {1 + count}" * (count > 0) for word, count in zip(words, counts)] + ["other"]


def features_of(weights: Arrays, start: int) -> list[Feature]:
    """Of `Objects` with those weights, as the columns of a vector from `start` on."""
    kinds, every = _kind_names(weights), []
    for kind in kinds:
        every += [f"{what} of {kind}" for what in OWN]
        for anchor in weights["anchors"].astype(int):
            every += [f"{what} from {kinds[anchor]} to {kind}" for what in BETWEEN]
    picks = weights["picks"].astype(int)
    return [Feature(every[pick - 1], (start + at,)) for at, pick in enumerate(picks[picks > 0])]


def parts_of(
    ensemble: ImagePredictors,
    scale: Scale,
    clips: Iterable[Clip],
    usual: int,
    spec: EnvSpec,
    names: Names,
) -> list[vectors.Part]:
    """None if events or the user's own functions are part of the reward, since those need the images."""
    if ensemble.has_events or ensemble.given.names or len(ensemble.basis.base_terms):
        return []
    read = ranking.cut_alike([*map(ensemble.without_images, clips)], usual)
    found = features_of(ensemble.objects.weights(), spec.vector_size)
    names = names._replace(observed=names.observed + found)
    return vectors.parts_of(ensemble, scale, read, spec, names) if read else []
