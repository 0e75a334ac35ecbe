"""Synthetic teachers: they answer from the true reward, and never see the predicted one.

`coarse` and `hasty` have a person's limits. `noisy`, `mistaken`, `myopic` and `skipping` follow B-Pref
(Lee et al. 2021). `inverted` and `coin` are controls.
"""

from __future__ import annotations

import abc
import collections
import logging
import time
from concurrent import futures
from typing import Callable

import numpy as np
from scipy import special

from rlhp.config import TeacherSettings
from rlhp.core.parts import Part
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import CHOICES
from rlhp.system import threads, user_code
from rlhp.system.errors import RunError
from rlhp.system.printing import Reminder

log = logging.getLogger(__name__)
REMINDER_SECONDS = 30


class Teacher(Part, abc.ABC):
    """`name` goes with its labels. A quick one's answers share one wait for the disk."""

    pairs_per_commit = 1

    def __init__(
        self, settings: TeacherSettings, rng: np.random.Generator, check: Callable[[], None]
    ) -> None:
        self._settings, self._rng, self._check = settings, rng, check
        self.name = f"synthetic:{settings.teacher}"

    @abc.abstractmethod
    def __call__(self, left: Clip, right: Clip) -> str: ...


class Perfect(Teacher):
    pairs_per_commit = 64

    def _weights(self, steps: int) -> np.ndarray | int:
        return 1

    def _worth(self, clip: Clip) -> float:
        assert clip.rewards is not None, "a run checks that its clips have true rewards"
        return float((clip.rewards * self._weights(len(clip))).sum(dtype=float))

    def _lead(self, left: float, right: float) -> float | None:
        """How much better it finds the left one of clips of these worths, or None to skip."""
        return left - right

    def __call__(self, left: Clip, right: Clip) -> str:
        lead = self._lead(self._worth(left), self._worth(right))
        return "skip" if lead is None else "left" if lead > 0 else "right" if lead < 0 else "equal"


class Inverted(Perfect):
    def _lead(self, left: float, right: float) -> float:
        return right - left


class Noisy(Perfect):
    reads = ("teacher_temperature",)

    def _lead(self, left: float, right: float) -> float:
        return (
            special.expit((left - right) / self._settings.teacher_temperature) - self._rng.random()
        )


class Mistaken(Perfect):
    reads = ("teacher_mistakes",)

    def _lead(self, left: float, right: float) -> float:
        return (
            right - left if self._rng.random() < self._settings.teacher_mistakes else left - right
        )


class Myopic(Perfect):
    reads = ("teacher_discount",)

    def _weights(self, steps: int) -> np.ndarray:
        return self._settings.teacher_discount ** np.arange(steps)[::-1]


class _Comparing(Perfect):
    """It judges a pair against what it has lately seen."""

    MEMORY = 100

    def __init__(
        self, settings: TeacherSettings, rng: np.random.Generator, check: Callable[[], None]
    ) -> None:
        super().__init__(settings, rng, check)
        self._seen: collections.deque[float] = collections.deque(maxlen=self.MEMORY)

    def _spread(self, *worths: float) -> float:
        self._seen.extend(worths)
        return np.ptp(np.percentile(self._seen, [16, 84])) / 2


class Skipping(_Comparing):
    reads = ("teacher_skips",)

    def _lead(self, left: float, right: float) -> float | None:
        self._seen.append(max(left, right))
        is_poor = self._seen[-1] < np.quantile(self._seen, self._settings.teacher_skips)
        return None if is_poor else left - right


class Coarse(_Comparing):
    TIE, SLIPS = 0.1, 0.1  # in spreads; and a chance

    def _lead(self, left: float, right: float) -> float:
        is_seen = abs(left - right) > self.TIE * self._spread(left, right)
        return (left - right) * is_seen * (-1 if self._rng.random() < self.SLIPS else 1)


class Hasty(_Comparing):
    FIRST_WEIGHT, LAST_WEIGHT = 0.5, 1.5  # of a clip's steps
    LAPSES, BLIND_ANSWERS = 0.2, (0.5, 0.3, 0.2)  # how often it does not look: left, right, equal
    NOISE, TIE = 0.6, 0.2  # in spreads

    def _weights(self, steps: int) -> np.ndarray:
        return np.linspace(self.FIRST_WEIGHT, self.LAST_WEIGHT, steps)

    def _lead(self, left: float, right: float) -> float:
        spread = self._spread(left, right)
        if self._rng.random() < self.LAPSES:
            return self._rng.choice([1, -1, 0], p=self.BLIND_ANSWERS)
        seen = left - right + self._rng.normal(0, self.NOISE * spread)
        return seen * (abs(seen) > self.TIE * spread)


class Coin(Teacher):
    pairs_per_commit = 64

    def __call__(self, left: Clip, right: Clip) -> str:
        return "left" if self._rng.random() < 0.5 else "right"


class _UsersOwn(Teacher):
    """It may be a slow, remote model, so it runs in a thread that the run can walk away from."""

    reads = ("teacher_timeout",)

    def __call__(self, left: Clip, right: Clip) -> str:
        name = self._settings.teacher
        answer = threads.outcome_of("teacher", user_code.find(name), left, right)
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


TEACHERS: dict[str, type[Teacher]] = {
    kind.__name__.lower(): kind
    for kind in (Perfect, Coarse, Hasty, Coin, Inverted, Noisy, Mistaken, Myopic, Skipping)
}


def teacher_named(name: str) -> type[Teacher]:
    return TEACHERS.get(name, _UsersOwn)


def make_teacher(
    settings: TeacherSettings,
    labels_so_far: int = 0,
    seed: int = 0,
    check: Callable[[], None] = lambda: None,
) -> Teacher:
    rng = np.random.default_rng([seed, 4, labels_so_far])
    return teacher_named(settings.teacher)(settings, rng, check)
