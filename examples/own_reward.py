"""A reward model: a bootstrap ensemble of Bradley-Terry fits, each quadratic in the features.

rlhp train_policy_with_preferences Pendulum-v1 --teacher coarse --reward_model own_reward:Quadratic
"""

import numpy as np
from scipy import special

from rlhp.parts import SimpleReward


def terms(steps):
    """[runs, steps, terms], from what each step led to."""
    seen = steps.next_observations["vector"][:, :, -1]
    return np.concatenate([seen, seen**2], axis=2)


class Quadratic(SimpleReward):
    PENALTY, ITERATIONS = 1.0, 10

    def summed(self, clip_id):
        return terms(self.store.clip(clip_id).trajectory.transitions()).sum(axis=(0, 1))

    def weights_for(self, labels, rng):
        size = 2 * self.store.spec.vector_size
        x = np.reshape([self.summed(a.left) - self.summed(a.right) for a in labels], (-1, size))
        units = np.sqrt(np.square(x).sum(axis=0) / max(1, len(x))) + 1e-6
        x, won = x / units, np.array([(label.side + 1) / 2 for label in labels])
        members = np.zeros((self.settings.n_preds, size))
        for weights in members:
            counts = rng.poisson(1, len(labels))
            for _ in range(self.ITERATIONS):  # Newton's method
                chances = special.expit(x @ weights)
                slope = x.T @ (counts * (won - chances)) - self.PENALTY * weights
                bend = (x.T * counts * chances * (1 - chances)) @ x + self.PENALTY * np.eye(size)
                weights += np.linalg.solve(bend, slope)
        return {"members": members / units}

    @classmethod
    def rewards(cls, weights, steps):
        return np.moveaxis(terms(steps) @ weights["members"].T, 2, 0)
