"""Film the agent now and then, beside the training, in a small share of the run's time."""

from __future__ import annotations

import contextlib
import logging
import queue
import time
from pathlib import Path
from typing import Any, NamedTuple

from rlhp.core.bundle import Arrays
from rlhp.core.progress import EPISODE_FILE, FIRST_EPISODE_FILE
from rlhp.envs import camera
from rlhp.feedback.clips import Clip
from rlhp.feedback.showing import filming
from rlhp.reward.kinds import RewardLoader
from rlhp.reward.model import RewardVersion
from rlhp.run import saved
from rlhp.run.metadata import Metadata
from rlhp.system import threads
from rlhp.system.errors import Interrupted
from rlhp.system.signals import Stop

log = logging.getLogger(__name__)
TIME_SHARE = 0.04  # with room for the last film, which cannot wait
SHORTEST_PAUSE = 5.0


class _Subject(NamedTuple):
    """Without `weights`, the untrained agent."""

    weights: Arrays | None
    reward: RewardVersion | None
    step: int
    is_free: bool


class Filmer:
    """It has a policy and an environment of its own, so a film shows one set of weights, and filming
    changes nothing in the training. Every film starts from the same state."""

    def __init__(self, folder: Path, metadata: Metadata, stop: Stop) -> None:
        self._folder = folder
        self._config = metadata.config
        self._spec = metadata.spec
        self._stop = stop
        self._subjects: queue.Queue[_Subject | None] = queue.Queue()
        self._is_closed = False
        self._ready_at, self._filmed_step = 0.0, 0
        self._lacks_first = not (folder / FIRST_EPISODE_FILE).exists()
        self._thread = threads.started("filmer", self._work)

    @property
    def is_ready(self) -> bool:
        return not self._subjects.unfinished_tasks and time.monotonic() > self._ready_at

    def offer(
        self,
        weights: Arrays | None,
        reward: RewardVersion | None,
        step: int,
        is_last: bool = False,
        is_free: bool = False,
    ) -> None:
        """Film these weights, if there is time. The last ones are always filmed, and waited for.

        A film `is_free` when the run is about to wait for people, and is then always made.
        """
        if self._lacks_first:
            self._lacks_first = False
            self._subjects.put(_Subject(None, None, 0, True))
        if weights and step != self._filmed_step and (is_last or is_free or self.is_ready):
            self._filmed_step = step
            self._subjects.put(_Subject(weights, reward, step, is_free))
        while is_last and self._subjects.unfinished_tasks:
            self._stop.check()
            time.sleep(0.02)

    def _check(self) -> None:
        if self._is_closed or self._stop.requested:
            raise Interrupted

    def _work(self) -> None:
        config, spec, policy, load_reward = self._config, self._spec, None, RewardLoader(self._spec)
        how = config.seed, config.env_timeout
        untrained: list[Clip] = []

        def play(policy: Any) -> Clip:
            return filming.episode(spec, policy.act, *how, self._check)

        for subject in iter(self._subjects.get, None):
            began = time.monotonic()
            try:
                if not policy:
                    policy = saved.new_policy(config, spec, "cpu", config.seed)
                    untrained = [] if config.pictures else [play(policy)]
                if subject.weights:
                    policy.load(subject.weights)
                reward = load_reward(subject.reward) if subject.reward else None
                began = time.monotonic()  # the graphs are built only once
                if config.pictures:
                    film = camera.shoot(spec, policy.act, reward, *how, subject.step, self._check)
                else:
                    episodes = [*untrained, play(policy)] if subject.weights else untrained
                    film = filming.film_of(spec, vars(config), episodes, reward, subject.step)
                film.write(self._folder / (EPISODE_FILE if subject.weights else FIRST_EPISODE_FILE))
            except Interrupted:
                pass
            except Exception as error:  # a film is not worth a run
                log.warning("The agent could not be filmed: %s", error)
            cost = (time.monotonic() - began) * (not subject.is_free)
            self._ready_at = began + max(cost / TIME_SHARE, SHORTEST_PAUSE)
            self._subjects.task_done()
        with contextlib.suppress(Exception):
            load_reward.close()
            if policy:
                policy.close()

    def close(self) -> None:
        self._is_closed = True
        self._subjects.put(None)
        self._thread.join(4)
