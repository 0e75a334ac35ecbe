"""A way to choose questions: ask about the pair that the members split most evenly on.

rlhp train_policy_with_preferences Pendulum-v1 --teacher coarse --pair_selection own_chooser:Split
"""

import numpy as np

from rlhp.parts import Chooser


class Split(Chooser):
    CANDIDATES = 50  # random pairs that may be asked; the run stores this constant

    def best_of(self, candidates):
        votes = (self.leads_of(candidates) > 0).mean(axis=0)  # the leads are [members, pairs]
        return candidates[np.abs(votes - 0.5).argmin()]
