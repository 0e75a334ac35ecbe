"""The train role: gives the actors their orders, and alone writes the run's folder.

While the actors play one round, it labels and trains on what the round before brought. Every amount
follows from the policy step, so the result does not depend on which side is faster.
"""

from __future__ import annotations

import dataclasses
import logging
import math
import time
from pathlib import Path

from rlhp.core.progress import Progress
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.run.curves import Curves, Totals
from rlhp.run.metadata import Metadata
from rlhp.system.errors import Interrupted
from rlhp.system.signals import Stop
from rlhp.training import lessons
from rlhp.training.dispatch import Dispatch
from rlhp.training.filming import Filmer
from rlhp.training.messages import Gather, Imitate, Report, Train
from rlhp.training.pool import ActorPool
from rlhp.training.teaching import Teaching
from rlhp.web.site import Site

log = logging.getLogger(__name__)
FIRST_CLIPS, GATHER_CLIPS = 4, 64  # per round, so that people can start as soon as a few exist
FEWEST_ROUNDS = 20  # of a lesson, so that its curves have points
IMITATION_BATCHES = 1000
SAVE_SECONDS = 8


class Coordinator:
    """The visitors of the `site` may ask for a new lesson at any time."""

    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        pool: ActorPool,
        teaching: Teaching | None,
        demonstrations: list[Trajectory],
        progress: Progress,
        stop: Stop,
        started: float,
        site: Site | None,
    ) -> None:
        self._folder, self.metadata, self._pool = folder, metadata, pool
        self._teaching, self._progress, self._stop = teaching, progress, stop
        self._has_demonstrations = bool(demonstrations)
        self._actors = Dispatch(
            folder, metadata, pool, stop, demonstrations, lambda: progress.clips
        )
        progress.step = self._actors.step
        self._earlier, self.started, self._training_seconds = Totals.read(folder), started, 0.0
        self._curves = Curves(folder, progress, with_predicted=teaching is not None)
        self._filmer = Filmer(folder, metadata, stop) if metadata.config.is_filmed else None
        self._site = site

    @property
    def _wants_lesson(self) -> bool:
        return bool(self._site and self._site.wants_lesson)

    def run(self) -> None:
        """Do all that the mode asks for. If the run is stopped, save, then raise `Interrupted`."""
        try:
            while True:
                self._begin_lesson()
                self._prepare()
                if self.metadata.config.trains_policy:
                    self._train()
                if not self._wants_lesson:
                    return
        except Interrupted:
            if self._stop.failure is None:
                self._progress.phase = "stopping"
                self._save_interrupted()
            raise

    def _begin_lesson(self) -> None:
        wanted = self._site.take_lesson() if self._site else None
        if self._teaching and wanted is not None:
            now = self._teaching.standing(self._actors.step)
            budget = max(
                now.labels + wanted,
                self.metadata.config.n_prefs + bool(wanted),
            )
            self.metadata = lessons.carried_on(
                self.metadata, {"n_prefs": budget} if wanted else {}, now
            )
            self.metadata.write(self._folder)
            self._teaching.follow(self.metadata)
            self._progress.total_steps = (
                self.metadata.config.total_steps * self.metadata.config.trains_policy
            )
        self._progress.phase = "gathering"

    def _prepare(self) -> None:
        """A lesson's first labels, and the predictors' training on them."""
        actors, teaching, config = self._actors, self._teaching, self.metadata.config
        if self._has_demonstrations and not actors.step:
            while teaching and teaching.wants_untrained_clips():
                teaching.prefer_demonstrations_to(
                    self._gather(teaching.wants_untrained_clips(), 1.0)
                )
            self._progress.phase = "imitating"
            while not self._round(
                Imitate(IMITATION_BATCHES // (20 if config.test_mode else 1)), wants_state=True
            ):
                pass
            actors.save()
        if teaching is None:
            return
        # The first clips must differ, so some or all are random play.
        is_trained = actors.step or self._has_demonstrations or config.load_policy_ckpt_dir
        random_share = (0.5 if is_trained else 1.0) if config.hold_steps else 0.0
        while True:
            while teaching.first_clips_missing():
                self._progress.phase = "gathering"
                most = (
                    GATHER_CLIPS if self._progress.clips or not config.asks_people else FIRST_CLIPS
                )
                teaching.add_clips(
                    self._gather(min(teaching.first_clips_missing(), most), random_share)
                )
                teaching.open_early()
            self._film(is_free=config.asks_people)
            teaching.collect_labels(actors.step)
            if not teaching.first_clips_missing():
                break
        self._progress.phase = "pretraining"
        teaching.train_predictors(actors.step)
        teaching.save()
        self._log()

    def _gather(self, count: int, random_share: float) -> list[Clip]:
        reports = self._round(Gather(math.ceil(count / self._actors.size), random_share))
        return [clip for report in reports for clip in report.clips]

    def _round(self, task: Gather | Imitate | None, wants_state: bool = False) -> list[Report]:
        self._actors.send(task, wants_state)
        reports = self._actors.receive()
        self._stop.check()
        return reports

    def _train(self) -> None:
        actors, teaching = self._actors, self._teaching
        self._progress.phase = "training"
        if not actors.has_actors and not self._is_done():
            self._round(None)  # so that building the graphs does not count as training time
        self._order_round()
        clock = time.monotonic()
        while actors.is_waiting:
            reports = actors.receive()
            self._progress.step = actors.step
            self._stop.check()
            is_saved = bool(reports) and self._is_due(
                self.metadata.config.policy_ckpt_interval, actors.step
            )
            self._order_round()
            for report in reports:
                self._curves.take(report.episodes, report.metrics)
            if teaching:
                teaching.add_clips([clip for report in reports for clip in report.clips])
                if reports and self._waits_for_people(actors.step):
                    self._film(is_free=True)
                clock += teaching.collect_labels(actors.step)
                teaching.train_predictors(actors.step)
            self._training_seconds += time.monotonic() - clock
            clock = time.monotonic()
            self._log()
            if is_saved:
                self._save_policy()
            self._film()
        if teaching:
            teaching.save()
        if self._wants_lesson and self._round(None, wants_state=True):
            self._save_policy()
        self._film(is_last=not self._wants_lesson)

    def _is_done(self) -> bool:
        return self._actors.step >= self.metadata.config.total_steps or self._wants_lesson

    def _order_round(self) -> None:
        """Rounds end where a checkpoint, a point on the curves or a sitting is due."""
        if self._is_done():
            return
        config, teaching = self.metadata.config, self._teaching
        step, stride = self._actors.step, self._actors.stride
        until = (teaching and teaching.schedule.next_sitting(step)) or config.total_steps
        updates = min(
            config.round_updates,
            config.log_interval - step // stride % config.log_interval,
            config.policy_ckpt_interval - step // stride % config.policy_ckpt_interval,
            math.ceil((min(until, config.total_steps) - step) / stride),
            math.ceil((config.total_steps - self.metadata.lesson.step) / stride / FEWEST_ROUNDS),
        )
        end = step + updates * stride
        clips = math.ceil(teaching.clips_wanted(step, end) / self._actors.size) if teaching else 0
        rates = [self.metadata.learning_rate(at) for at in range(step, end, stride)]
        wants_state = self._actors.size > 1 or self._is_due(config.policy_ckpt_interval, end)
        if self._filmer:
            wants_state = wants_state or self._filmer.is_ready or self._waits_for_people(end)
        ties, enough = teaching.first_tie_rate() if teaching else 0, config.hold_above_ties
        holds = enough is not None and ties >= enough
        task = Train(rates, stride, clips, holds, bool(teaching and teaching.needs_novelty()))
        self._actors.send(task, wants_state, teaching.reward() if teaching else None)

    def _is_due(self, interval: int, step: int) -> bool:
        return (
            step // self._actors.stride % interval == 0 or step >= self.metadata.config.total_steps
        )

    def _waits_for_people(self, step: int) -> bool:
        config, teaching = self.metadata.config, self._teaching
        if not (teaching and config.asks_people and config.sittings) or config.run_ahead:
            return False
        return teaching.schedule.due(step) > self._progress.labels_due

    def _film(self, is_last: bool = False, is_free: bool = False) -> None:
        if self._filmer:
            state, step = self._actors.state, self._actors.state_step
            reward = self._teaching.reward() if self._teaching and step else None
            if is_last:
                self._progress.phase = "filming"
            self._filmer.offer(
                state.policy if state and step else None, reward, step, is_last, is_free
            )

    def totals(self) -> Totals:
        earlier = self._earlier
        return dataclasses.replace(
            earlier,
            wall_seconds=round(earlier.wall_seconds + time.monotonic() - self.started, 2),
            training_seconds=earlier.training_seconds + self._training_seconds,
            retries=earlier.retries + self._pool.facts()["retries"],
        )

    def _log(self) -> None:
        metrics, step = self._curves.latest(), self._actors.step
        seconds = self._earlier.training_seconds + self._training_seconds
        speed = step / seconds if seconds else 0.0
        if speed:
            metrics["speed/steps_per_second"] = speed
        if self._teaching:
            metrics.update(self._teaching.metrics())
            self._teaching.announce(step, speed)
        self._curves.show(metrics)
        if self._teaching:
            self._teaching.warn_of_exploitation(self._curves.fall)
        if self._is_due(self.metadata.config.log_interval, step):
            self._curves.write(metrics)

    def _save_policy(self) -> None:
        self._actors.save()
        self._curves.flush()
        self.totals().write(self._folder, self._progress.curves)

    def _save_interrupted(self) -> None:
        actors = self._actors
        self._pool.hurry()
        if self._teaching:
            self._teaching.save()
        if not (self.metadata.config.trains_policy and actors.has_actors):
            return
        deadline = time.monotonic() + SAVE_SECONDS
        try:
            if actors.is_waiting:
                actors.receive(deadline)
            if actors.has_actors:
                actors.send(None, wants_state=True)
                actors.receive(deadline)
        except TimeoutError:
            log.warning("The actor did not answer; the policy is saved as it last reported it.")
        self._progress.step = actors.state_step
        self._save_policy()

    def close(self) -> None:
        if self._filmer:
            self._filmer.close()
        self._curves.close()
