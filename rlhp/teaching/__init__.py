"""From clips to a reward: ask about pairs, store the answers, and fit a reward to them."""

from __future__ import annotations

import threading
import time
from typing import Callable, Sequence

from rlhp.core.bundle import Bundle
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.choosing.chooser import Chooser
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import NO_BUDGET, Collector
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import Teacher
from rlhp.reward.model import RewardVersion
from rlhp.reward.trainer import RewardTrainer
from rlhp.teaching import advice

POLL_SECONDS = 0.02
SCORING_SHARE = 0.02  # of the time, at most
TIE_WINDOW = 200


class Teaching:
    """It is the same for training, `LiveReward` and `label`. Without a `trainer` it only collects
    labels, and without a `teacher` people give them, through the `collector`.

    `keep` stores a checkpoint of the reward under a number. `check` is called between pieces of
    work, and may raise to stop. Clips may be added from another thread than the one that fits.

    Others may read: `reward`, as of the last fit; `due`, the labels that there should be by now;
    `activity`, which is "labelling", "fitting" or nothing; `waited`, the seconds spent waiting for
    people; `held_out`, how many held-out labels were predicted, of how many; and `advice`.
    """

    def __init__(
        self,
        store: LabelStore,
        chooser: Chooser,
        answers: AnswerModel,
        trainer: RewardTrainer | None = None,
        teacher: Teacher | None = None,
        keep: Callable[[int, Bundle], None] = lambda number, checkpoint: None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self.store, self.answers, self.trainer, self.teacher = store, answers, trainer, teacher
        self.collector, self._keep, self._check = Collector(store, chooser), keep, check
        self.reward: RewardVersion | None = None
        self.budget = self.due = 0
        self.activity, self.waited = "", 0.0
        self.held_out, self._score_at, self._scored = (0, 0), 0.0, (-1, -1)
        self.advice: list[str] = []
        self._reading = threading.Lock()  # held while a fit reads the clips

    def begin(self, lesson: Lesson, budget: int) -> None:
        """Take up a lesson, in which the store may come to hold `budget` labels."""
        self._lesson, self.budget, self.due = lesson, budget, min(lesson.first, budget)
        self.advice, self._advised_at = [], -1
        self.collector.allow(0, budget=budget)
        if lesson.step and self.store.n_labels < self.due:
            self.collector.start_afresh()

    def add_clips(self, clips: Sequence[Clip]) -> None:
        """They are on disk when this returns."""
        is_idle = self._reading.acquire(blocking=False)
        try:
            self.collector.add_clips(clips, drops_old=is_idle)
        finally:
            if is_idle:
                self._reading.release()

    def invite(self, labels: int, step: int) -> None:
        """Let people answer until the store has so many labels, without waiting for them."""
        self.budget = max(self.budget, labels)
        self.collector.allow(labels, step, self.budget)

    def ask(self, due: int, step: int, early: int = 0, waits: bool = True) -> None:
        """Get the labels that are `due` at this policy step, as far as the clips allow, and fit in
        between where that gives better questions. People may give `early` more."""
        store, self.due, every = self.store, due, self.labels_per_fit()
        if not self.teacher:
            self.invite(due + early, step)
        while waits and store.n_labels < due and not self.collector.out_of_clips:
            enough = store.n_labels + every
            self._collect(enough if enough + every // 2 < due else due, step)
            if enough <= store.n_labels < due:
                self.fit(step)

    def labels_per_fit(self) -> int:
        return self.trainer.labels_per_fit() if self.trainer else NO_BUDGET

    def _collect(self, labels: int, step: int) -> None:
        if self.teacher:
            self.invite(labels, step)
            self.collector.consult(self.teacher, self._check)
            return
        began, self.activity = time.monotonic(), "labelling"
        try:
            while self.store.n_labels < labels and not self.collector.out_of_clips:
                self._check()
                time.sleep(POLL_SECONDS)
        finally:
            self.activity, self.waited = "", self.waited + time.monotonic() - began

    def fit(self, step: int) -> None:
        """Do the training that is due at this policy step."""
        trainer, is_new = self.trainer, self.reward is None
        if trainer is None:
            return
        with self._reading:
            try:
                for is_worth_saving in trainer.fit(self._lesson.after(self.store.revision), step):
                    self.activity, is_new = "fitting", True
                    if is_worth_saving:
                        self.save()
                    self._check()
            finally:
                self.activity = ""
            if is_new:
                self.reward = trainer.version()
                self.collector.score_by(trainer.ensemble.clip_returns, self.reward.members)

    @property
    def needs_clips(self) -> bool:
        """To measure the reward's scale on."""
        return bool(self.trainer and not (self.trainer.has_scale or self.store.typical_clips(1)))

    @property
    def untrained_on(self) -> int:
        """How many changes to the labels are newer than the reward."""
        return self.store.revision - self.trainer.revision if self.trainer else 0

    def save(self) -> None:
        trainer = self.trainer
        if trainer and trainer.has_weights and not self.needs_clips:
            self._keep(trainer.batches * trainer.batch_pairs, trainer.checkpoint())

    def score(self, is_last: bool = False) -> None:
        """Bring `held_out` up to date, if there is time for that."""
        trainer, began = self.trainer, time.monotonic()
        if not (trainer and trainer.has_weights) or not (is_last or began > self._score_at):
            return
        now = trainer.batches, self.store.revision
        if now != self._scored:
            self._scored, self.held_out = now, trainer.held_out_score()
            self._score_at = began + (time.monotonic() - began) / SCORING_SHARE

    def metrics(self) -> dict[str, float]:
        store, (right, scored) = self.store, self.held_out
        found = {"labels/count": float(store.n_labels)}
        if store.n_labels:
            found["labels/tie_rate"] = store.tie_share(TIE_WINDOW, newest=True)
        if scored:
            found["predictor/held_out_accuracy"] = right / scored
        return {**found, **(self.trainer.metrics() if self.trainer else {})}

    def review(self, step: int, is_over: bool, more: str = "", has_page: bool = False) -> None:
        """Renew the advice whenever the labels have grown by a twentieth, and at the end. `more` is
        the command that asks for more labels."""
        if is_over or self.store.n_labels > 1.05 * self._advised_at:
            self._advised_at = self.store.n_labels
            trainer = self.trainer if self.reward else None
            findings = advice.findings(self.store, trainer, step, is_over)
            self.advice = [advice.sentence(finding, more, has_page) for finding in findings]

    def end(self) -> None:
        """Ask nothing more, until another lesson begins."""
        self.collector.allow(0)

    def close(self) -> None:
        self.end()
        self.collector.score_by(None)
        if self.trainer:
            self.trainer.ensemble.close()
