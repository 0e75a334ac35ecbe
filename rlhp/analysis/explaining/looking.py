"""Where in the frame a reward looks: how much it changes when each square is hidden in turn. A square
is hidden behind the usual picture, so what never changes counts for nothing."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

import numpy as np

from rlhp.analysis.explaining.quantities import Sample
from rlhp.analysis.explaining.vectors import SMALLEST_SHARE, Part
from rlhp.core.specs import Frames, select
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.reward.model import Predictors
from rlhp.reward.scale import Scale
from rlhp.system.printing import counted

SIDE, STEPS = 12, 24  # squares along a side, and steps that are looked at
CLIPS, CLIP_STEPS, USUAL_FRAMES = 24, 25, 200
NINTHS = (
    *("top left", "top", "top right", "left", "middle", "right"),
    *("bottom left", "bottom", "bottom right"),
)
NOTABLE = 0.15  # the share of a ninth of the frame, for it to be named


class Looks(NamedTuple):
    """For some steps, the most striking first: the `images` that they led to, and each member's change
    when a square is hidden, `[members, steps, rows, columns]`. `by_vector`, `[members, steps]`, is its
    change when any vector is the usual one."""

    images: np.ndarray
    by_square: np.ndarray
    by_vector: np.ndarray

    @classmethod
    def of(cls, images: np.ndarray, changes: np.ndarray) -> Looks:
        """From `[members, steps, squares + 1]`: for each square, row by row, and then for the vector."""
        side = int(np.sqrt(changes.shape[2]))
        return cls(
            images, changes[:, :, :-1].reshape(len(changes), -1, side, side), changes[:, :, -1]
        )

    def sizes(self) -> np.ndarray:
        """Of the reward's own changes, `[steps, rows, columns]`."""
        return np.abs(self.by_square.mean(axis=0))


def squares_of(shape: Sequence[int], side: int) -> np.ndarray:
    """The number of the square that each place of a grid lies in."""
    rows, columns = (np.arange(size) * side // size for size in shape)
    return rows[:, None] * side + columns


def looks_of(ensemble: Predictors, scale: Scale, whole: Iterable[Clip]) -> Looks:
    """Half of the steps are the most unusually rewarded ones of their clips, and the others any."""
    rng = np.random.default_rng(0)
    clips = [x.part(max(0, len(x) - CLIP_STEPS), min(len(x), CLIP_STEPS)) for x in whole]
    sample = Sample.of(clips)
    rewards = scale(ensemble.clip_rewards(clips)).mean(axis=0)
    # What an ending adds is the same wherever it looks.
    oddness = np.abs(rewards - np.median(rewards)) * ~sample.steps.terminated[0]
    peaks = sample.starts + [x.argmax() for x in np.split(oddness, sample.starts[1:])]
    striking = peaks[np.argsort(-oddness[peaks])][: STEPS // 2]
    chosen = [*dict.fromkeys([*striking, *rng.permutation(len(rewards))])][:STEPS]
    frames = select(
        sample.steps.next_observations, np.s_[0, :: len(rewards) // USUAL_FRAMES + 1, -1]
    )
    usual = {part: np.median(x, axis=0).astype(x.dtype) for part, x in frames.items()}
    changes = np.stack(
        [
            _changes(ensemble, scale, sample.steps, at, usual)
            for at in counted(chosen, len(chosen), "Looking at step")
        ],
        axis=1,
    )
    return Looks.of(sample.steps.next_observations["image"][0, chosen, -1], changes)


def parts_of(looks: Looks, features: list[str]) -> list[Part]:
    """Shares are of all the change that hiding things makes."""

    def shares(by_square: np.ndarray, by_vector: np.ndarray) -> np.ndarray:
        third = by_square.shape[-1] // 3
        ninths = np.abs(by_square).sum(axis=0).reshape(3, third, 3, third).sum(axis=(1, 3))
        sizes = np.append(ninths, np.abs(by_vector).sum())
        return sizes / (sizes.sum() or 1)

    whole = shares(looks.by_square.mean(axis=0), looks.by_vector.mean(axis=0))
    each = np.array([*map(shares, looks.by_square, looks.by_vector)])

    def part(text: str, read: list[str], places: Any) -> Part:
        share, own = float(whole[places].sum()), each[:, places].sum(axis=1)
        return Part(text, read, share, float(np.mean(own > share / 2)))

    named = np.flatnonzero(whole[:-1] >= NOTABLE)
    parts = [part(f"looks at the {NINTHS[at]} of the frame", ["image"], [at]) for at in named]
    others = np.setdiff1d(np.arange(len(NINTHS)), named)
    text = "looks at other places in the frame" if parts else "looks all over the frame"
    parts += [
        part(text, ["image"], others),
        part("reads the numbers beside the image", features, [-1]),
    ]
    return sorted((x for x in parts if x.share > SMALLEST_SHARE), key=lambda x: -x.share)


def _changes(
    ensemble: Predictors, scale: Scale, steps: Transitions, at: int, usual: Frames
) -> np.ndarray:
    """`[members, squares + 1]`."""
    before, after = (select(frames, np.s_[:, at]) for frames in steps[::2])
    squares = squares_of(usual["image"].shape[:2], SIDE)
    differs = (np.vstack([before["image"][0], after["image"][0]]) != usual["image"]).any((0, 3))
    # The last two runs have the usual vector, and nothing hidden.
    tried = np.append(np.unique(squares[differs]), [SIDE**2, -1])

    def hidden(frames: Frames) -> Frames:
        copies = {part: x[None].repeat(len(tried), axis=0) for part, x in frames.items()}
        is_hidden = (squares == tried[:, None, None])[:, None, None, :, :, None]
        copies["image"] = np.where(is_hidden, usual["image"], copies["image"])
        if "vector" in copies:
            copies["vector"][-2] = usual["vector"]
        return copies

    actions, ends = (x[:, at : at + 1].repeat(len(tried), axis=0) for x in steps[1::2])
    rewards = scale(ensemble.rewards(Transitions(hidden(before), actions, hidden(after), ends)))
    changes = np.zeros((len(rewards), SIDE**2 + 1))
    changes[:, tried[:-1]] = rewards[:, :-1, 0] - rewards[:, -1]
    return changes
