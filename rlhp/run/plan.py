"""A run that has been checked and is about to start, and the laying out of its folder.

What a new run loads is copied in, so from then on a new run and a resumed one start alike.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlhp import envs
from rlhp.config import Config, EnvSettings
from rlhp.core.bundle import Bundle
from rlhp.core.progress import read_curves
from rlhp.core.specs import EnvSpec
from rlhp.feedback.clips import Clip
from rlhp.feedback.store import database
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints, kept
from rlhp.run import folder as folders
from rlhp.run.curves import Totals
from rlhp.run.metadata import Metadata
from rlhp.system.errors import UsageError
from rlhp.system.files import OWNER_ONLY, remove


@dataclass(frozen=True)
class Beginning:
    """What a new run starts from."""

    labels: LabelStore | None = None
    policy: Bundle | None = None
    reward: Bundle | None = None
    demos: list[Clip] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """With a `beginning`, it is a new run's; `lay_out` closes the labels that it starts from. A resumed
    run may set its labels aside for a `new_goal`, or take back those that were."""

    folder: Path
    metadata: Metadata
    beginning: Beginning | None = None
    new_goal: bool = False
    keeps_all_labels: bool = False

    @property
    def config(self) -> Config:
        return self.metadata.config

    @property
    def spec(self) -> EnvSpec:
        return self.metadata.spec

    @property
    def in_place(self) -> bool:
        """Whether the run builds on the labels of the folder that it writes to."""
        source = self.config.load_prefs_dir
        return bool(source) and Path(str(source)).expanduser().resolve() == self.folder.resolve()

    def lay_out(self) -> None:
        """Call this with the folder locked."""
        if self.beginning is None:
            if self.keeps_all_labels or self.metadata.lesson != Metadata.read(self.folder).lesson:
                kept.keep(self.folder)
            summary = folders.read_summary(self.folder)
            if summary:  # it tells how the last start ended
                Totals.of_summary(summary).write(self.folder, read_curves(self.folder))
            if self.new_goal or self.keeps_all_labels:
                with LabelStore(self.folder) as store:
                    store.turn_to(None) if self.new_goal else store.join_goals()
            self.metadata.write(self.folder)
            remove(self.folder / folders.SUMMARY)
            return
        folders.require_free(self.folder, self.in_place)
        with folders.new_layout(self.folder) as new:
            self._lay_out_store(new, self.beginning.labels, self.beginning.demos)
            if self.beginning.policy:
                checkpoints.save(new, checkpoints.POLICY, 0, self.beginning.policy)
            if self.beginning.reward:
                checkpoints.save(new, checkpoints.REWARD, 0, self.beginning.reward)
            self.metadata.write(new)

    def _lay_out_store(self, new: Path, labels: LabelStore | None, demos: list[Clip]) -> None:
        with contextlib.ExitStack() as stack:
            if labels:
                stack.callback(labels.close)
            if (self.folder / database.FILE_NAME).exists():
                store = LabelStore(self.folder) if demos or self.config.has_labels else None
            elif labels:
                store = labels.copy_to(new)
            elif self.config.has_labels or demos:
                store = LabelStore.create(new, self.spec, self.config.clip_steps)
            else:
                store = None
            if store:
                if store.spec.kwargs:
                    store.path.chmod(OWNER_ONLY)
                stack.callback(store.close)
                store.set_pays(self.spec.pays)
                store.keep_demonstrations(demos)


def existing_run(folder: Path, changes: dict[str, Any]) -> Plan:
    return Plan(folder, folders.read_metadata(folder).with_settings(**changes))


def found_again(metadata: Metadata, pictures: bool, what: str) -> EnvSpec:
    """The run's environment as it is found now, read in the way that the run reads it."""
    if metadata.spec.kind == envs.RECORDED:
        raise UsageError(f"{what} is made of recorded episodes, with no simulator to act in.")
    spec = envs.find(metadata.config.section(EnvSettings), pictures).seen_as(metadata.spec)
    spec.require_fit(metadata.spec, what)
    return spec


def spec_of(folder: Path, changes: dict[str, Any]) -> EnvSpec:
    """With its spaces. Format 1 did not describe them, so there the environment is asked."""
    metadata = existing_run(folder, changes).metadata
    return metadata.spec if metadata.spec.spaces else found_again(metadata, False, "The run")
