"""The actor role: plays the environments, records clips and trains the policy.

It works in rounds, an order and a report each, and is the same behind a thread as behind a
parameter server.
"""

from __future__ import annotations

import contextlib
import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable

import numpy as np

from rlhp import envs
from rlhp.agents.a2c import overlaps
from rlhp.agents.learners import LEARNERS
from rlhp.agents.novelty import Visits
from rlhp.agents.policy import mean_of
from rlhp.config import WITH_PREFERENCES, AgentSettings, RewardSettings
from rlhp.core.interfaces import Agent, RewardModel
from rlhp.core.specs import Frames
from rlhp.core.trajectory import Trajectory
from rlhp.envs.player import Act, Player, RandomPlay
from rlhp.envs.practice import setbacks_in
from rlhp.feedback.clipper import Clipper
from rlhp.feedback.clips import Clip, ClipSource
from rlhp.reward.ensemble import Ensemble
from rlhp.reward.model import LearnedReward
from rlhp.reward.scale import TrueRewardScale
from rlhp.system.errors import Interrupted
from rlhp.training.messages import Gather, Imitate, Order, Report, Start, State, Train

IMITATION_RATE = 1e-3


class Actor(ClipSource):
    """`index` tells actors apart; their initial weights depend on the config's seed alone. `check`
    raises `Interrupted` once the run should stop."""

    def __init__(self, start: Start, index: int, device: Any, check: Callable[[], None]) -> None:
        self._config, self._spec = config, spec = start.config, start.spec
        self._demonstrations = start.demonstrations
        rng = np.random.default_rng([config.seed, 3, index, *start.seed])
        settings, by_labels = config.section(AgentSettings), config.mode == WITH_PREFERENCES
        with contextlib.ExitStack() as stack:
            groups = []  # their processes start up while the graphs are built
            count = min(max(config.env_groups, 1 + overlaps(settings, device)), config.n_envs)
            for share in np.array_split(range(config.n_envs), count):
                how = config.serves_page, config.env_timeout, True, check, count
                seed = int(rng.integers(2**30))
                groups.append(envs.make(spec, len(share), seed, *how, config.practice_steps))
                stack.callback(groups[-1].close)
            # With labels it is all one episode to the learner: ends would tell it what the task is.
            kind = {"endless": by_labels, "imitates": bool(start.demonstrations)}
            learner = LEARNERS[config.algo](
                spec, settings, device, config.seed, config.debug, **kind
            )
            stack.callback(learner.close)
            learner.rng = rng
            self._agent: Agent = learner
            self._ensemble = (
                Ensemble(spec, config.section(RewardSettings), device) if by_labels else None
            )
            if self._ensemble:
                stack.callback(self._ensemble.close)
            self._player = Player(groups, check)
            self._cutter = stack.enter_context(ThreadPoolExecutor(1, "cutter"))
            self.close = stack.pop_all().close
        self._reward: RewardModel | None = None
        self._true_scale = TrueRewardScale(config.reward_std, holds_still=self._agent.replays)
        self._clipper = Clipper(config.n_envs, config.clip_steps, rng)
        self._cutting: Future[list[Clip]] | None = None
        self._random = RandomPlay(spec.action, config.n_envs, config.hold_steps or 1, rng)
        self._visits = Visits(spec.vector_size, rng)
        self._random_share, self._step, self._report = 0.0, 0, Report()
        # The true and predicted returns of the episodes under way, and whether those count.
        self._returns = np.zeros((config.n_envs, 2))
        self._is_whole = np.zeros(config.n_envs, bool)
        self._setbacks = np.zeros(config.n_envs, int)  # of the last rollout, if it was trained on
        self._old_steps = start.experience

    def handle(self, order: Order) -> Report:
        if order.state:
            self._agent.load(order.state.policy)
            if order.state.true_scale:
                self._true_scale.load(order.state.true_scale)
        if order.reward and self._ensemble:
            self._reward = LearnedReward(self._ensemble, order.reward)
        while self._old_steps:
            self._agent.observe(self._old_steps.pop(0))
        self._step, self._report, task = order.step, Report(), order.task
        with contextlib.suppress(Interrupted):
            if isinstance(task, Train):
                self._train(task)
            elif isinstance(task, Gather):
                self._random_share = task.random_share
                self.clips(task.clips)
            elif isinstance(task, Imitate):
                self._agent.imitate(self._demonstrations, task.batches, IMITATION_RATE)
        self._take_clips()
        if self._report.experience:
            self._report.experience = [Trajectory.in_turn(self._report.experience)]
        if order.wants_state:
            self._report.state = State(self._agent.state(), self._true_scale.state())
        return self._report

    def _train(self, task: Train) -> None:
        agent, steps, results = self._agent, self._config.n_steps, []
        agent.holds = task.holds
        self._clipper.plan(task.clips, len(task.rates) * steps)
        for rate in task.rates:
            played, scores = self._play(agent.act, steps)
            if not self._reward:
                assert played.rewards is not None
                is_unit = envs.FAMILIES[self._spec.kind].unit_rewards
                rewards = played.rewards if is_unit else self._true_scale(played.rewards)
            else:
                rewards = self._reward(*played.transitions())
            self._setbacks = setbacks_in(rewards, self._config.reward_std)
            followed = self._novelty(played) if task.seeks_novelty else None
            self._observe(
                played.with_rewards(followed(*played.transitions()) if followed else rewards)
            )
            learned = agent.learn(rate, followed or self._reward)
            if self._demonstrations:
                agent.imitate(self._demonstrations, 1, rate)
            self._follow_episodes(played.ends, scores, rewards)
            results.append({f"policy/{name}": value for name, value in learned.items()})
            results[-1]["reward/true"] = float(scores.mean())
            if self._reward:
                results[-1]["reward/predicted"] = float(rewards.mean())
            self._report.updates, self._report.metrics = len(results), mean_of(results)
            self._step += task.stride

    def _novelty(self, played: Trajectory) -> RewardModel:
        self._visits.add(np.concatenate(played.frames["vector"][:, played.stack :]))
        return self._visits.novelty(self._config.reward_std)

    def clips(self, count: int) -> list[Clip]:
        """Play without learning."""
        config = self._config
        steps = math.ceil(count * config.gather_steps_per_clip / config.n_envs)
        self._clipper.plan(count, steps)
        while self._clipper.steps_to_finish:
            played, scores = self._play(
                self._explore, min(config.clip_steps, self._clipper.steps_to_finish)
            )
            self._observe(played.with_rewards(None))
            self._follow_episodes(played.ends, scores, np.zeros_like(scores))
            self._is_whole[:] = False
            self._take_clips()
        return self._report.clips

    def _explore(self, observations: Frames) -> np.ndarray:
        actions = self._random(observations)
        if self._random_share < 1:
            own = round(self._random_share * len(actions))
            actions[own:] = self._agent.act(observations)[own:]
        return actions

    def _play(self, act: Act, steps: int) -> tuple[Trajectory, np.ndarray]:
        """The rollout, with the rewards that teachers judge by; and the environment's own scores."""
        self._take_clips()
        # No clip may jump from one try to the next.
        self._player.practise(self._setbacks, self._clipper.idle())
        self._setbacks[:] = 0
        film = self._clipper.film(steps) if self._config.asks_people else None
        played, pictures = self._player.play(act, steps, film)
        scores = played.rewards
        assert scores is not None
        if self._spec.signs_only:
            played = played.with_rewards(np.sign(scores))
        if pictures:
            # Encoding them takes the core that the environments leave while the policy learns.
            self._cutting = self._cutter.submit(self._clipper.cut, played, pictures, self._step)
        else:
            self._report.clips += self._clipper.cut(played, pictures, self._step)
        return played, scores

    def _take_clips(self) -> None:
        """The clipper must not be used between `_play` and this."""
        if self._cutting:
            cutting, self._cutting = self._cutting, None
            self._report.clips += cutting.result()

    def _observe(self, steps: Trajectory) -> None:
        self._agent.observe(steps)
        if self._agent.replays:
            self._report.experience.append(steps)

    def _follow_episodes(self, ends: np.ndarray, scores: np.ndarray, rewards: np.ndarray) -> None:
        totals = self._returns[:, None] + np.stack([scores, rewards], 2).cumsum(axis=1)
        for env, t in np.argwhere(ends):
            if self._is_whole[env]:
                self._report.episodes.append(totals[env, t].tolist())
            self._is_whole[env] = self._player.plays_whole[env]
            totals[env] -= totals[env, t].copy()
        self._returns = totals[:, -1]
