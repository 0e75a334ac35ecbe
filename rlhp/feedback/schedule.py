"""How many labels are due by each policy step."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Lesson:
    """A stretch of a run, over which labels are spread and the learning rate falls.

    It begins at the policy step `step`, with `known` labels. Before the policy trains on, there must
    be `first` labels, and each predictor must have trained on `pairs` pairs. Labels from the store's
    position `focus` on outweigh older ones. The run's first lesson had `usual_steps` and
    `usual_labels`. Where labels come at any time, each change to them adds `pairs_per_change`.
    """

    step: int
    known: int
    first: int
    pairs: int
    focus: int
    usual_steps: int
    usual_labels: int
    pairs_per_change: int = 0

    def after(self, changes: int) -> Lesson:
        return replace(self, pairs=self.pairs + changes * self.pairs_per_change)


@dataclass(frozen=True)
class LabelSchedule:
    """`initial` labels are due at the step `start`. The rest of the budget follows at a rate
    proportional to `decay_steps / (step + decay_steps)` (Christiano et al. 2017, appendix A.2), in
    `sittings` of equal size or, with none, one by one. Without `decay_steps`, the rate falls to a third.

    It is spent by the share `last_at` of the steps: labels at the very end would cost a person's
    time and come too late to teach anything.
    """

    initial: int
    budget: int
    total_steps: int
    decay_steps: float | None
    sittings: int = 0
    last_at: float = 0.9
    start: int = 0

    @property
    def _later(self) -> int:
        return max(0, self.budget - self.initial)

    @property
    def _span(self) -> float:
        return max(1, self.last_at * (self.total_steps - self.start))

    @property
    def _decay(self) -> float:
        return self.decay_steps or self._span / 2

    @property
    def _whole(self) -> float:
        return math.log1p(self._span / self._decay)

    @property
    def sitting_steps(self) -> list[int]:
        """Where the sittings after the first begin."""
        count = min(self.sittings, self._later)
        shares = (number / count for number in range(1, count + 1))
        return [
            self.start + max(1, round(self._decay * math.expm1(self._whole * s))) for s in shares
        ]

    def due(self, step: int) -> int:
        steps = self.sitting_steps
        if steps:
            return self.initial + self._later * bisect.bisect(steps, step) // len(steps)
        share = math.log1p(max(0, step - self.start) / self._decay) / self._whole
        return self.initial + math.floor(self._later * min(1.0, share))

    def next_sitting(self, step: int) -> int | None:
        return next((later for later in self.sitting_steps if later > step), None)

    def sitting_size(self, step: int) -> int:
        """Of the latest sitting after the first; 0 before it."""
        begun = [earlier for earlier in self.sitting_steps if earlier <= step]
        return self.due(step) - self.due(begun[-1] - 1) if begun else 0

    def rate(self, step: int) -> float:
        """Labels for each step that is played now: those of the next sitting, over the wait for it."""
        coming = self.next_sitting(step)
        if coming is not None:
            last = max(
                [self.start, *(earlier for earlier in self.sitting_steps if earlier <= step)]
            )
            return self.sitting_size(coming) / (coming - last)
        is_open = self.due(step) < self.budget
        return is_open * self._later / self._whole / (self._decay + max(0, step - self.start))

    def ahead(self, step: int) -> float:
        """The share of the time for labels that is still to come."""
        return max(0.0, 1 - (step - self.start) / self._span)
