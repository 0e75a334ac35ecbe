"""What is amiss with the answers themselves, which can be said while people still give them."""

from __future__ import annotations

import collections
from dataclasses import dataclass
from typing import Sequence

import numpy as np
from scipy import special

from rlhp.core.parts import Part
from rlhp.feedback.labels import ANONYMOUS, ASKED, Label
from rlhp.reward.trainer import score


@dataclass(frozen=True)
class Tally(Part):
    """Of the answers that name a side, how many a reward that had not seen them got `right`.

    Later questions were chosen by a reward that had seen them, and so give a little of them away. That
    flatters even a coin: by at most `MOST_FLATTERY` of the accuracy, and by `FLATTERED` answers."""

    FEWEST = 30  # judged answers, before any are likened to a coin's
    LIKE_A_COIN, EXPECTED_AT_MOST = 0.6, 0.9  # accuracies
    SIGNIFICANT = 0.02  # the chance of seeing a difference by luck
    MOST_FLATTERY, FLATTERED = 0.15, 12

    right: int = 0
    judged: int = 0

    @property
    def accuracy(self) -> float:
        return self.right / max(1, self.judged)

    @property
    def is_like_a_coin(self) -> bool:
        return self.judged >= self.FEWEST and self.accuracy < self.LIKE_A_COIN

    @property
    def beats_a_coin(self) -> bool:
        return self.is_above(0.5 + min(self.MOST_FLATTERY, self.FLATTERED / max(1, self.judged)))

    def is_above(self, accuracy: float) -> bool:
        return bool(special.bdtrc(self.right - 1, self.judged, accuracy) < self.SIGNIFICANT)

    def is_below(self, accuracy: float) -> bool:
        return bool(special.bdtr(self.right, self.judged, accuracy) < self.SIGNIFICANT)

    def is_at_odds_with(self, others: Tally) -> bool:
        is_poor = self.accuracy < self.LIKE_A_COIN and others.is_above(self.LIKE_A_COIN)
        expected = min(others.accuracy, self.EXPECTED_AT_MOST)
        return bool(self.judged) and is_poor and self.is_below(expected)


@dataclass(frozen=True)
class AnswerProblems(Part):
    """`one_sided` has the side that each such labeller keeps naming. The `careless` fit the reward
    no better than a coin, where the others do. The `tally` is of those others, and if the answers of
    earlier lessons are in `conflict` with the newer ones, of the newer. `is_undecided`: hardly any
    answer names a side."""

    TALLY = Tally
    RECENT = 30  # of a labeller's answers that name a side
    ONE_SIDE, BY_LUCK = 0.9, 0.001  # a share of those; and a fair labeller's chance to get there
    TIES = 10  # for each winner, that leave the answers undecided

    one_sided: dict[str, str]
    careless: list[str]
    conflict: bool
    tally: Tally
    is_undecided: bool

    @classmethod
    def about(cls, labels: Sequence[Label], margins: np.ndarray, focus: int) -> AnswerProblems:
        """Labels are newest first, and those from the position `focus` on are this lesson's."""

        def tally(chosen: np.ndarray) -> Tally:
            return cls.TALLY(*score(labels, np.where(chosen, margins, np.nan)))

        names = np.array([label.labeller for label in labels], object)
        one_sided = cls._one_sided(labels)
        careless = [
            name
            for name in dict.fromkeys(names.tolist())
            if name not in one_sided and tally(names == name).is_at_odds_with(tally(names != name))
        ]
        is_sound = ~np.isin(names, [*one_sided, *careless])
        is_newer = np.array([label.position >= focus for label in labels], bool)
        earlier, newer = tally(is_sound & ~is_newer), tally(is_sound & is_newer)
        conflict = earlier.is_at_odds_with(newer) or newer.is_at_odds_with(earlier)
        winners = sum(bool(label.side) for label in labels)
        is_undecided = len(labels) >= cls.TIES and winners * cls.TIES < len(labels)
        return cls(
            one_sided, careless, conflict, newer if conflict else tally(is_sound), is_undecided
        )

    @classmethod
    def _one_sided(cls, labels: Sequence[Label]) -> dict[str, str]:
        """A file may well list every winner first, so only pairs that were asked count."""
        recent: dict[str, list[str]] = collections.defaultdict(list)
        for label in labels:
            if label.side and label.origin == ASKED and len(recent[label.labeller]) < cls.RECENT:
                recent[label.labeller].append(label.choice)
        found = {}
        for name, choices in recent.items():
            ((side, count),) = collections.Counter(choices).most_common(1)
            luck = 2 * special.bdtrc(count - 1, len(choices), 0.5)
            if count >= cls.ONE_SIDE * len(choices) and luck < cls.BY_LUCK:
                found[name] = side
        return found

    def sentences(self) -> list[str]:
        ties = (
            "Nearly all the answers are ties, which teach little. Prefer any small sign of progress, "
            "or start a run with a larger --clip_steps or with --demos."
        )
        found = [ties] * self.is_undecided + [
            f'Nearly all the recent answers{_by(name)} are "{side}", though the clips take their sides '
            "at random, so they teach nothing. Look at both clips, and mend those answers under History."
            for name, side in self.one_sided.items()
        ]
        return found + [
            f"The answers{_by(name)} are inconsistent with the others': the reward predicts them no "
            "better than a coin. Check that everyone judges by the same instructions."
            for name in self.careless
        ]


def _by(name: str) -> str:
    """Backticks mark commands."""
    return "" if name == ANONYMOUS else " of “{}”".format(name.replace("`", "'"))
