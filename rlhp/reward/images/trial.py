"""Let the answers say what the reward for images reads: objects, events, and the agent's choices."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from rlhp.core.parts import Part
from rlhp.reward.images.event_search import EventSearch
from rlhp.reward.images.quick_fit import Group, QuickFit


class Reading(NamedTuple):
    objects: bool
    events: bool
    choices: bool


class Trial(Part):
    """It takes the newest labels, and is held again once the labels have grown so many times."""

    FEWEST_LABELS, MOST_LABELS, GROWTH = 40, 300, 1.9
    FOLDS = 3
    CLEAR_GAIN = 4.0  # nats

    def __init__(self, fit: QuickFit, search: EventSearch, folds: np.ndarray) -> None:
        self._fit, self._going_on = fit, search.going_on
        self._leads = search.unseen_leads(folds)

    def _nats(self, *groups: Group) -> float:
        return float(np.log(self._fit(groups).chances).sum())

    def outcome(self, objects: Sequence[Group], choices: Group, had_events: bool) -> Reading:
        """Events are read if they plainly help to predict answers that they were not chosen by. The objects
        are then left out unless they do so too, since they take far longer, and blur a rare reward. So do
        the choices: a slight error in the worth of one is enough to decide which the agent takes."""
        # As large as all the other terms are expected to be together.
        size = np.sqrt(sum(x * np.square(y).mean() for y, x in objects if y.size))
        events = self._leads[:, None] * size / (self._leads.std() + 1e-9), 0.9
        neither, alone = self._nats(self._going_on), self._nats(events, self._going_on)
        without, both = self._nats(*objects), self._nats(events, *objects)
        if had_events:
            has_events = max(alone, both) > without - self.CLEAR_GAIN
        else:  # folds of random answers tend to predict the opposite of each other, which is no gain
            is_better = max(alone, both) > max(neither, without) + self.CLEAR_GAIN
            has_events = bool(is_better and self._leads @ self._fit.sides > 0)
        has_objects = not has_events or max(without, both) > alone + self.CLEAR_GAIN
        kept = [*[events] * has_events, *(objects if has_objects else [self._going_on])]
        nats = (both if has_events else without) if has_objects else alone
        gain = self._nats(*kept, choices) - nats if choices[0].size else 0
        return Reading(has_objects, has_events, gain > self.CLEAR_GAIN)
