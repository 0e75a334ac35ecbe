"""The actor role: plays the environments, records clips and trains the policy.

It works in rounds, an order and a report each, and is the same behind a thread as behind a
parameter server.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable

import numpy as np

from rlhp import envs
from rlhp.agents.a2c import overlaps
from rlhp.agents.exploration import Holds, Visits
from rlhp.agents.learners import endless, learner_named
from rlhp.agents.policy import mean_of
from rlhp.config import SUMS_OF_TERMS, WITH_TRUE_REWARDS, AgentSettings, like
from rlhp.core.interfaces import Learner, RewardModel
from rlhp.core.parts import Part
from rlhp.core.specs import Frames, select
from rlhp.core.trajectory import Trajectory
from rlhp.envs.player import Act, Player
from rlhp.envs.seeds import SharedSeeds
from rlhp.feedback.choosing import chooser_named
from rlhp.feedback.clips import Clip
from rlhp.feedback.cutter import ClipCutter
from rlhp.reward.kinds import RewardLoader
from rlhp.reward.scale import TrueRewardScale
from rlhp.system.errors import Interrupted, RunError
from rlhp.training.rollouts.messages import Gather, Imitate, Order, Report, Start, State, Train
from rlhp.training.rollouts.returns import Episodes


class Actor(Part):
    """`index` tells actors apart; their initial weights depend on the config's seed alone. `check`
    raises `Interrupted` once the run should stop."""

    reads = ("n_steps", "lr", "lr_zero_million_timesteps")
    HOLDS, VISITS, CUTTER, SEEDS = Holds, Visits, ClipCutter, SharedSeeds
    IMITATION_RATE = 1e-3
    GATHERED_SHARE = (
        0.5  # of random play that is recorded, so that the first clips reach far into it
    )
    NOVELTY = 0.5  # the size of its reward at first, in that of the learned one
    NOVELTY_STEPS = 2000  # after which it is measured anew
    LONGEST_CLIP = 300  # steps
    RARE_REWARDS = 0.005  # a share of the steps

    def __init__(self, start: Start, index: int, device: Any, check: Callable[[], None]) -> None:
        self._config, self._spec = config, spec = start.config, start.spec
        shown = (steps.with_rewards(None) for steps in start.demonstrations)
        self._demonstrations = [steps.with_masks(spec.mask_size) for steps in shown]
        rng = np.random.default_rng([config.seed, 3, index, *start.seed])
        settings, self._rng = config.section(AgentSettings), rng
        with contextlib.ExitStack() as stack:
            groups = []  # their processes start up while the graphs are built
            count = min(max(config.env_groups, 1 + overlaps(settings, device)), config.n_envs)
            count = 1 if spec.copies else count  # a vector environment steps all its copies at once
            is_summed = like(config.reward_model) in SUMS_OF_TERMS
            is_compared = config.has_labels and (is_summed or not spec.image_shape)
            repeats = chooser_named(config.pair_selection).REPEATS * is_compared
            shared = self.SEEDS(repeats) if repeats else None
            for share in np.array_split(range(config.n_envs), count):
                how = config.renders, config.env_timeout, True, check, count, shared
                seed = int(rng.integers(2**30))
                groups.append(envs.make(spec, len(share), seed, *how))
                stack.callback(groups[-1].close)
            kind: dict[str, Any] = {"imitates": bool(start.demonstrations), "rng": rng}
            learner = learner_named(config.algo)
            self._agent: Learner = learner(
                spec, settings, device, config.seed, config.debug, **kind
            )
            stack.callback(self._agent.close)
            if start.endless:
                self._agent = endless(self._agent)
            self._load_reward = RewardLoader(spec, device)
            stack.callback(self._load_reward.close)
            self._player = Player(groups, check)
            self._encoder = stack.enter_context(ThreadPoolExecutor(1, "encoder"))
            self.close = stack.pop_all().close
        self._reward: RewardModel | None = None
        self._true_scale = TrueRewardScale(config.reward_std, holds_still=self._agent.replays)
        self._cutter = self.CUTTER(config.n_envs, config.clip_steps, rng, is_compared)
        self._cutting: Future[list[Clip]] | None = None
        self._random, self._random_share = self.HOLDS(spec.action, config.n_envs), 0.0
        self._visits = self.VISITS(self._agent.whereabouts, rng)
        self._novelty: list[RewardModel] = []
        self._novelty_step, self._step, self._report = -self.NOVELTY_STEPS, 0, Report()
        self._episodes, self._old_steps = Episodes(config.n_envs), start.experience
        self._knows_truth = config.mode == WITH_TRUE_REWARDS
        self._rewarded_steps = self._trained_steps = 0

    def handle(self, order: Order) -> Report:
        if order.state:
            self._agent.load(order.state.policy)
            if order.state.true_scale:
                self._true_scale.load(order.state.true_scale)
        if order.reward:
            self._reward = self._load_reward(order.reward)
        while self._old_steps:
            steps = self._old_steps.pop(0).with_masks(self._spec.mask_size)
            self._observe(steps if self._knows_truth else steps.with_rewards(None), is_new=False)
        self._step, self._report, task = order.step, Report(), order.task
        with contextlib.suppress(Interrupted):
            if isinstance(task, Train):
                self._train(task)
            elif isinstance(task, Gather):
                self._random_share = task.random_share
                self._gather(task.clips)
            elif isinstance(task, Imitate):
                self._agent.imitate(self._demonstrations, task.batches, self.IMITATION_RATE)
        self._take_clips()
        if self._report.experience:
            self._report.experience = [Trajectory.in_turn(self._report.experience)]
        if order.wants_state:
            self._report.state = State(self._agent.state(), self._true_scale.state())
        return self._report

    def _train(self, task: Train) -> None:
        agent, results = self._agent, []
        if not (self._reward or self._knows_truth):
            raise RunError("The policy was to learn from preferences, but was sent no reward.")
        if self._reward:
            agent.follow(self._discount(), self._reward.recalled)
        for rate in task.rates:
            explore = functools.partial(agent.explore, exploration=self._exploration(task))
            played, scores = self._play(explore, self._config.n_steps, task.recorded)
            rewards = self._reward(played.transitions()) if self._reward else self._scaled(played)
            bonus = self._bonus(task.exploration)
            if agent.replays:  # it asks for the newest reward whenever it draws a step
                self._observe(played.with_rewards(None if self._reward else rewards))
                learned = agent.learn(rate, [self._reward, *bonus] if self._reward else bonus)
            else:
                more = [term(played.transitions()) for term in bonus]
                self._observe(played.with_rewards(sum(more, rewards)))
                learned = agent.learn(rate)
            if self._demonstrations:
                agent.imitate(self._demonstrations, 1, rate)
            self._report.episodes += self._episodes.follow(played, scores, rewards)
            results.append({f"policy/{name}": value for name, value in learned.items()})
            results[-1].update(self._episodes.per_step(played))
            results[-1]["reward/true"] = float(scores.mean())
            if self._reward:
                results[-1]["reward/predicted"] = float(rewards.mean())
            self._report.updates, self._report.metrics = len(results), mean_of(results)
            self._step += task.stride

    def _discount(self) -> float:
        """Where an episode can end, the learner must not count on more waiting than its time limit
        allows, since no answer has weighed more than that against an ending."""
        limit, gamma = self._episodes.time_limit, self._config.gamma
        return gamma * (1 - 1 / limit) if limit and self._weighs_endings else gamma

    @property
    def _weighs_endings(self) -> bool:
        return like(self._config.reward_model) in SUMS_OF_TERMS and self._episodes.can_terminate

    def _scaled(self, played: Trajectory) -> np.ndarray:
        """The true rewards, as a learner takes them."""
        assert self._knows_truth and played.rewards is not None
        self._rewarded_steps += np.count_nonzero(played.rewards)
        self._trained_steps += played.rewards.size
        is_unit = envs.FAMILIES[self._spec.kind].unit_rewards
        return played.rewards if is_unit else self._true_scale(played.rewards)

    def _exploration(self, task: Train) -> float:
        """Held choices spoil much of what A2C and PPO learn from, so they are kept for rare rewards."""
        if self._agent.replays:
            return task.exploration
        is_rare = self._rewarded_steps < self.RARE_REWARDS * self._trained_steps
        return 1.0 if task.holds else task.exploration * is_rare

    def _bonus(self, exploration: float) -> list[RewardModel]:
        if not (exploration and self._visits):
            return []
        if self._step >= self._novelty_step + self.NOVELTY_STEPS:
            size = self.NOVELTY * exploration * self._config.reward_std
            self._novelty, self._novelty_step = [self._visits.novelty(size)], self._step
        return self._novelty

    def _gather(self, count: int) -> None:
        """Play without learning."""
        while len(self._report.clips) < count:
            steps = self._config.clip_steps
            played, scores = self._play(self._play_randomly, steps, self.GATHERED_SHARE)
            self._observe(played.with_rewards(None))
            self._episodes.follow(played, scores, np.zeros_like(scores))
            self._episodes.disown()
            self._take_clips()

    def _play_randomly(self, observations: Frames) -> np.ndarray:
        actions = self._agent.act(observations)
        is_random = np.arange(len(actions)) < self._random_share * len(actions)
        return self._random(actions, is_random, self._rng)

    def _play(self, act: Act, steps: int, recorded: float) -> tuple[Trajectory, np.ndarray]:
        """The rollout, with the rewards that teachers judge by; and the environment's own scores."""

        horizon = round(1 / max(1 - self._config.gamma, 1 / self.LONGEST_CLIP))
        longer = horizon * self._weighs_endings

        def film(some: slice, begin: np.ndarray) -> np.ndarray:
            return self._cutter.follow(recorded, some, begin, longer) & self._config.films_clips

        self._take_clips()
        played, pictures = self._player.play(act, steps, None if self._knows_truth else film)
        scores = played.rewards
        assert scores is not None
        if self._spec.signs_only:
            played = dataclasses.replace(played, rewards=np.sign(scores))
        if pictures:
            # Encoding them takes the core that the environments leave while the policy learns.
            self._cutting = self._encoder.submit(self._cutter.cut, played, pictures, self._step)
        elif not self._knows_truth:
            self._report.clips += self._cutter.cut(played, pictures, self._step)
        return played, scores

    def _take_clips(self) -> None:
        """The cutter must not be used between `_play` and this."""
        if self._cutting:
            cutting, self._cutting = self._cutting, None
            self._report.clips += cutting.result()

    def _observe(self, steps: Trajectory, is_new: bool = True) -> None:
        self._agent.observe(steps)
        self._visits.add(select(steps.frames, np.s_[:, steps.stack :]))
        if self._agent.replays and is_new:
            self._report.experience.append(steps)
