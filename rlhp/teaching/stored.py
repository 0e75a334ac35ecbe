"""A run's reward as everything that uses it gets it: fitted to the labels as they are now, and for
each task of its recordings.

One reward for "open the drawer" and "close the drawer" would learn nothing. So each task also gets a
reward from its own labels alone, and keeps it unless the shared one predicts those labels better.
"""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from rlhp.config import RewardSettings
from rlhp.config.declaring import suggestion
from rlhp.core.bundle import FORMAT, Bundle, DamagedBundle
from rlhp.core.parts import Part
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.labels import Label
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.store.task_view import TaskView, labels_by_task
from rlhp.nn.workload import is_small
from rlhp.reward.kinds import make_trainer, trainer_named
from rlhp.reward.model import Architecture
from rlhp.reward.trainer import RewardTrainer
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.system import runtime
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically
from rlhp.system.printing import REMINDER_SECONDS, Reminder, counted

log = logging.getLogger(__name__)
TASKS_FILE = "tasks.npz"  # beside the checkpoints
MOST_NAMED = 5


@dataclass(frozen=True)
class Rewards:
    """Checkpoints: the `shared` one, from all the labels, and some tasks' `own`. `labels` are each task's."""

    shared: Bundle
    own: dict[str, Bundle] = field(default_factory=dict)
    labels: dict[str, list[Label]] = field(default_factory=dict)

    def is_untaught(self, task: str) -> bool:
        """Whether the labels are about other tasks. One text alone is no sign of that."""
        is_told_apart = len(self.labels) > 1 or (bool(task) and any(self.labels))
        return is_told_apart and task not in self.labels

    def of(self, task: str) -> Bundle:
        return self.own.get(task, self.shared)

    def named(self, task: str | None) -> Bundle:
        """For a caller who must say which task is meant, if that matters."""
        if (task is None and self.own) or (task is not None and self.is_untaught(task)):
            names = [*map(repr, self.labels)]
            more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
            raise UsageError(
                f"The reward depends on the task. Give task= one that has labels: "
                f"{', '.join(names[:MOST_NAMED])}{more}.{suggestion(task or '', self.labels)}"
            )
        return self.of(task or "")


class Fitter(Part):
    """Makes the trainers of a run's reward, and fits them outside any training."""

    SLIPS = 0.1  # that the answers are taken to have, when two rewards are compared
    SHARED_LEAD = 1.0  # nats by which the shared reward must predict a task's labels better

    def __init__(self, folder: Path, device: Any = "cpu", debug: bool = False) -> None:
        self._folder, self._device, self._debug = folder, device, debug
        self._metadata = folders.read_metadata(folder)

    @contextlib.contextmanager
    def trainer(
        self, store: LabelStore, saved: Bundle | None, like: Bundle | None = None
    ) -> Iterator[RewardTrainer]:
        """It carries on from `saved`, or else starts anew with the architecture of `like`."""
        config, model, device = self._metadata.config, saved or like, self._device
        shape = Architecture.settings_in(model) if model else {}
        settings = dataclasses.replace(config.section(RewardSettings), **shape)
        if trainer_named(settings.reward_model).needs_tensorflow:
            runtime.load_tensorflow(self._debug)
            device = runtime.choose_device(device, is_small(store.spec))
        trainer = make_trainer(store, settings, saved, config.seed, device)
        try:
            yield trainer
        finally:
            trainer.ensemble.close()

    def rewards(self) -> Rewards:
        """What is fitted is stored, unless another process has the folder, or it cannot be written."""
        folder, config = self._folder, self._metadata.config
        if config.trains_policy or not config.has_labels:
            return self._of_a_policy()
        saved = checkpoints.load_own(folder, checkpoints.REWARD)
        with LabelStore(folder, read_only=True) as store:
            if not (saved or store.window(1)):
                raise UsageError(
                    f"{folder} has no reward, since it has no labels yet. Give some with "
                    f"`{command('label', folder)}`."
                )
            labels, is_behind = labels_by_task(store), _is_behind(saved, store)
        own = None if saved is None or is_behind else self._stored_tasks(saved, labels)
        if saved and own is not None:
            return Rewards(saved, own, labels)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(folders.locked(folder))
                may_write = True
            except UsageError:
                may_write = False
            return self._fitted(stack.enter_context(LabelStore(folder, not may_write)), may_write)

    def _of_a_policy(self) -> Rewards:
        """It stays the one that the policy was trained on."""
        checkpoints.require_some(self._folder, checkpoints.REWARD)
        saved = checkpoints.load(self._folder, checkpoints.REWARD)
        if folders.read_summary(self._folder):
            with LabelStore(self._folder, read_only=True) as store:
                if _is_behind(saved, store):
                    log.warning(
                        "Labels have changed since the run last trained, and its reward has not "
                        "learned from that. `%s` brings it and the policy up to date.",
                        command("resume", self._folder),
                    )
        return Rewards(saved)

    def _fitted(self, store: LabelStore, may_write: bool) -> Rewards:
        shared = checkpoints.load_own(self._folder, checkpoints.REWARD)
        labels, own = labels_by_task(store), {}
        with self.trainer(store, shared) as trainer:
            if shared is None or _is_behind(shared, store):
                log.info("Fitting the reward to the run's %d labels.", store.n_labels)
                shared = self._fit(trainer, store.n_labels)
                if may_write:
                    number = trainer.batches * trainer.batch_pairs
                    checkpoints.save(self._folder, checkpoints.REWARD, number, shared)
            if len(labels) < 2:
                return Rewards(shared, {}, labels)
            together = {task: self._fit_to(trainer, some) for task, some in labels.items()}
        for task in counted(labels, len(labels), "Fitting the reward of task"):
            view = TaskView(store, task, labels[task])
            with self.trainer(view, None, shared) as trainer:
                checkpoint = self._fit(trainer, view.n_labels)
                if self._fit_to(trainer, labels[task]) + self.SHARED_LEAD > together[task]:
                    own[task] = checkpoint
        log.info("%d of the %d labelled tasks have a reward of their own.", len(own), len(labels))
        if may_write:
            metas = [[task, checkpoint.meta] for task, checkpoint in own.items()]
            bundle = Bundle({"made_from": _made_from(shared, labels), "own": metas})
            for number, checkpoint in enumerate(own.values()):
                bundle.put(str(number), checkpoint.arrays)
            write_atomically(self._tasks_file, bundle.to_bytes())
        return Rewards(shared, own, labels)

    def _fit(self, trainer: RewardTrainer, labels: int) -> Bundle:
        """With as much more training as a run's first labels get."""
        metadata = dataclasses.replace(self._metadata, later_lesson=None)
        lesson = metadata.with_settings(n_prefs=labels, n_initial_prefs=labels).lesson
        pairs = trainer.batches * trainer.batch_pairs + lesson.pairs
        reminder = Reminder(REMINDER_SECONDS)
        for _ in trainer.fit(dataclasses.replace(lesson, pairs=pairs, focus=trainer.focus), 0):
            if reminder.is_due() and trainer.batches < trainer.batches_due:
                log.info("Training on batch %d of %d.", trainer.batches, trainer.batches_due)
        return trainer.checkpoint()

    def _fit_to(self, trainer: RewardTrainer, labels: list[Label]) -> float:
        """The logarithm of the chance that it gives these labels, where it has not seen them."""
        margins = np.nan_to_num(trainer.margins(labels).unseen)
        return float(AnswerModel(Habits(slips=self.SLIPS)).log_likelihoods(labels, margins).sum())

    @property
    def _tasks_file(self) -> Path:
        return checkpoints.folder_of(self._folder, checkpoints.REWARD) / TASKS_FILE

    def _stored_tasks(
        self, shared: Bundle, labels: dict[str, list[Label]]
    ) -> dict[str, Bundle] | None:
        """None if they have to be fitted."""
        if len(labels) < 2:
            return {}
        try:
            bundle = Bundle.from_bytes(self._tasks_file.read_bytes())
        except (FileNotFoundError, DamagedBundle):
            return None
        if bundle.format < FORMAT or bundle.meta["made_from"] != _made_from(shared, labels):
            return None
        each = enumerate(bundle.meta["own"])
        return {task: Bundle(meta, bundle.group(str(number))) for number, (task, meta) in each}


def _is_behind(saved: Bundle | None, store: LabelStore) -> bool:
    """A reward that was loaded from another run is not, until this one has labels."""
    return saved is None or saved.meta.get("revision", store.revision) != store.revision


def _made_from(shared: Bundle, labels: dict[str, list[Label]]) -> list[Any]:
    counts = {task: len(some) for task, some in labels.items()}
    return [shared.meta.get("revision"), shared.meta["batches"], counts]
