"""What a new run starts from, and the settings that this dictates."""

from __future__ import annotations

import dataclasses
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlhp.config import PRETRAIN, Config
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.labels import labelled_clips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers import original_weights
from rlhp.importers.original import open_labels
from rlhp.reward.model import Architecture
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.system import runtime
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.printing import counted

log = logging.getLogger(__name__)


def labels_in(name: str | Path, wanted: EnvSpec | None = None) -> LabelStore:
    folder = Path(name).expanduser()
    folders.settle(folder)
    return open_labels(folder, wanted)


def _untrained_here(given: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's counts are of its own run. Those of labels hold only if these come along."""
    counts = {"batches": 0, "epochs": 0.0, "extra_pairs": 0, "extra_since": 0, "focus": 0}
    source = Path(given["load_reward_predictor_ckpt_dir"]).expanduser().resolve()
    labels = given.get("load_prefs_dir") and Path(given["load_prefs_dir"]).expanduser().resolve()
    return (
        counts
        if labels in (source, source.parent)
        else {**counts, "since": 0, "goal": 0, "revision": 0}
    )


@dataclass
class Loaded:
    """`sources` has the spec that each thing came from, by the words for that thing."""

    given: dict[str, Any] = field(default_factory=dict)
    labels: LabelStore | None = None
    policy: Bundle | None = None
    reward: Bundle | None = None
    sources: dict[str, EnvSpec] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def named_in(cls, given: dict[str, Any], spec: EnvSpec) -> Loaded:
        loaded = cls(given)
        if given.get("load_policy_ckpt_dir"):
            found = loaded._checkpoint(given["load_policy_ckpt_dir"], checkpoints.POLICY, spec)
            loaded.policy = Bundle({**found.meta, "step": 0})
            loaded.policy.put("policy", found.group("policy"))
            shape = {k: v for k, v in found.meta["architecture"].items() if k != "algo"}
            loaded._fix(shape, "The loaded policy has")
        if given.get("load_reward_predictor_ckpt_dir"):
            found = loaded._checkpoint(
                given["load_reward_predictor_ckpt_dir"], checkpoints.REWARD, spec
            )
            loaded.reward = Bundle({**found.meta, **_untrained_here(given)}, found.arrays)
            loaded._fix(Architecture.settings_in(found), "The loaded predictors have")
        if given.get("load_prefs_dir"):
            source = given["load_prefs_dir"]
            loaded.labels = labels_in(source, spec)
            loaded._came_from(f"The labels in {source}", loaded.labels.spec, spec)
            loaded._fix({"clip_steps": loaded.labels.clip_steps}, f"The labels in {source} have")
        return loaded

    def _checkpoint(self, name: str, kind: str, spec: EnvSpec) -> Bundle:
        """Ours or the original's."""
        folder = Path(name).expanduser()
        folders.settle(folder)
        prefix = original_weights.find(folder, kind)
        if prefix:
            runtime.load_tensorflow(self.given.get("debug", False), self.given.get("threads"))
        found = (
            original_weights.load(prefix, kind, spec) if prefix else checkpoints.load(folder, kind)
        )
        self._came_from(f"The checkpoint in {name}", EnvSpec(**found.meta["spec"]), spec)
        return found

    def _came_from(self, what: str, source: EnvSpec, spec: EnvSpec) -> None:
        spec.seen_as(source).require_fit(source, what)
        self.sources[what] = source
        if source.image_shape:
            frames = {"frame_size": source.image_shape[0], "frame_stack": source.stack}
            if source.is_game:
                frames["colour"] = source.image_shape[2] > 1
            self._fix(frames, f"{what} came with")

    def _fix(self, settings: dict[str, Any], subject: str) -> None:
        for name, value in settings.items():
            if self.given.get(name, value) != value:
                raise UsageError(
                    f"{subject} {name} {value}, not {self.given[name]}. Leave --{name} out."
                )
            self.fixed.setdefault(name, value)

    def seen(self, spec: EnvSpec) -> EnvSpec:
        """The environment, read in the way that all of this was."""
        for source in self.sources.values():
            spec = spec.seen_as(source)
        for what, source in self.sources.items():
            spec.require_fit(source, what)
            if source.memory.get("size") != spec.memory.get("size"):
                raise UsageError(
                    f"{what} came from a run that remembered episodes in another way than the rest of "
                    "what is loaded. Load from one run, or load only the labels."
                )
        if spec.shows_score:
            log.info("The score is left on the screen, as it was in the original's data.")
        return spec

    def learner_for(self, usual: str) -> str:
        """A2C and PPO can take up each other's policies, and the others only their own."""
        stored = self.policy.meta["architecture"]["algo"] if self.policy else usual
        if stored == usual or {stored, usual} == {"a2c", "ppo"}:
            return usual
        self._fix({"algo": stored}, "The loaded policy needs")
        return stored

    def counted(self, config: Config) -> Config:
        """Loaded labels count as first labels, and against the budget."""
        store, source = self.labels, config.load_prefs_dir
        if store is None:
            return config
        ids = labelled_clips(store.window(config.max_prefs))
        for clip_id in counted(ids, len(ids), "Checking labelled clip"):
            store.clip(clip_id)  # finds damage now rather than in training
        count = store.n_labels
        if config.mode == PRETRAIN:
            if not count:
                raise UsageError(
                    f"{source} holds no usable labels. Add some with `{command('label', source)}`."
                )
            return dataclasses.replace(config, n_initial_prefs=count, n_prefs=count)
        initial, budget = max(config.n_initial_prefs, count), max(config.n_prefs, count)
        log.info(
            "Loaded %d labels from %s; %d more will be asked for.", count, source, budget - count
        )
        return dataclasses.replace(config, n_initial_prefs=initial, n_prefs=budget)
