"""All the sections together: what the flags, a config file and a run's `config.json` hold."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar

from rlhp.config import declaring
from rlhp.config.sections import (
    GATHER,
    PRETRAIN,
    WITH_PREFERENCES,
    WITH_TRUE_REWARDS,
    AgentSettings,
    ChartSettings,
    ClusterSettings,
    EnvSettings,
    LabelSettings,
    PageSettings,
    RewardSettings,
    RunSettings,
    TeacherSettings,
)
from rlhp.system import user_code
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.processes import usable_cores

Section = TypeVar("Section")


@dataclass(frozen=True)
class Config(
    ClusterSettings,
    ChartSettings,
    PageSettings,
    RewardSettings,
    TeacherSettings,
    LabelSettings,
    AgentSettings,
    EnvSettings,
    RunSettings,
):
    """The roles hold this, and hand each part its own `section`."""

    def __post_init__(self) -> None:
        for name, field in FIELDS.items():
            declaring.check(field, getattr(self, name))
        if self.log_dir and self.run_name:
            raise UsageError("Give --log_dir or --run_name, not both: each names the run's folder.")
        if self.n_initial_prefs > self.n_prefs:
            raise UsageError(
                f"--n_initial_prefs {self.n_initial_prefs} is more than the whole budget, "
                f"--n_prefs {self.n_prefs}. Raise the one or lower the other."
            )
        if self.n_actors > 1 and self.cluster == "local":
            raise UsageError(
                "--n_actors needs --cluster ps. In one process, raise --n_envs instead."
            )
        if self.mode == PRETRAIN and not self.load_prefs_dir:
            raise UsageError(
                f"{PRETRAIN} needs labels: give --load_prefs_dir ({GATHER} makes one)."
            )

    def section(self, kind: type[Section]) -> Section:
        names = (field.name for field in dataclasses.fields(kind))  # type: ignore[arg-type]
        return kind(**{name: getattr(self, name) for name in names})

    def device_for(self, job: str) -> str:
        return {"a2c": self.a2c_device, "train": self.train_device}[job] or self.device

    @property
    def total_steps(self) -> int:
        return max(1, round(self.million_timesteps * 1e6))

    @property
    def op_threads(self) -> int | None:
        """A small network is slowed by threads that compete with its environments for the cores."""
        is_small = self.policy_torso != "nature" or self.preset in ("discrete", "continuous")
        return self.threads or (max(1, usable_cores() // 2) if is_small else None)

    @property
    def trains_policy(self) -> bool:
        return self.mode in (WITH_PREFERENCES, WITH_TRUE_REWARDS)

    @property
    def learns_reward(self) -> bool:
        return self.mode in (WITH_PREFERENCES, PRETRAIN)

    @property
    def has_labels(self) -> bool:
        return self.mode != WITH_TRUE_REWARDS

    @property
    def asks_people(self) -> bool:
        asks = self.mode in (WITH_PREFERENCES, GATHER) and self.n_prefs > 0
        return asks and not self.synthetic_prefs

    @property
    def serves_page(self) -> bool:
        return self.asks_people or (self.render_episodes and self.trains_policy)

    @property
    def renders(self) -> bool:
        return self.serves_page and self.pictures

    @property
    def films_clips(self) -> bool:
        return self.asks_people and self.pictures

    @property
    def is_filmed(self) -> bool:
        return self.serves_page and self.trains_policy


SECTIONS = Config.__bases__[::-1]
FIELDS = {field.name: field for field in dataclasses.fields(Config)}


def type_of(name: str) -> type:
    return declaring.type_of(FIELDS[name])


def check_setting(name: str, value: Any) -> None:
    """Raise unless there is such a setting, and `value` suits it."""
    if name not in FIELDS:
        way_out = f" `{command(WITH_PREFERENCES, '--help')}` lists them."
        raise UsageError(
            f"There is no setting {name!r}.{declaring.suggestion(name, FIELDS) or way_out}"
        )
    declaring.check(FIELDS[name], value)


def like(part: str) -> str:
    """The name of the built-in learner or reward whose defaults this one takes."""
    return getattr(user_code.find(part), "like", "") if ":" in part else part
