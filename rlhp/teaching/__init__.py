"""From clips to a reward: ask about pairs, store the answers, and fit a reward to them."""

from __future__ import annotations

import functools
import threading
import time
from typing import Callable, Sequence

import numpy as np

from rlhp.core.bundle import Bundle
from rlhp.core.parts import Part
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.choosing.chooser import Chooser
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import NO_BUDGET, Collector
from rlhp.feedback.labels import Label
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.store.task_view import labels_by_task
from rlhp.feedback.teachers import Teacher
from rlhp.reward.model import RewardVersion
from rlhp.reward.trainer import RewardTrainer
from rlhp.teaching import verdict
from rlhp.teaching.answer_problems import AnswerProblems

POLL_SECONDS = 0.02
SCORING_SHARE = 0.02  # of the time, at most
TIE_WINDOW = 200


class _Throttle:
    """For work that only informs: it is done when what it rests on has changed, in a share of the time."""

    def __init__(self) -> None:
        self._state: object = None
        self._next_at = 0.0

    def run(self, state: object, work: Callable[[], None], is_urgent: bool = False) -> None:
        began = time.monotonic()
        if state != self._state and (is_urgent or began > self._next_at):
            work()
            self._state, self._next_at = state, began + (time.monotonic() - began) / SCORING_SHARE


class Teaching(Part):
    """It is the same for training, `LiveReward` and `label`. Without a `trainer` it only collects
    labels, and without a `teacher` people give them, through the `collector`.

    `keep` stores a checkpoint of the reward under a number. `check` is called between pieces of
    work, and may raise to stop. Clips may be added from another thread than the one that fits.

    Others may read: `reward`, as of the last fit; `due`, the labels that there should be by now;
    `activity`, which is "labelling", "fitting" or nothing; `waited`, the seconds spent waiting for
    people; `held_out`, how many held-out labels were predicted, of how many; and the `judgement`.
    """

    JUDGED, CONCLUDED = 300, 1000  # of the newest clips or labels, on the way and at the end
    USUAL_DOUBT, WORST_DOUBT, SETTLED_LOSS = 0.02, 0.15, 0.65
    WORST_CLIPS = 5  # that the worst doubt is the mean of
    PROBLEMS, JUDGE = AnswerProblems, verdict.Judge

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
        self.held_out, self._scoring = (0, 0), _Throttle()
        self.judgement, self._watching = verdict.Judgement(), _Throttle()
        self._reading = threading.Lock()  # held while a fit reads the clips

    def begin(self, lesson: Lesson, budget: int) -> None:
        """Take up a lesson, in which the store may come to hold `budget` labels."""
        self._lesson, self.budget, self.due = lesson, budget, min(lesson.first, budget)
        self.judgement, self._watching = verdict.Judgement(), _Throttle()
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

    def is_settled(self) -> bool:
        """Whether more answers about the newest clips would tell the reward little. A reward that
        explains few answers is not, however sure of itself."""
        if not (self.trainer and self.reward and self.trainer.may_settle):
            return False
        doubts = self.JUDGE.newest_doubts(self.trainer)
        loss = self.trainer.metrics().get("predictor/validation_loss", np.inf)
        worst = doubts[-self.WORST_CLIPS :].mean()
        is_sure = doubts.mean() < self.USUAL_DOUBT and worst < self.WORST_DOUBT
        return bool(is_sure and loss < self.SETTLED_LOSS)

    def compare(self, pairs: Sequence[tuple[Clip, Clip]], step: int) -> list[int]:
        """Ask about these very pairs. For each, 1 if its first clip wins, -1 if it loses, and else 0."""
        asked = self.collector.pose(pairs)
        self.ask(self.store.n_labels + len(pairs), step)
        labels = [(self.store.label(pair.pair_id), side) for pair, side in asked]
        return [side * label.side if label else 0 for label, side in labels]

    def returns_of(self, clips: Sequence[Clip]) -> np.ndarray:
        """Each member's scaled return, `[members, clips]`."""
        assert self.trainer and self.reward
        raw = self.trainer.ensemble.clip_returns(clips)
        return self.reward.scale.of_returns(raw, [*map(len, clips)])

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
                self.watch()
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
        self.watch()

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
        trainer = self.trainer
        if trainer and trainer.has_weights:
            state = trainer.batches, self.store.revision
            self._scoring.run(state, functools.partial(self._score, trainer), is_last)

    def _score(self, trainer: RewardTrainer) -> None:
        with self._reading:
            self.held_out = trainer.held_out_score()

    def metrics(self) -> dict[str, float]:
        store, (right, scored) = self.store, self.held_out
        found = {"labels/count": float(store.n_labels)}
        if store.n_labels:
            found["labels/tie_rate"] = store.tie_share(TIE_WINDOW, newest=True)
        if scored:
            found["predictor/held_out_accuracy"] = right / scored
        return {**found, **(self.trainer.metrics() if self.trainer else {})}

    def watch(self) -> None:
        """Look again for problems with the answers, if they have changed and there is time for that."""
        self._watching.run((self.store.revision, self.reward and self.reward.number), self._watch)

    def _watch(self) -> None:
        is_early = self.store.n_labels < self.PROBLEMS.TALLY.FEWEST
        self.judgement = verdict.so_far(self._problems(self.JUDGED, is_early)[1])

    def _problems(self, count: int, is_quick: bool = False) -> tuple[list[Label], AnswerProblems]:
        labels = self.store.window(count, given_only=True)
        trainer = self.trainer if self.reward and not is_quick else None
        margins = np.full(len(labels), np.nan)
        if trainer and labels:
            with self._reading:
                margins = trainer.unseen_margins(labels)
        return labels, self.PROBLEMS.about(labels, margins, trainer.focus if trainer else 0)

    def conclude(self, ways: verdict.Ways, course: verdict.Course | None = None) -> None:
        """Give the verdict on a lesson that has come to its end."""
        labels, problems = self._problems(self.CONCLUDED)
        trainer, tasks = self.trainer if self.reward else None, len(labels_by_task(self.store))
        self.judgement = self.JUDGE(self.budget).judge(
            labels, problems, trainer, course, ways, tasks
        )

    def break_off(self, ways: verdict.Ways) -> None:
        """And on one that has not. It keeps nobody waiting."""
        self.judgement = verdict.unfinished(self._problems(self.JUDGED, is_quick=True)[1], ways)

    def end(self) -> None:
        """Ask nothing more, until another lesson begins."""
        self.collector.allow(0)

    def close(self) -> None:
        self.end()
        self.collector.score_by(None)
        if self.trainer:
            self.trainer.ensemble.close()
