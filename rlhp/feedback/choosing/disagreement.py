"""Ask what the members of the reward leave most in doubt."""

from __future__ import annotations

import collections
from typing import Any, Sequence

import numpy as np
from scipy import special

from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.choosing.chooser import Chooser, ClipReturns, Question, alike_clips
from rlhp.feedback.clips import Outline


def among_peers(returns: np.ndarray, groups: Any) -> np.ndarray:
    """`[members, clips]`, each less the mean of its group."""
    _, places = np.unique(groups, return_inverse=True)
    is_in = (places == np.arange(places.max() + 1)[:, None]).astype(returns.dtype)
    return returns - (returns @ is_in.T / is_in.sum(axis=1))[:, places]


def situations(outlines: Sequence[Outline]) -> tuple[list[int], list[int]]:
    """For `among_peers`: a number for the steps that each clip shows, and one for its twins, or else -1. What a
    member makes of the time of day or of the weather changes no policy. But an ending is set against
    anything, so with any of those all the clips are one group."""
    if any(x.terminates or x.origin is None for x in outlines):
        return [-1] * len(outlines), [-1] * len(outlines)
    counts = collections.Counter(outlines)
    numbers = {x: at if counts[x] > 1 else -1 for at, x in enumerate(counts)}
    peers = {x[:3]: at for at, x in enumerate(counts)}
    return [peers[x[:3]] for x in outlines], [numbers[x] for x in outlines]


def disagreement(leads: np.ndarray) -> np.ndarray:
    """The variance over members of the chance that left wins, from `[members, pairs]`."""
    return special.expit(leads).var(axis=0)


class Uncertainty:
    """What many members leave open about some clips' `returns`, `[members, clips]`, taken as Gaussian.

    A question is worth the variance that its answer is expected to remove from all the clips, each
    beside its twins. A clip
    unlike any that was labelled has much variance, so the questions follow what the agent finds.
    People misjudge a lead by `noise` times the clips' spread, or by what they have shown, and by
    `blur` times its square. A clip that is plainly poor counts less, since how poor it is changes no
    policy: half, at a `reach` times as far below the median as the good ones are above it. That does
    not hold for clips that terminate, whose worth says how much risk to take.
    """

    def __init__(
        self,
        returns: np.ndarray,
        outlines: Sequence[Outline],
        answers: AnswerModel,
        noise: float,
        blur: float,
        reach: float,
    ) -> None:
        starts, self._twins = situations(outlines)
        centred, terminate = (
            among_peers(returns, starts),
            np.array([x.terminates for x in outlines]),
        )
        self._means = centred.mean(axis=0)
        self._errors = (centred - self._means) / np.sqrt(len(returns))
        if self._means.any() and not terminate.any():
            # The members differ most in their mere size, which no answer shows, and which would make
            # the plainest pairs seem open. Beside an ending's, it matters.
            self._errors -= np.outer(
                self._errors @ self._means, self._means / (self._means @ self._means)
            )
        shown = min((answers.unit * habits.noise for habits in answers.learned.values()), default=0)
        self._noise = max(noise**2 * np.square(centred).mean(), shown**2) + 1e-12
        self._answers, self._blur = answers, blur
        middle, good = np.quantile(self._means, [0.5, 0.9])
        width = reach * (good - middle) + np.median(np.linalg.norm(self._errors, axis=0)) + 1e-12
        self._weights = 1 / (
            1 + np.square(np.maximum(middle - self._means, 0) * ~terminate / width)
        )

    def _gains(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' errors in each pair's lead, and the precision that its answer gives."""
        errors = self._errors[:, left] - self._errors[:, right]
        means = self._means[left] - self._means[right]
        total = np.square(errors).sum(axis=0) + self._noise + self._blur * means**2
        scores = means / np.sqrt(total)
        p_left = self._answers.chance_of_left(special.ndtr(scores))
        slope = (1 - 2 * self._answers.usual.slips) * np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi)
        return errors, slope**2 / (p_left * (1 - p_left) * total)

    def worths(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        errors, gains = self._gains(left, right)
        targets = among_peers(self._errors, self._twins)
        return gains * (targets * self._weights @ targets.T @ errors * errors).sum(axis=0)

    def expect_answer(self, left: int, right: int) -> None:
        """So that the next question is about something else."""
        errors, (gain,) = self._gains(np.array([left]), np.array([right]))
        variance = np.square(errors).sum() + 1e-12
        shrink = (1 - np.sqrt(1 - gain * variance)) / variance
        self._errors = self._errors - shrink * errors @ (errors.T @ self._errors)


class Disagreement(Chooser):
    """A few members say only whether they agree. Many also say what else an answer would settle."""

    REPEATS = 4
    CANDIDATES = 10  # with few members
    MANY_MEMBERS, MANY_CANDIDATES = 16, 2000
    DRAWN_CLIPS, MOST_CLIPS = 200, 400  # that the many are made of; and with their twins
    STRANGE_CLIPS, SEARCHED_STEPS = 30, 20_000  # that join them, as most in doubt of the newest
    NOISE, BLUR, REACH = 0.15, 0.02, 3.0  # see `Uncertainty`
    REUSE = 0.7  # of its worth that a pair keeps, for each earlier question about one of its clips

    def score_by(self, clip_returns: ClipReturns | None, members: int = 0) -> None:
        super().score_by(clip_returns, members)
        self._open: tuple[tuple[int, int], np.ndarray, Uncertainty] | None = None

    def pick(self) -> Question | None:
        return (
            self._most_telling() if self.members >= self.MANY_MEMBERS else None
        ) or super().pick()

    def best_of(self, candidates: list[Question]) -> Question:
        return candidates[disagreement(self.leads_of(candidates)).argmax()]

    def _strangest(self) -> list[int]:
        ids = [clip_id for clip_id, _ in self.pool][-self.SEARCHED_STEPS // self.store.clip_steps :]
        returns = self.returns_of(ids)
        variances = (returns - returns.mean(axis=1, keepdims=True)).var(axis=0)
        return [ids[index] for index in np.argsort(-variances)[: self.STRANGE_CLIPS]]

    def _with_twins(self, ids: list[int]) -> list[int]:
        """Each is followed by the clips of the pool that show the same steps from the same start."""
        twins = alike_clips({x: self.outline_of(x) for x, _ in self.pool}, from_one_seed=True)
        each = (x for one in ids for x in [one, *twins[one][-self.REPEATS :]])
        return [*dict.fromkeys(each)][: self.MOST_CLIPS]

    def _most_telling(self) -> Question | None:
        if self._open is None or self._open[0] != self.pool[-1]:
            some = self.draw((min(self.DRAWN_CLIPS, len(self.pool)),)).tolist()
            ids = np.array(self._with_twins(self._strangest() + some))
            returns = self.returns_of(ids.tolist())
            outlines = [*map(self.outline_of, ids.tolist())]
            if not self.REPEATS:
                outlines = [x._replace(origin=None) for x in outlines]
            self._open = (
                self.pool[-1],
                ids,
                Uncertainty(returns, outlines, self.answers, self.NOISE, self.BLUR, self.REACH),
            )
        _, ids, uncertainty = self._open
        # The first clips are the stranger and the newer ones, and most candidates have one of those.
        drawn = ids[(len(ids) * self.rng.random((self.MANY_CANDIDATES, 2)) ** 1.5).astype(int)]
        order, pairs = np.argsort(ids), self.matched(drawn, ids.tolist())
        left, right = order[np.searchsorted(ids, np.transpose(pairs), sorter=order)]
        uses = np.array([self.uses[clip_id] for clip_id in ids.tolist()])
        worths = uncertainty.worths(left, right) * self.REUSE ** (uses[left] + uses[right])
        for best in np.argsort(-worths):
            pair = int(ids[left[best]]), int(ids[right[best]])
            if self.may_ask(*pair):
                pair = pair if self.rng.random() < 0.5 else (pair[1], pair[0])
                uncertainty.expect_answer(left[best], right[best])
                return pair
        return None
