"""The answer model: the chance of each answer, given two clips' returns and who answers."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np
from scipy import special

from rlhp.core.parts import Part
from rlhp.feedback.labels import Label

ANSWERS = ("right", "equal", "left")  # the order of every table here

EARLIER = "\n"  # follows a name, for that labeller's answers in earlier lessons; no name holds one


class Habits(NamedTuple):
    """How a labeller answers. A field is a number, or an array or a tensor with one for each label.

    They see the left clip's lead through `noise`, and it looks even within `tie`. What looks better
    they turn round with the chance `slips`, and call equal with the chance `false_ties`. Of two that
    look even, they name each with the chance `guesses`. From -1 to 1, their `lean` is how far their
    slips and guesses favour the left.
    """

    noise: Any = 1.0
    tie: Any = 0.0
    slips: Any = 0.0
    false_ties: Any = 0.0
    guesses: Any = 0.0
    lean: Any = 0.0

    def said(self) -> list[list[Any]]:
        """The chance of each answer, in rows, when the pair looks as that of each column."""
        right, left, sure = 1 - self.lean, 1 + self.lean, 1 - self.false_ties
        return [
            [sure - left * self.slips, right * self.guesses, right * self.slips],
            [self.false_ties, 1 - 2 * self.guesses, self.false_ties],
            [left * self.slips, left * self.guesses, sure - right * self.slips],
        ]

    def chances(self, leads: Any, cdf: Callable[[Any], Any]) -> list[Any]:
        """Of each answer. `cdf` is that of the noise."""
        right, left = (cdf((side * leads - self.tie) / self.noise) for side in (-1, 1))
        even = 1 - right - left
        return [row[0] * right + row[1] * even + row[2] * left for row in self.said()]


class AnswerModel(Part):
    """`usual` are the habits that it expects of a labeller, and `learned` those that each has shown. Their
    `unit` is a lead in a reward trainer's returns. The noise is logistic, as in Bradley and Terry's
    model, unless it `is_gaussian`."""

    # What a labeller may have, times the usual.
    NOISES, TIES = (0.5, 1, 2, 4, 8), (0.25, 0.5, 1, 2, 4)
    DOUBLING_COST = 0.5  # in nats, of twice or half the usual; it grows as the square
    SURE_PAIRS, EVEN_PAIRS, LEANING_PAIRS = 20, 4, 10  # that the usual habits count as
    CARELESS_COST = 2.0  # in nats
    SLIGHT_LEAD = 0.25  # in units, with Gaussian noise
    MOST_SLIPS = 0.45  # of the answers that name a side

    def __init__(self, usual: Habits, is_gaussian: bool = False) -> None:
        self.usual, self.cdf = usual, special.ndtr if is_gaussian else special.expit
        self.learned: Mapping[str, Habits] = {}
        self.unit, self._slight = 1.0, self.SLIGHT_LEAD if is_gaussian else 1.0

    @property
    def knows_ties(self) -> bool:
        """If not, "equal" counts as half of each other answer, as in Christiano et al. 2017."""
        return self.usual.tie > 0

    @property
    def slight_lead(self) -> float:
        """One that a labeller only just sees."""
        return self.unit * self._slight

    def habits_of(self, labellers: Sequence[str]) -> Habits:
        """With arrays as its fields."""
        each = [self.learned.get(name, self.usual) for name in labellers]
        return Habits(*np.reshape(each, (-1, len(self.usual))).T)

    def learn(
        self,
        labellers: Sequence[str],
        answers: np.ndarray,
        means: np.ndarray,
        variances: np.ndarray,
    ) -> None:
        """Take a step towards the habits that explain each labeller's `answers`, which are places in
        `ANSWERS`. The moments are those of each pair's lead, by a reward that has not seen its answer."""
        names, learned = np.array(labellers), dict(self.learned)
        for name in dict.fromkeys(labellers):
            theirs = [array[names == name] for array in (answers, means, variances)]
            habits = self._with_best_eye(learned.get(name, self.usual), *theirs)
            learned[name] = self._with_expected_slips(habits, *theirs)
        self.learned = learned

    def _with_best_eye(
        self, habits: Habits, answers: np.ndarray, means: np.ndarray, variances: np.ndarray
    ) -> Habits:
        factors = np.reshape(np.meshgrid(self.NOISES, self.TIES), (2, -1))
        noises, ties = (factors * [[self.usual.noise], [self.usual.tie]])[:, :, None]
        tried = habits._replace(noise=np.sqrt(noises**2 + variances), tie=ties)
        fits = np.log(np.choose(answers, tried.chances(means, self.cdf))).sum(axis=1)
        shares = special.softmax(
            fits - self.DOUBLING_COST * np.square(np.log2(factors)).sum(axis=0)
        )
        noise, tie = np.exp(np.log(factors) @ shares) * [self.usual.noise, self.usual.tie]
        return habits._replace(noise=float(noise), tie=float(tie))

    def _with_expected_slips(
        self, habits: Habits, answers: np.ndarray, means: np.ndarray, variances: np.ndarray
    ) -> Habits:
        """One step of expectation maximisation, over how each pair looked."""
        exact = Habits(np.sqrt(habits.noise**2 + variances), habits.tie)
        looks = (
            np.transpose(exact.chances(means, self.cdf)).clip(1e-12)
            * np.array(habits.said())[answers]
        )
        counts = np.eye(3)[answers].T @ (looks / looks.sum(axis=1, keepdims=True))
        usual, (sure, even) = self.usual, (counts[:, ::2].sum(), counts[:, 1].sum())

        def share(count: float, total: float, expected: float, weight: float) -> float:
            return float((count + weight * expected) / (total + weight))

        false_ties = share(counts[1, ::2].sum(), sure, usual.false_ties, self.SURE_PAIRS)
        # A reward that is still wrong looks like slips too, so only a plain excess of them is believed.
        turned = counts[0, 2] + counts[2, 0]
        slips = share(turned, sure, usual.slips, self.SURE_PAIRS)
        if slips > usual.slips:
            gain = turned * np.log(slips / usual.slips) + (sure - turned) * np.log(
                (1 - slips) / (1 - usual.slips)
            )
            slips = usual.slips + (slips - usual.slips) * float(
                special.expit(gain - self.CARELESS_COST)
            )
        left, right = counts[2, :2].sum(), counts[0, 1:].sum()
        return habits._replace(
            slips=min(slips, self.MOST_SLIPS * (1 - false_ties)),
            false_ties=false_ties,
            guesses=share(counts[::2, 1].sum() / 2, even, usual.guesses, self.EVEN_PAIRS),
            lean=share(left - right, left + right, usual.lean, self.LEANING_PAIRS),
        )

    def targets(self, labels: Sequence[Label]) -> np.ndarray:
        """`[answers, labels]`: the share of each answer in what was said."""
        given = np.array(
            [[label.choice == answer for label in labels] for answer in ANSWERS], float
        )
        return given if self.knows_ties else given + np.outer([0.5, -1, 0.5], given[1])

    def log_likelihoods(self, labels: Sequence[Label], leads: np.ndarray) -> np.ndarray:
        """Of each label, if its left clip's return is so far above its right one's."""
        chances = self.habits_of([label.labeller for label in labels]).chances(leads, self.cdf)
        return special.xlogy(self.targets(labels), chances).sum(axis=0)

    def chance_of_left(self, belief: np.ndarray) -> np.ndarray:
        """That the usual labeller names the left clip, given the chance that it is the better."""
        return self.usual.slips + (1 - 2 * self.usual.slips) * belief
