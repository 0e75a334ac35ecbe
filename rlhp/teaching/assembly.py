"""Make the `Teaching` that a run's settings name."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Callable

import numpy as np

from rlhp.config import ChartSettings, Config, LabelSettings, RewardSettings, TeacherSettings
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.choosing import chooser_named
from rlhp.feedback.showing import naming
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import make_teacher
from rlhp.reward.kinds import make_trainer
from rlhp.run import checkpoints
from rlhp.teaching import Teaching


def teaching_for(
    folder: Path,
    config: Config,
    store: LabelStore,
    device: Any = "cpu",
    check: Callable[[], None] = lambda: None,
) -> Teaching:
    """It carries on from the folder's newest reward, and saves its own there."""
    naming.remember(store, config.section(ChartSettings))
    trainer = teacher = None
    answers = AnswerModel(Habits())
    if config.learns_reward:
        saved = checkpoints.load_own(folder, checkpoints.REWARD)
        settings = config.section(RewardSettings)
        trainer = make_trainer(store, settings, saved, config.seed, device, config.debug)
        answers = trainer.answers
    if config.synthetic_prefs:
        teacher = make_teacher(config.section(TeacherSettings), store.n_labels, config.seed, check)
    rng = np.random.default_rng([config.seed, 2, store.n_labels])
    kind = chooser_named(config.pair_selection)
    chooser = kind(store, config.section(LabelSettings), answers, rng)
    keep = functools.partial(checkpoints.save, folder, checkpoints.REWARD)
    return Teaching(store, chooser, answers, trainer, teacher, keep, check)
