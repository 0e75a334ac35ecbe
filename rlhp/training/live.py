"""The other process of `rlhp.LiveReward`: a run's store, page and reward trainer, with the user's own
loop in place of the actors."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

from rlhp.config import Config
from rlhp.core.progress import Progress, read_curves
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import NO_BUDGET
from rlhp.feedback.store.label_store import LabelStore
from rlhp.nn.workload import is_small
from rlhp.reward.kinds import RewardLoader, trainer_named
from rlhp.reward.model import LearnedReward, RewardVersion
from rlhp.run import folder as folders
from rlhp.run.curves import PAGE_POINTS, Totals
from rlhp.run.plan import Plan
from rlhp.system import runtime, threads, user_code
from rlhp.system.errors import RunError
from rlhp.system.files import write_json
from rlhp.system.printing import say
from rlhp.system.signals import Stop
from rlhp.teaching.assembly import teaching_for
from rlhp.teaching.verdict import Judgement
from rlhp.training.status.next_steps import next_commands, ways_on
from rlhp.training.status.snapshot import progress_of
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


@contextlib.contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not runtime.is_full_disk(error):
            raise
        raise RunError(
            f"Cannot write to {folder}, whose disk may be full: {error}. Nothing is lost: free some "
            "space, and open the folder again."
        ) from None


class LiveTrainer:
    """It answers a `Worker`'s requests at once, while a thread labels and fits. `config` says how the
    run is taught, and `plan` how it is stored: as recordings, since it has no environment of its own.
    `functions` are those of the user's that were given as objects, by name."""

    def __init__(
        self, plan: Plan, config: Config, functions: dict[str, Callable[..., Any]]
    ) -> None:
        user_code.know(functions)
        self._folder, self._config, self._stop = plan.folder, config, Stop()
        metadata = dataclasses.replace(plan.metadata, config=config)
        self._schedule, self._phase, self._stored = metadata.schedule, "live", plan.metadata
        config = dataclasses.replace(config, sittings=0)
        device = "cpu"
        self._is_local = not trainer_named(config.reward_model).needs_tensorflow
        if not self._is_local:
            runtime.load_tensorflow(config.debug, config.op_threads)
            device = runtime.choose_device(config.device, is_small(plan.spec))
        with _explaining(plan.folder), contextlib.ExitStack() as stack:
            listener = stack.enter_context(server.listen(config, plan.folder))
            stack.enter_context(folders.made(plan.folder))
            stack.enter_context(folders.locked(plan.folder))
            plan.lay_out()
            self._store = store = stack.enter_context(LabelStore(plan.folder))
            self._teaching = teaching_for(plan.folder, config, store, device, self._stop.check)
            self._load = RewardLoader(plan.spec, device)
            stack.callback(self._teaching.close)
            stack.callback(self._load.close)
            # Every change to the labels gets as much training as a run's first labels do.
            training = {"pairs": 0, "pairs_per_change": config.n_initial_epochs}
            self._teaching.begin(dataclasses.replace(metadata.lesson, **training), config.n_prefs)
            self._steps, self._wanted = store.meta.get("steps", 0), 0
            self._episodes, self._fits = store.meta.get("episodes", 0), 0
            self._curves: list[dict[str, float]] = read_curves(plan.folder)
            self._published: tuple[int, RewardVersion | None] = (0, None)
            self._reward: LearnedReward | None = None
            self._fit()
            collector, commands = self._teaching.collector, self._commands
            site = Site(
                plan.folder, config, plan.spec, self._progress, collector, self._stop.fail, commands
            )
            self._url = stack.enter_context(server.serving(site, listener))
            self._thread = threads.started("fitter", self._work)
            self._closing = stack.pop_all()

    def _progress(self) -> Progress:
        budget = self._teaching.budget
        return progress_of(
            self._phase,
            self._teaching,
            labels_due=0,
            budget=budget * (budget < NO_BUDGET),
            asks=self._config.asks_people,
            step=self._steps,
            episodes=self._episodes,
            fits=self._fits,
            curves=self._curves,
        )

    def _commands(self) -> dict[str, str]:
        """While the loop holds the folder, only those that read a reward would work."""
        if self._phase == "live" and not self._published[1]:
            return {}
        folder = self._folder.resolve()
        return next_commands(folder, self._stored, only_reading=self._phase == "live")

    def __call__(self, request: tuple[Any, ...]) -> Any:
        """A request is the name of a method, and its arguments."""
        if self._stop.failure and request[0] != "finish":
            raise RunError(f"{self._stop.failure} The labels so far are safe in {self._folder}.")
        with _explaining(self._folder):
            return getattr(self, request[0])(*request[1:])

    def add(self, clips: list[Clip], steps: int, episodes: int) -> None:
        """They are on disk when this returns."""
        self._teaching.add_clips([dataclasses.replace(clip, step=self._steps) for clip in clips])
        with self._store.transaction():
            self._store.remember("steps", self._steps + steps)
            self._store.remember("episodes", self._episodes + episodes)
        self._steps, self._episodes = self._steps + steps, self._episodes + episodes

    def want(self, labels: int) -> None:
        self._wanted = max(self._wanted, labels)

    def status(self, known_version: int) -> Status:
        fitted, reward = self._published
        version = reward.number if reward else 0
        is_sent = version != known_version and self._is_local
        about = self._teaching.collector.out_of_clips, list(self._teaching.judgement.advice)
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
        with self._stop.catching(), _explaining(self._folder):
            while True:
                self._stop.check()
                self._ask()
                if self._teaching.untrained_on:
                    self._fit()
                else:
                    self._score()
                    self._teaching.watch()
                    time.sleep(IDLE_SECONDS)

    def _ask(self) -> None:
        """People answer when they like. A teacher keeps to the schedule, so that labels are left for
        what the learner does later."""
        teaching = self._teaching
        if not teaching.teacher:
            teaching.invite(max(self._config.n_prefs, self._wanted), self._steps)
            return
        due = min(self._schedule.due(self._steps), teaching.collector.n_clips // CLIPS_PER_LABEL)
        enough = self._store.n_labels + teaching.labels_per_fit()
        teaching.ask(min(max(due, self._wanted), enough), self._steps)

    def _fit(self) -> None:
        store, teaching = self._store, self._teaching
        with store.transaction():
            labels, revision = store.n_labels, store.revision
        if revision:
            teaching.fit(0)
            teaching.save()
            self._score()
            self._published, self._fits = (labels, teaching.reward), self._fits + 1

    def _score(self) -> None:
        """Keep the accuracy and the page's curves up to date. A step has one point, its latest."""
        self._teaching.score()
        right, scored = self._teaching.held_out
        figures = {"labels/count": float(self._store.n_labels)}
        figures.update({"predictor/held_out_accuracy": right / scored} if scored else {})
        points = self._curves
        if self._store.n_labels and not (points and figures.items() <= points[-1].items()):
            earlier = [point for point in points if point["step"] < self._steps]
            earlier = earlier[::2] if len(earlier) > PAGE_POINTS else earlier
            self._curves = [*earlier, {"step": self._steps, "time": time.time(), **figures}]

    def finish(self, status: str, cause: str = "") -> None:
        self._stop.request()
        self._thread.join(CLOSE_SECONDS)
        self._teaching.end()
        self._phase = status = "failed" if self._stop.failure else status
        counts = {"labels": self._store.n_labels, "labellers": self._store.labellers()}
        summary = {**folders.summary_of(self._config, status), **counts, "steps": self._steps}
        summary.update(self._judgement(status)._asdict())
        if status == "failed":
            summary["error"] = cause or str(self._stop.failure)
        # On a full disk, the failure that ended the run is the one to tell.
        quietly = contextlib.suppress(OSError) if status == "failed" else contextlib.nullcontext()
        with self._closing, quietly:
            Totals().write(self._folder, self._curves)
            write_json(self._folder / folders.SUMMARY, summary)

    def _judgement(self, status: str) -> Judgement:
        """It is of the reward alone, since the agent is the user's own."""
        teaching, ways = self._teaching, ways_on(self._folder, self._stored, self._store.n_labels)
        if status == "finished" and not self._thread.is_alive():
            teaching.conclude(ways)
        else:
            teaching.break_off(ways)
        return teaching.judgement

    def close(self) -> None:
        """As the process ends, which without `finish` means that the user's has gone."""
        if self._phase == "live":
            self.finish("interrupted")
            say(f"The training loop's process has ended. Its labels are safe in {self._folder}.")
