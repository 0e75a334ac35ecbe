"""Where a reward on the pretrained encoder looks. Encoding a frame for each hidden square would take
minutes, so the tokens of its patches are hidden in place of its pixels."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from rlhp.analysis.explaining.looking import Looks, squares_of
from rlhp.feedback.clips import Clip
from rlhp.reward.encoded.predictors import Encoded, EncodedPredictors
from rlhp.reward.linear.basis import Steps
from rlhp.reward.scale import Scale

SIDE, CLIPS = 6, 8


def looks_of(ensemble: EncodedPredictors, scale: Scale, clips: Sequence[Clip]) -> Looks:
    """At the most unusually rewarded of the encoded frames of each clip."""

    def rewards(one: Encoded) -> np.ndarray:
        return scale(ensemble.of_steps(one.read(ensemble.basis.arrays)))

    encoded = [ensemble.encoded(clip) for clip in clips]
    each = [rewards(x).mean(axis=0)[x.places[1:] - 1] for x in encoded]
    oddness = [np.abs(x - np.median(np.concatenate(each))) for x in each]
    patch = np.mean([x.tokens[:, :, 1:].mean((0, 1, 2), np.float32) for x in encoded], axis=0)
    vector = np.median(np.concatenate([x.steps.after for x in encoded]), axis=0)
    images, changes = [], []
    for at in np.argsort([-x.max() for x in oddness]):
        one = _stretch(encoded[at], int(oddness[at].argmax()))
        side = int(math.sqrt(one.tokens.shape[2] - 1))
        squares = np.append(-1, squares_of((side, side), SIDE))[:, None]  # the first is the whole's
        tried = [
            one._replace(tokens=np.where(squares == x, patch, one.tokens)) for x in range(SIDE**2)
        ]
        usual = np.broadcast_to(vector, one.steps.after.shape)
        tried.append(one._replace(steps=one.steps._replace(before=usual, after=usual)))
        changes.append(np.transpose([rewards(x)[:, -1] for x in tried] - rewards(one)[:, -1]))
        images.append(
            clips[at].next_frames["image"][encoded[at].places[oddness[at].argmax() + 1] - 1]
        )
    return Looks.of(np.array(images), np.stack(changes, axis=1))


def _stretch(whole: Encoded, number: int) -> Encoded:
    """The steps from one encoded frame to the next."""
    first, last = whole.places[number : number + 2]
    steps = Steps(*(array[first:last] for array in whole.steps))
    return Encoded(steps, np.array([0, last - first]), whole.tokens[number : number + 2])
