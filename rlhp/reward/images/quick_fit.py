"""A rough posterior without products, for judging many sets of terms by the same answers."""

from __future__ import annotations

import copy
from typing import Any, Sequence, Tuple

import numpy as np

from rlhp.core.parts import Part
from rlhp.feedback.answers import ANSWERS, AnswerModel
from rlhp.feedback.labels import Label
from rlhp.reward.linear.posterior import Evidence, Posterior

# Some terms' differences, `[labels, terms]`, and how many of them are expected to matter.
Group = Tuple[np.ndarray, float]


class QuickFit(Part):
    """Each fit starts from a copy of the `answers`, which knows the labels' `labellers` by those names."""

    PASSES = 20

    def __init__(
        self,
        labels: Sequence[Label],
        labellers: Sequence[str],
        answers: AnswerModel,
        posterior: type[Posterior],
    ) -> None:
        self.sides = np.array([label.side for label in labels])
        self._said = np.array([ANSWERS.index(label.choice) for label in labels])
        self._labellers, self._answers, self._posterior = np.array(labellers), answers, posterior

    def __call__(self, groups: Sequence[Group], which: Any = np.s_[:]) -> Posterior:
        """From those of the labels."""
        differences, expected = zip(*groups)
        sizes = np.array([x.shape[1] for x in differences])
        prior = sizes, np.array(expected), np.zeros(len(sizes), bool), np.zeros(0, int)
        evidence = Evidence(np.hstack(differences), self._said).only(which)
        names = self._labellers[which].tolist()
        found = self._posterior(evidence, names, copy.copy(self._answers), *prior)
        found.improve(self.PASSES)
        return found
