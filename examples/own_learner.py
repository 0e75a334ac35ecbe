"""A learner in plain numpy: REINFORCE, with a linear softmax policy for one choice.

rlhp train_policy_with_preferences CartPole-v1 --teacher coarse --algo own_learner:Reinforce
"""

import numpy as np
from scipy import special

from rlhp.parts import Learner


class Reinforce(Learner):
    like, actions, reads = "a2c", "one choice", ("gamma",)
    STEP = 100  # times the run's learning rate

    def __init__(self, spec, *more, **named):
        super().__init__(spec, *more, **named)
        self.weights = np.zeros((spec.vector_size + 1, spec.n_actions))
        self.slope = 0 * self.weights

    @classmethod
    def takes(cls, action):
        return not action.shape

    @staticmethod
    def features(vectors):
        return np.concatenate([vectors, np.ones_like(vectors[..., :1])], axis=-1)

    def logits(self, frames):
        logits = self.features(frames["vector"]) @ self.weights
        return np.where(frames.get("mask", True), logits, -np.inf)

    def act(self, observations):
        logits = self.logits(observations)[:, -1]
        return (logits + self.rng.gumbel(size=logits.shape)).argmax(axis=1)

    def observe(self, trajectory):
        if trajectory.rewards is None:  # random play
            return
        returns, later = np.zeros(trajectory.rewards.shape), 0
        for t in reversed(range(trajectory.steps)):
            going_on = self.settings.gamma * ~trajectory.ends[:, t]
            returns[:, t] = later = trajectory.rewards[:, t] + going_on * later
        advantages = (returns - returns.mean(axis=0)) / (returns.std() + 1e-8)
        seen = self.features(trajectory.frames["vector"][:, :-1])
        taken = np.eye(self.spec.n_actions)[trajectory.actions]
        pushes = taken - special.softmax(self.logits(trajectory.frames)[:, :-1], axis=2)
        self.slope = np.einsum("rs,rsf,rsa->fa", advantages, seen, pushes) / returns.size

    def learn(self, rate, reward=()):
        self.weights = self.weights + self.STEP * rate * self.slope
        return {"gradient_norm": float(np.linalg.norm(self.slope))}

    def state(self):
        return {"weights": self.weights}

    def load(self, arrays):
        self.weights = arrays["weights"]
