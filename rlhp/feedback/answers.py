"""The answer model: the chance of each answer, given two clips' returns and who answers."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
from scipy import special

from rlhp.feedback.labels import Label

ANSWERS = ("right", "equal", "left")  # the order of every table here


class Habits(NamedTuple):
    """How a labeller answers. A field is a number, or an array or a tensor with one for each label.

    They see the left clip's lead through `noise`, and it looks even within `tie`. What looks better
    they turn round with the chance `slips`, and call equal with the chance `false_ties`. Of two that
    look even, they name each with the chance `guesses`.
    """

    noise: Any = 1.0
    tie: Any = 0.0
    slips: Any = 0.0
    false_ties: Any = 0.0
    guesses: Any = 0.0

    def said(self) -> list[list[Any]]:
        """The chance of each answer, in rows, when the pair looks as that of each column."""
        kept = 1 - self.slips - self.false_ties
        return [
            [kept, self.guesses, self.slips],
            [self.false_ties, 1 - 2 * self.guesses, self.false_ties],
            [self.slips, self.guesses, kept],
        ]

    def chances(self, leads: Any, cdf: Callable[[Any], Any]) -> list[Any]:
        """Of each answer. `cdf` is that of the noise."""
        right, left = (cdf((side * leads - self.tie) / self.noise) for side in (-1, 1))
        even = 1 - right - left
        return [row[0] * right + row[1] * even + row[2] * left for row in self.said()]


class AnswerModel:
    """`usual` are the habits that it expects of a labeller, in the units of a reward trainer's
    returns. The noise is logistic, as in Bradley and Terry's model, unless it `is_gaussian`."""

    def __init__(self, usual: Habits, is_gaussian: bool = False) -> None:
        self.usual, self.cdf = usual, special.ndtr if is_gaussian else special.expit

    @property
    def knows_ties(self) -> bool:
        """If not, "equal" counts as half of each other answer, as in Christiano et al. 2017."""
        return self.usual.tie > 0

    def habits_of(self, labellers: Sequence[str]) -> Habits:
        """With arrays as its fields."""
        return Habits(*np.reshape([self.usual] * len(labellers), (-1, len(self.usual))).T)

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
