"""Ask what the members of the reward leave most in doubt."""

from __future__ import annotations

import numpy as np
from scipy import special

from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.choosing.chooser import Chooser, ClipReturns, Question


def disagreement(leads: np.ndarray) -> np.ndarray:
    """The variance over members of the chance that left wins, from `[members, pairs]`."""
    return special.expit(leads).var(axis=0)


class Uncertainty:
    """What many members leave open about some clips' `returns`, `[members, clips]`, taken as Gaussian.

    A question is worth the variance that its answer is expected to remove from all the clips. A clip
    unlike any that was labelled has much variance, so the questions follow what the agent finds.
    People misjudge a lead by `noise` times the clips' spread, or by what they have shown, and by
    `blur` times its square.
    """

    def __init__(
        self, returns: np.ndarray, answers: AnswerModel, noise: float, blur: float
    ) -> None:
        centred = returns - returns.mean(axis=1, keepdims=True)
        self._means = centred.mean(axis=0)
        self._errors = (centred - self._means) / np.sqrt(len(returns))
        shown = min((answers.unit * habits.noise for habits in answers.learned.values()), default=0)
        self._noise = max(noise**2 * np.square(centred).mean(), shown**2) + 1e-12
        self._answers, self._blur = answers, blur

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
        return gains * (self._errors @ self._errors.T @ errors * errors).sum(axis=0)

    def expect_answer(self, left: int, right: int) -> None:
        """So that the next question is about something else."""
        errors, (gain,) = self._gains(np.array([left]), np.array([right]))
        variance = np.square(errors).sum() + 1e-12
        shrink = (1 - np.sqrt(1 - gain * variance)) / variance
        self._errors = self._errors - shrink * errors @ (errors.T @ self._errors)


class Disagreement(Chooser):
    """A few members say only whether they agree. Many also say what else an answer would settle."""

    CANDIDATES = 10  # with few members
    MANY_MEMBERS, MANY_CANDIDATES = 16, 2000
    DRAWN_CLIPS = 300  # that the many candidates are made of, with
    STRANGE_CLIPS, SEARCHED_STEPS = (
        30,
        20_000,
    )  # so many that are most in doubt, of the newest steps
    NOISE, BLUR = 0.15, 0.02  # see `Uncertainty`
    REUSE = (
        0.7  # of its worth that a pair keeps for each question that one of its clips has been in
    )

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

    def _most_telling(self) -> Question | None:
        if self._open is None or self._open[0] != self.pool[-1]:
            drawn = self.draw((min(self.DRAWN_CLIPS, len(self.pool)),)).tolist()
            ids = np.array([*dict.fromkeys(self._strangest() + drawn)])
            returns = self.returns_of(ids.tolist())
            self._open = (
                self.pool[-1],
                ids,
                Uncertainty(returns, self.answers, self.NOISE, self.BLUR),
            )
        _, ids, uncertainty = self._open
        # The first clips are the stranger and the newer ones, and most candidates have one of those.
        left, right = (len(ids) * self.rng.random((2, self.MANY_CANDIDATES)) ** 1.5).astype(int)
        uses = np.array([self.uses[clip_id] for clip_id in ids.tolist()])
        worths = uncertainty.worths(left, right) * self.REUSE ** (uses[left] + uses[right])
        for best in np.argsort(-worths):
            pair = int(ids[left[best]]), int(ids[right[best]])
            if self.may_ask(*pair):
                uncertainty.expect_answer(left[best], right[best])
                return pair
        return None
