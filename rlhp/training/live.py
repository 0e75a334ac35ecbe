"""The other process of `rlhp.LiveReward`: a run's store, page and reward trainer, with the user's own
loop in place of the actors."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import time
from typing import Any, Callable, NamedTuple

from rlhp.config import GATHER, LINEAR, Config, LabelSettings, TeacherSettings
from rlhp.core.progress import Progress
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import Collector
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import make_teacher
from rlhp.reward.kinds import RewardLoader
from rlhp.reward.model import LearnedReward, RewardVersion
from rlhp.run import folder as folders
from rlhp.run.plan import Plan
from rlhp.system import runtime, threads, user_code
from rlhp.system.commands import command
from rlhp.system.errors import RunError
from rlhp.system.files import write_json
from rlhp.system.printing import say
from rlhp.system.signals import Stop
from rlhp.training.fitting import Fitting
from rlhp.training.status import advice
from rlhp.training.status.next_steps import next_commands
from rlhp.web import server
from rlhp.web.site import Site

IDLE_SECONDS, CLOSE_SECONDS = 0.05, 20
CLIPS_PER_LABEL = 2  # that a teacher waits for, unless the user waits for its labels


class Status(NamedTuple):
    """The reward of that `version` was fitted to `fitted` labels. It comes along, as `reward`, if it
    is new to the caller and can be worked out there."""

    url: str
    labels: int
    fitted: int
    version: int
    reward: RewardVersion | None
    out_of_clips: bool
    advice: list[str]


class LiveTrainer:
    """It answers a `Worker`'s requests at once, while a thread labels and fits. `config` says how the
    run is taught, and `plan` how it is stored: as recordings, since it has no environment of its own."""

    def __init__(self, plan: Plan, config: Config, teacher: Callable[..., Any] | None) -> None:
        self._folder, self._config, self._stop = plan.folder, config, Stop()
        self._metadata = dataclasses.replace(plan.metadata, config=config)
        self._progress = progress = Progress("live", asks=config.asks_people)
        self._reading = threading.Lock()  # held while a fit reads the clips
        if teacher:
            config = dataclasses.replace(config, teacher=user_code.name_of(teacher))
        device = "cpu"
        if config.reward_model != LINEAR:
            runtime.load_tensorflow(config.debug, config.op_threads)
            device = runtime.choose_device(config.device)
        with contextlib.ExitStack() as stack:
            listener = stack.enter_context(server.listen(config, plan.folder))
            stack.enter_context(folders.made(plan.folder))
            stack.enter_context(folders.locked(plan.folder))
            plan.lay_out()
            self._store = store = stack.enter_context(LabelStore(plan.folder))
            settings = dataclasses.replace(config.section(LabelSettings), sittings=0)
            self._collector = Collector(store, settings, config.n_prefs, config.seed)
            self._fitting = Fitting(plan.folder, config, store, device, progress, self._stop.check)
            self._load = RewardLoader(plan.spec, device)
            stack.callback(self._fitting.close)
            stack.callback(self._load.close)
            self._teacher = None
            if config.synthetic_prefs:
                about = config.section(TeacherSettings), store.n_labels, config.seed
                self._teacher = make_teacher(*about, self._stop.check)
            self._steps, self._wanted = store.meta.get("steps", 0), 0
            self._published: tuple[int, RewardVersion | None] = (0, None)
            self._reward: LearnedReward | None = None
            self._fit()
            commands = {"Look into the reward": command("inspect", plan.folder.resolve())}
            commands.update(next_commands(plan.folder.resolve(), plan.metadata))
            shown, fail = dataclasses.replace(config, mode=GATHER), self._stop.fail
            site = Site(plan.folder, shown, plan.spec, progress, self._collector, fail, commands)
            self._url = stack.enter_context(server.serving(site, listener))
            self._thread = threads.started("fitter", self._work)
            self._closing = stack.pop_all()

    def __call__(self, request: tuple[Any, ...]) -> Any:
        """A request is the name of a method, and its arguments."""
        if self._stop.failure and request[0] != "finish":
            raise RunError(f"{self._stop.failure} The labels so far are safe in {self._folder}.")
        return getattr(self, request[0])(*request[1:])

    def add(self, clips: list[Clip], steps: int) -> None:
        """They are on disk when this returns."""
        clips = [dataclasses.replace(clip, step=self._steps) for clip in clips]
        is_idle = self._reading.acquire(blocking=False)
        try:
            self._collector.add_clips(clips, drops_old=is_idle)
        finally:
            if is_idle:
                self._reading.release()
        self._store.remember("steps", self._steps + steps)
        self._steps += steps

    def want(self, labels: int) -> None:
        self._wanted = max(self._wanted, labels)

    def status(self, known_version: int) -> Status:
        fitted, reward = self._published
        version = reward.number if reward else 0
        is_sent = version != known_version and self._config.reward_model == LINEAR
        about = self._collector.out_of_clips, self._progress.advice
        return Status(
            self._url, self._store.n_labels, fitted, version, reward if is_sent else None, *about
        )

    def rewards(self, steps: Transitions) -> Any:
        """By a network of its own, so that it never waits for the one that is being trained."""
        version = self._published[1]
        assert version is not None
        if not self._reward or self._reward.version != version.number:
            self._reward = self._load(version)
        return self._reward(steps)

    def _work(self) -> None:
        with self._stop.catching():
            while True:
                self._stop.check()
                self._ask()
                if self._fitting.untrained_on:
                    with self._reading:
                        self._fit()
                else:
                    time.sleep(IDLE_SECONDS)

    def _ask(self) -> None:
        """People answer when they like. A teacher keeps to the schedule, so that labels are left for
        what the learner does later."""
        store, collector, config = self._store, self._collector, self._config
        budget, self._progress.labels = max(config.n_prefs, self._wanted), store.n_labels
        if not self._teacher:
            collector.allow(budget, self._steps, budget)
            return
        due = min(self._metadata.schedule.due(self._steps), collector.n_clips // CLIPS_PER_LABEL)
        enough = store.n_labels + self._fitting.labels_per_fit()
        collector.allow(min(max(due, self._wanted), enough), self._steps, budget)
        collector.consult(self._teacher, self._stop.check)

    def _fit(self) -> None:
        store, fitting = self._store, self._fitting
        with store.transaction():
            labels, revision = store.n_labels, store.revision
        if not revision:
            return
        # Every change to the labels gets as much training as a run's first labels do.
        pairs = self._config.n_initial_epochs * revision
        fitting.fit(dataclasses.replace(self._metadata.lesson, pairs=pairs), 0)
        fitting.save()
        self._collector.score_by(fitting.ensemble.clip_returns, fitting.members)
        self._published = labels, fitting.reward()
        found = advice.findings(store, None, 0, False)
        self._progress.advice = [advice.sentence(finding, "", False) for finding in found]

    def finish(self, status: str = "finished") -> None:
        self._stop.request()
        self._thread.join(CLOSE_SECONDS)
        self._collector.allow(0)
        self._progress.phase = status = "failed" if self._stop.failure else status
        counts = {"labels": self._store.n_labels, "labellers": self._store.labellers()}
        summary = {**folders.summary_of(self._config, status), **counts, "steps": self._steps}
        write_json(self._folder / folders.SUMMARY, summary)
        self._closing.close()

    def close(self) -> None:
        """As the process ends, which without `finish` means that the user's has gone."""
        if self._progress.url:
            self.finish("interrupted")
            say(f"The training loop's process has ended. Its labels are safe in {self._folder}.")
