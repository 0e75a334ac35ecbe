"""What is amiss with the answers themselves, which can be said while people still give them."""

from __future__ import annotations

import collections
from typing import NamedTuple, Sequence

import numpy as np
from scipy import special

from rlhp.feedback.labels import ANONYMOUS, ASKED, Label
from rlhp.reward.trainer import score

RECENT = 30  # of a labeller's answers that name a side
ONE_SIDE, BY_LUCK = 0.9, 0.001  # the share of those; and the chance that a fair labeller gets there
TIES = 10  # for each winner, that leave the answers undecided
FEWEST = 30  # judged answers, before any are likened to a coin's
LIKE_A_COIN, SIGNIFICANT = 0.6, 0.02  # an accuracy; and the chance of seeing a difference by luck


class Tally(NamedTuple):
    """Of the answers that name a side, how many a reward that had not seen them got `right`."""

    right: int = 0
    judged: int = 0

    @property
    def accuracy(self) -> float:
        return self.right / max(1, self.judged)

    @property
    def is_like_a_coin(self) -> bool:
        return self.judged >= FEWEST and self.accuracy < LIKE_A_COIN

    def is_above(self, accuracy: float) -> bool:
        return bool(special.bdtrc(self.right - 1, self.judged, accuracy) < SIGNIFICANT)

    def is_below(self, accuracy: float) -> bool:
        return bool(special.bdtr(self.right, self.judged, accuracy) < SIGNIFICANT)


class Doubts(NamedTuple):
    """`one_sided` has the side that each such labeller keeps naming. The `careless` fit the reward
    no better than a coin, where the others do. The `tally` is of those others, and if the answers of
    earlier lessons are in `conflict` with the newer ones, of the newer. `is_undecided`: hardly any
    answer names a side."""

    one_sided: dict[str, str]
    careless: list[str]
    conflict: bool
    tally: Tally
    is_undecided: bool

    @classmethod
    def about(cls, labels: Sequence[Label], margins: np.ndarray, focus: int) -> Doubts:
        """Labels are newest first, and those from the position `focus` on are this lesson's."""

        def tally(chosen: np.ndarray) -> Tally:
            return Tally(*score(labels, np.where(chosen, margins, np.nan)))

        names = np.array([label.labeller for label in labels], object)
        one_sided = _one_sided(labels)
        careless = [
            name
            for name in dict.fromkeys(names.tolist())
            if name not in one_sided and _is_at_odds(tally(names == name), tally(names != name))
        ]
        is_sound = ~np.isin(names, [*one_sided, *careless])
        is_newer = np.array([label.position >= focus for label in labels], bool)
        earlier, newer = tally(is_sound & ~is_newer), tally(is_sound & is_newer)
        conflict = _is_at_odds(earlier, newer) or _is_at_odds(newer, earlier)
        winners = sum(bool(label.side) for label in labels)
        is_undecided = len(labels) >= TIES and winners * TIES < len(labels)
        return cls(
            one_sided, careless, conflict, newer if conflict else tally(is_sound), is_undecided
        )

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


def _is_at_odds(some: Tally, others: Tally) -> bool:
    is_poor = some.accuracy < LIKE_A_COIN and others.is_above(LIKE_A_COIN)
    return bool(some.judged) and is_poor and some.is_below(min(others.accuracy, 0.9))


def _one_sided(labels: Sequence[Label]) -> dict[str, str]:
    """A file may well list every winner first, so only pairs that were asked count."""
    recent: dict[str, list[str]] = collections.defaultdict(list)
    for label in labels:
        if label.side and label.origin == ASKED and len(recent[label.labeller]) < RECENT:
            recent[label.labeller].append(label.choice)
    found = {}
    for name, choices in recent.items():
        ((side, count),) = collections.Counter(choices).most_common(1)
        luck = 2 * special.bdtrc(count - 1, len(choices), 0.5)
        if count >= ONE_SIDE * len(choices) and luck < BY_LUCK:
            found[name] = side
    return found
