"""How many labels are due by each policy step."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass


@dataclass(frozen=True)
class LabelSchedule:
    """`initial` labels are due at the step `start`. The rest of the budget follows at a rate
    proportional to `decay_steps / (step + decay_steps)` (Christiano et al. 2017, appendix A.2), in
    `sittings` of equal size or, with none, one by one.

    It is spent by the share `last_at` of the steps: labels at the very end would cost a person's
    time and come too late to teach anything.
    """

    initial: int
    budget: int
    total_steps: int
    decay_steps: float
    sittings: int = 0
    last_at: float = 0.9
    start: int = 0

    @property
    def _later(self) -> int:
        return max(0, self.budget - self.initial)

    @property
    def _whole(self) -> float:
        return math.log1p(max(1, self.last_at * (self.total_steps - self.start)) / self.decay_steps)

    @property
    def sitting_steps(self) -> list[int]:
        """Where the sittings after the first begin."""
        count = min(self.sittings, self._later)
        shares = (number / count for number in range(1, count + 1))
        return [
            self.start + max(1, round(self.decay_steps * math.expm1(self._whole * s)))
            for s in shares
        ]

    @property
    def settled(self) -> float:
        """The step by which the policy has had time to follow the last label."""
        spent = self.last_at * bool(self._later)
        return self.start + (spent + (1 - spent) / 2) * (self.total_steps - self.start)

    def due(self, step: int) -> int:
        steps = self.sitting_steps
        if steps:
            return self.initial + self._later * bisect.bisect(steps, step) // len(steps)
        share = math.log1p(max(0, step - self.start) / self.decay_steps) / self._whole
        return self.initial + math.floor(self._later * min(1.0, share))

    def next_sitting(self, step: int) -> int | None:
        return next((later for later in self.sitting_steps if later > step), None)

    def sitting_size(self, step: int) -> int:
        """Of the latest sitting after the first; 0 before it."""
        begun = [earlier for earlier in self.sitting_steps if earlier <= step]
        return self.due(step) - self.due(begun[-1] - 1) if begun else 0

    def prepared(self, step: int) -> float:
        """For how many labels the clips should be recorded by now: for a sitting, in the half of
        the wait that is nearer to it, so that they show the policy as it then is."""
        coming = self.next_sitting(step)
        if coming is None:
            return self.due(step)
        last = max([self.start, *(earlier for earlier in self.sitting_steps if earlier <= step)])
        share = max(0.0, 2 * (step - last) / (coming - last) - 1)
        return self.due(step) + share * (self.due(coming) - self.due(step))
