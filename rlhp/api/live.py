"""A learned reward for the user's own training loop. See docs/live.md."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from rlhp.api import notebook
from rlhp.api.settings import as_flags
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.export import wrapper
from rlhp.export.batches import BatchReader
from rlhp.export.observer import Observer, clips_of, with_infos
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import NO_BUDGET
from rlhp.reward.given import Given
from rlhp.reward.kinds import RewardLoader
from rlhp.system import threads, user_code
from rlhp.system.errors import RunError, UsageError
from rlhp.system.printing import Reminder, say
from rlhp.system.processes import Worker
from rlhp.training import preflight
from rlhp.training.live import LiveTrainer, Status

log = logging.getLogger(__name__)
POLL_SECONDS, REMINDER_SECONDS, SILENT_SECONDS = 0.1, 30, 600


def _ending(error: BaseException | None) -> tuple[str, str]:
    """The run's status, and the cause if it failed."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished", ""
    if isinstance(error, KeyboardInterrupt):
        return "interrupted", ""
    return "failed", f"{type(error).__name__}: {error}"


class _Link(RewardModel):
    """To the other process. A thread keeps `status` and the weights fresh, and passes clips on."""

    def __init__(self, trainer: Any, spec: EnvSpec, folder: Path, given: Given) -> None:
        self._given = given
        self._spec, self._folder, self.version = spec, folder, 0
        self._requests, self._is_closed = ThreadPoolExecutor(1, "live"), threading.Event()
        self.failure: Exception | None = None
        self._local: RewardModel | None = None
        self._unsent: list[tuple[list[Clip], int, int]] = []
        self._worker = Worker(trainer, "The reward trainer", SILENT_SECONDS, winds_up=True)
        try:
            self._worker.receive()
            self.poll()
        except BaseException:
            self._worker.close()
            raise
        self._thread = threads.started("live reward", self._follow)

    def check(self) -> None:
        if self.failure:
            raise RunError(f"{self.failure} Open {self._folder} again to carry on.")

    def request(self, *request: Any) -> Any:
        """It is made in another thread, so that an interrupt here cannot part it from its reply."""
        self.check()
        return self._requests.submit(self._exchange, request).result()

    def _exchange(self, request: tuple[Any, ...]) -> Any:
        self.check()
        try:
            self._worker.send(request)
            return self._worker.receive()
        except Exception as error:
            self.failure = error
            raise

    def send_later(self, clips: list[Clip], steps: int, episodes: int) -> None:
        self._unsent.append((clips, steps, episodes))

    def poll(self) -> Status:
        pieces = [self._unsent.pop(0) for _ in range(len(self._unsent))]
        if pieces:
            clips, *counts = zip(*pieces)
            self.request("add", [clip for some in clips for clip in some], *map(sum, counts))
        status = self.request("status", self.version)
        self._local = RewardLoader(self._spec)(status.reward) if status.reward else self._local
        self.status, self.version = status, status.version
        return status

    def _follow(self) -> None:
        try:
            while not self._is_closed.wait(POLL_SECONDS):
                self.poll()
        except RuntimeError as error:
            if self.failure:  # or else the interpreter is ending, and the other process follows it
                log.error("The learned reward has stopped: %s", error)

    def __call__(self, steps: Transitions) -> np.ndarray:
        self.check()
        if not self.version:
            return self._given.base(steps).sum(axis=1).reshape(steps.shape)
        return self._local(steps) if self._local else self.request("rewards", steps)

    def close(self, error: BaseException | None) -> None:
        """`error` is what ended the user's loop."""
        if self._is_closed.is_set():
            return
        self._is_closed.set()
        self._thread.join()
        with contextlib.closing(self._worker), self._requests:
            if not self.failure:
                self.poll()
                self.request("finish", *_ending(error))
        self.failure = self.failure or RunError("The live reward has been closed.")


class LiveReward:
    """Your loop adds episodes and asks for rewards, while people or a teacher label in another process.

    `fps` is the steps in a second at real speed, and `settings` are the flags of a run, by name.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        observation_space: Any,
        action_space: Any,
        fps: float = 30,
        **settings: Any,
    ) -> None:
        self.folder = Path(folder)
        plan, self.config = preflight.live_run(
            self.folder, observation_space, action_space, fps, as_flags(settings)
        )
        self.spec, self._reader = plan.spec, BatchReader(plan.spec)
        names = self.config.teacher, self.config.terms, self.config.base_reward
        trainer = functools.partial(LiveTrainer, plan, self.config, user_code.objects_named(names))
        self._link = _Link(trainer, plan.spec, self.folder, Given(plan.spec, None, names[2]))
        self.url: str = self._link.status.url
        say(f"{'Label' if self.config.asks_people else 'Watch'} at {self.url}")

    @property
    def version(self) -> int:
        """It rises whenever `reward` changes. At 0 nothing is known, and every reward is 0, or
        the base reward."""
        return self._link.version

    @property
    def labels(self) -> int:
        return self._link.status.labels

    def add_episode(
        self,
        observations: Any,
        actions: Any,
        frames: Sequence[Any] | None = None,
        rewards: Sequence[float] | None = None,
        terminated: bool = False,
        infos: Sequence[Any] | None = None,
    ) -> None:
        """T + 1 observations, and T of the others. `frames` are pictures for people, `rewards` the
        true ones, for a synthetic teacher, and `infos` the steps' dictionaries, for any labeller.
        Its clips are on disk when this returns."""
        episode = self._reader.episode(observations, actions, rewards, terminated)
        episode = episode if infos is None else with_infos(episode, infos)
        if frames is not None and len(frames) not in (episode.steps, episode.steps + 1):
            raise UsageError(
                f"There are {len(frames)} frames for {episode.steps} actions. Give one for each."
            )
        if rewards is None and self.config.synthetic_prefs and ":" not in self.config.teacher:
            raise UsageError(
                f"The {self.config.teacher} teacher judges by true rewards. Give `rewards=`."
            )
        if rewards is None and self.spec.pays:
            raise UsageError('With base_reward="env", give the environment\'s own `rewards=`.')
        pictures = None if frames is None else frames[-episode.steps :]
        clips = clips_of(episode, pictures, self.config.clip_steps)
        self._link.request("add", clips, episode.steps, 1)

    def reward(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any = None,
        rewards: Any = None,
    ) -> np.ndarray:
        """`[batch]`, from the newest weights. A step that is `terminated` gets its ending's worth too.
        With `base_reward="env"`, give the environment's own `rewards`."""
        steps = self._reader(observations, actions, next_observations, terminated, rewards=rewards)
        return self._link(steps)[:, 0]

    def wrap(self, env: Any) -> Any:
        """`env` with the learned reward, its episodes added as they are played. If people label, it is
        filmed where it has the render mode `rgb_array`."""
        films = self.config.asks_people and getattr(env, "render_mode", None) == "rgb_array"
        observer = Observer(self.config.clip_steps, films, self._link.send_later)
        return wrapper.with_reward(env, self.spec, self._link, False, observer)

    def wait_for_labels(self, count: int, timeout: float | None = None) -> None:
        """Until the reward has been fitted to so many labels. A teacher gives them at once."""
        began, reminder, link = time.monotonic(), Reminder(REMINDER_SECONDS), self._link
        link.request("want", count)
        stalled_since = began
        while link.status.fitted < count:
            time.sleep(POLL_SECONDS / 2)
            link.check()
            status, now = link.status, time.monotonic()
            so_far = f"There are {status.labels} of the {count} labels"
            stalled_since = stalled_since if status.out_of_clips and status.labels < count else now
            if now > stalled_since + 10 * POLL_SECONDS:
                raise UsageError(
                    f"{so_far}, and no pair of clips is left. Add more episodes first."
                )
            if timeout is not None and now > began + timeout:
                raise TimeoutError(f"{so_far} after {timeout:g} s.")
            if reminder.is_due():
                say(f"{so_far}. Waiting for the rest at {self.url}")

    def close(self) -> None:
        """Called while an exception is being handled, it notes the run as failed or interrupted."""
        self._link.close(sys.exc_info()[1])

    def __enter__(self) -> LiveReward:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._link.close(error)

    def _bar(self) -> notebook.Bar:
        status, budget = self._link.status, self.config.n_prefs
        counts = f"{status.labels} labels; the reward is fitted to {status.fitted}."
        text = "\n".join([counts, *status.advice, *map(str, filter(None, [self._link.failure]))])
        total = budget * (budget < NO_BUDGET)
        return notebook.Bar(text, status.labels, total, self._link.failure is not None)

    def _ipython_display_(self) -> None:
        notebook.show(self.url, self._bar)
