"""Synthetic teachers: they answer from the true reward, and never see the predicted one.

`coarse` has a person's limits: it calls a small difference equal, and gets one answer in ten wrong.
The other imperfect ones follow B-Pref (Lee et al. 2021).
"""

from __future__ import annotations

import abc
import collections
import logging
import math
import time
from concurrent import futures
from typing import Callable

import numpy as np

from rlhp.config import TeacherSettings
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import CHOICES
from rlhp.system import threads, user_code
from rlhp.system.errors import RunError
from rlhp.system.printing import Reminder

log = logging.getLogger(__name__)
MEMORY = 100  # pairs for the skipping teacher, and clips for the coarse one
COARSE_TIE, COARSE_SLIPS = 0.1, 0.1
REMINDER_SECONDS = 30


class Teacher(abc.ABC):
    """`name` goes with its labels. A quick one's answers share one wait for the disk."""

    pairs_per_commit = 1
    follows_true_reward = False

    def __init__(self, settings: TeacherSettings) -> None:
        self._settings, self.name = settings, f"synthetic:{settings.teacher}"

    @abc.abstractmethod
    def __call__(self, left: Clip, right: Clip) -> str: ...


def make_teacher(
    settings: TeacherSettings,
    labels_so_far: int = 0,
    seed: int = 0,
    check: Callable[[], None] = lambda: None,
) -> Teacher:
    if ":" in settings.teacher:
        return _UsersOwn(settings, check)
    return _Simulated(settings, np.random.default_rng([seed, 4, labels_so_far]))


class _Simulated(Teacher):
    pairs_per_commit = 64

    def __init__(self, settings: TeacherSettings, rng: np.random.Generator) -> None:
        super().__init__(settings)
        self._rng, self.follows_true_reward = rng, settings.teacher != "inverted"
        self._seen: collections.deque[float] = collections.deque(maxlen=MEMORY)

    def _worth(self, clip: Clip) -> float:
        settings = self._settings
        assert clip.rewards is not None, "a run checks that its clips have true rewards"
        rewards = clip.rewards
        if settings.teacher == "myopic":
            rewards = rewards * settings.teacher_discount ** np.arange(len(clip))[::-1]
        return float(rewards.sum(dtype=float))

    def __call__(self, left: Clip, right: Clip) -> str:
        settings, kind = self._settings, self._settings.teacher
        worths = self._worth(left), self._worth(right)
        margin = worths[0] - worths[1]
        if kind == "skipping":
            self._seen.append(max(worths))
            if max(worths) < np.quantile(self._seen, settings.teacher_skips):
                return "skip"
        if kind == "coarse":
            self._seen.extend(worths)
            spread = np.ptp(np.percentile(self._seen, [16, 84])) / 2
            margin *= abs(margin) > COARSE_TIE * spread
            margin *= -1 if self._rng.random() < COARSE_SLIPS else 1
        if kind == "noisy":
            left_chance = 0.5 + 0.5 * math.tanh(0.5 * margin / settings.teacher_temperature)
            margin = left_chance - self._rng.random()
        if kind == "inverted" or (
            kind == "mistaken" and self._rng.random() < settings.teacher_mistakes
        ):
            margin = -margin
        return "left" if margin > 0 else "right" if margin < 0 else "equal"


class _UsersOwn(Teacher):
    """It may be a slow, remote model, so it runs in a thread that the run can walk away from."""

    def __init__(self, settings: TeacherSettings, check: Callable[[], None]) -> None:
        super().__init__(settings)
        self._function, self._check = user_code.find(settings.teacher), check

    def __call__(self, left: Clip, right: Clip) -> str:
        name = self._settings.teacher
        answer = threads.outcome_of("teacher", self._function, left, right)
        self._wait_for(answer)
        error = answer.exception()
        if error:
            raise RunError(f"The teacher {name} raised {user_code.last_words(error)}.") from error
        choice = answer.result()
        if not isinstance(choice, str) or choice not in CHOICES:
            raise RunError(
                f"The teacher {name} answered {choice!r}, not one of {', '.join(CHOICES)}."
            )
        return choice

    def _wait_for(self, answer: futures.Future[str]) -> None:
        name, limit = self._settings.teacher, self._settings.teacher_timeout
        started, reminder = time.monotonic(), Reminder(REMINDER_SECONDS)
        while not futures.wait([answer], 0.1).done:
            self._check()
            waited = time.monotonic() - started
            if waited > limit:
                raise RunError(
                    f"The teacher {name} gave no answer in {limit:g} s. If it is only slow, raise "
                    "--teacher_timeout."
                )
            if reminder.is_due():
                log.info("Waiting for the teacher %s: %d s so far.", name, waited)
