"""A run's `config.json`: its settings, its environment, and what has changed since it began."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlhp.config import WITH_PREFERENCES, Config, files
from rlhp.core.bundle import FORMAT
from rlhp.core.specs import EnvSpec
from rlhp.feedback.schedule import LabelSchedule, Lesson
from rlhp.run import migrations
from rlhp.system.errors import UsageError
from rlhp.system.files import mode_for, write_json

FILE_NAME = "config.json"
LEAST_LATER_PER_LAST, DUEL_LABELS = 10, 4
# Among the given settings, it lists those that are only there because a run's own file names them all.
INHERITED = "inherited"


@dataclass(frozen=True)
class Metadata:
    """Each of `changes` has the `step` and count of `labels` at which some settings got new values,
    and under `before`, the values that they had until then. `constants` are those of its parts at
    its last start."""

    config: Config
    spec: EnvSpec
    later_lesson: Lesson | None = None
    changes: list[dict[str, Any]] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)

    @property
    def lesson(self) -> Lesson:
        config, first = self.config, self.config.n_initial_prefs
        batches = math.ceil(min(first, config.max_prefs) / config.batch_pairs)
        pairs = config.n_initial_epochs * batches * config.batch_pairs
        return self.later_lesson or Lesson(
            0, 0, first, pairs, 0, config.total_steps, config.n_prefs
        )

    @property
    def has_finals(self) -> bool:
        """Whether a lesson ends with a choice among its policies. With convolutions that would take too long."""
        return self.config.mode == WITH_PREFERENCES and not self.config.convolves(self.spec)

    @property
    def last_labels(self) -> int:
        """Those that are kept back for that choice."""
        config = self.config
        later = (config.n_prefs - self.lesson.first) * self.has_finals * (not config.run_ahead)
        most = min(config.last_prefs, max(0, later) // LEAST_LATER_PER_LAST)
        return most - most % DUEL_LABELS

    @property
    def schedule(self) -> LabelSchedule:
        config, lesson = self.config, self.lesson
        return LabelSchedule(
            min(lesson.first, config.n_prefs),
            config.n_prefs - self.last_labels,
            config.total_steps,
            config.label_decay_steps,
            config.sittings,
            config.last_label_at,
            lesson.step,
        )

    def learning_rate(self, step: int) -> float:
        zero_at, start = self.config.lr_zero_million_timesteps, self.lesson.step
        spent = max(0, step - start) / max(1, zero_at * 1e6 - start) if zero_at else 0.0
        return self.config.lr * max(0.0, 1 - spent)

    def with_settings(self, **settings: Any) -> Metadata:
        return dataclasses.replace(self, config=dataclasses.replace(self.config, **settings))

    def changed(self, settings: dict[str, Any], step: int, labels: int) -> Metadata:
        """As `with_settings`, and the change is noted."""
        old = vars(self.config)
        before = {name: old[name] for name, value in settings.items() if old[name] != value}
        changes = self.changes + [{"step": step, "labels": labels, "before": before}] * bool(before)
        return dataclasses.replace(self.with_settings(**settings), changes=changes)

    def write(self, folder: Path) -> None:
        history = {"lesson": self.later_lesson and vars(self.later_lesson), "changes": self.changes}
        stored = {"format": FORMAT, **vars(self.config), "spec": vars(self.spec), **history}
        stored["constants"] = self.constants
        write_json(folder / FILE_NAME, stored, mode_for(self.config.env_kwargs or self.spec.kwargs))

    @classmethod
    def read(cls, folder: Path) -> Metadata:
        path = folder / FILE_NAME
        if not path.is_file():
            raise UsageError(f"{folder} is not a run's folder: it has no {FILE_NAME}.")
        stored = read_settings(path)
        try:
            settings = {k: v for k, v in stored.items() if k not in files.METADATA_KEYS}
            lesson = Lesson(**stored["lesson"]) if stored.get("lesson") else None
            config = Config(**files.settings_in(settings, path))
            spec = EnvSpec(**stored["spec"])
            return cls(
                config, spec, lesson, list(stored.get("changes", ())), stored.get("constants", {})
            )
        except (KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged: {type(error).__name__}: {error}.") from None


def read_settings(path: Path) -> dict[str, Any]:
    stored = files.read_mapping(path)
    if "spec" in stored and stored.get("format") not in range(1, FORMAT + 1):
        raise UsageError(f"{path} has format {stored.get('format')}, which needs a newer rlhp.")
    return migrations.settings(stored)


def with_config_file(given: dict[str, Any]) -> dict[str, Any]:
    """The user's settings, over those of the file that they name as `config`."""
    flags = dict(given)
    name = flags.pop("config", None)
    if name is None:
        return flags
    stored = read_settings(Path(name))
    given = over(files.settings_in(stored, Path(name)), flags)
    return {**given, INHERITED: sorted(set(given) - set(flags))} if "spec" in stored else given


def over(stored: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """What a flag implies outweighs a stored setting too."""
    implied: dict[str, Any] = {"synthetic_prefs": True} if "teacher" in flags else {}
    if {"log_dir", "run_name"} & set(flags):
        implied.update(log_dir=None, run_name=None)
    return {**stored, **implied, **flags}
