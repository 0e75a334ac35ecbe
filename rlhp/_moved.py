"""The import paths of earlier releases, which give the names of the modules that hold them now."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ALIKE = {
    ("", "core."): "bundle errors files importing progress",
    ("", "run."): "checkpoints",
    ("", "cli."): "flags",
    ("", "config."): "presets",
    ("original.", "feedback.importers."): "unpickling",
    ("pipeline.", "core."): "runtime stopping",
    ("pipeline.", "run."): "curves evaluation folder plan saved video",
    ("pipeline.", "roles."): "actor browsing coordinator crew launch teaching train_role",
    ("pipeline.cluster.", "roles.cluster."): "board crew membership seat supervisor tasks",
    ("prefs.", "core."): "clips sheets",
    ("prefs.", "feedback."): "collector export recorder schedule selection teachers",
}
MOVED = {
    **{old + name: new + name for (old, new), names in _ALIKE.items() for name in names.split()},
    **dict.fromkeys(("original", "pipeline", "pipeline.cluster", "policy", "prefs"), ""),
    "display": "roles.display core.printing",
    "original.labels": "feedback.importers.original",
    "original.weights": "run.original_weights",
    "pipeline.cluster.child": "cli.task",
    "pipeline.episodes": "roles.filming run.films",
    "policy.learner": "agents.learners",
    "policy.network": "agents.actor_critic",
    "policy.rollouts": "envs.player agents.on_policy",
    "prefs.store": "feedback.store feedback.labels feedback.database",
    "reward.normaliser": "reward.scale",
    "spec": "core.specs",
}


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("rlhp.") or name[len("rlhp.") :] not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=not MOVED[name[len("rlhp.") :]])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in reversed(MOVED[module.__name__[len("rlhp.") :]].split()):
            names = vars(importlib.import_module(f"rlhp.{home}"))
            vars(module).update({k: v for k, v in names.items() if not k.startswith("__")})


def install() -> None:
    sys.meta_path.append(_Finder())  # type: ignore[arg-type]
