"""Pairs, the answers to them, and how far people's answers agree."""

from __future__ import annotations

import collections
import itertools
import statistics
from typing import Any, Iterable, NamedTuple, Sequence

LEFT_BETTER = {"left": 1.0, "equal": 0.5, "right": 0.0}
CHOICES = (*LEFT_BETTER, "skip")
ANONYMOUS = "anonymous"  # the labeller of an answer that was given without a name
LATEST_TIME = 2**32  # Unix seconds, in the year 2106
# Where a pair came from. One that prefers a demonstration is nobody's work, and outside the budget.
ASKED, IMPORTED, DEMONSTRATION = "asked", "imported", "demonstration"


class Pair(NamedTuple):
    pair_id: str
    left: int
    right: int
    repeat_of: str | None


class Label(NamedTuple):
    """One labeller's answer to a pair.

    `time` is in Unix seconds, `seconds` is how long it took, and `step` the policy step then; they
    are those of the first answer, and `changed` is when it was last changed. `position` orders the
    labels and `number` the pairs. `first` is the number of the first pair of the same two clips.
    `goal` is the number of the goal that it teaches.
    """

    pair_id: str
    left: int
    right: int
    repeat_of: str | None
    choice: str
    labeller: str
    time: float
    seconds: float | None
    step: int
    position: int
    number: int
    first: int = 0
    origin: str = ASKED
    changed: float | None = None
    goal: int = 0

    @property
    def side(self) -> int:
        """1 if the left clip won, -1 if the right one did, and else 0."""
        return {"left": 1, "right": -1}.get(self.choice, 0)

    @property
    def verdict(self) -> float:
        """How much it prefers the older of the two clips, whichever side that was on."""
        return LEFT_BETTER[self.choice] if self.left < self.right else 1 - LEFT_BETTER[self.choice]


def labelled_clips(labels: Iterable[Label]) -> list[int]:
    return sorted({clip_id for label in labels for clip_id in (label.left, label.right)})


def people(counts: dict[str, int], labels: Sequence[Label]) -> list[dict[str, Any]]:
    """For each labeller: the usual seconds for a label, and how many of their answers to the same
    two clips agree, of how many: with other people's, and with their own."""
    tallies = {name: {"others": [0, 0], "self": [0, 0]} for name in counts}
    by_clips, seconds = collections.defaultdict(list), collections.defaultdict(list)
    for label in (label for label in labels if label.labeller in counts):
        if label.choice != "skip":
            by_clips[label.first, label.goal].append(label)
        if label.seconds is not None:
            seconds[label.labeller].append(label.seconds)
    for answers in by_clips.values():
        for one, other in itertools.combinations(answers, 2):
            for name in {one.labeller, other.labeller}:
                tally = tallies[name]["self" if one.labeller == other.labeller else "others"]
                tally[0] += one.verdict == other.verdict
                tally[1] += 1
    paces = {name: statistics.median(some) for name, some in seconds.items()}
    return [
        {"labeller": name, "labels": count, "seconds": paces.get(name), **tallies[name]}
        for name, count in counts.items()
    ]
