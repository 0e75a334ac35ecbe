"""The names of a store's features, with all that the run has been told of them."""

from __future__ import annotations

from typing import Any, Sequence

from rlhp.config import ChartSettings
from rlhp.config.declaring import suggestion
from rlhp.core.specs import EnvSpec
from rlhp.envs import RECORDED, names
from rlhp.feedback.store.clip_store import ClipStore
from rlhp.system.errors import UsageError

LIVE = "live"  # the name of a live reward's environment


def names_in(store: ClipStore) -> names.Names:
    return names.names_of(store.spec, store.meta)


def given_in(settings: ChartSettings) -> dict[str, Any]:
    every = {name: getattr(settings, name) for name in vars(ChartSettings())}
    return {name: value for name, value in every.items() if value is not None}


def require_fit(spec: EnvSpec, meta: dict[str, Any], settings: ChartSettings) -> None:
    """`meta` is that of the run's store. Only recordings are known beforehand to have no `info`."""
    told = {**meta, **given_in(settings)}
    observed, actions = names.names_of(spec, told)
    problem = lacking(names.items(told.get("charts")), [x.name for x in (*observed, *actions)])
    if problem and spec.kind == RECORDED and spec.name != LIVE:
        raise UsageError(problem)


def lacking(asked: Sequence[str], offered: Sequence[str]) -> str:
    """A sentence on the first that is not there, or nothing."""
    for name in (name for name in asked if name not in offered):
        hint = suggestion(name, offered) or f" There are {names.listed(offered)}."
        return f"--charts names {name!r}, which these clips do not have.{hint}"
    return ""


def remember(store: ClipStore, settings: ChartSettings) -> None:
    """The store keeps them, so that they go wherever its labels do. What is not given stays."""
    require_fit(store.spec, store.meta, settings)
    for name, value in given_in(settings).items():
        if store.meta.get(name) != value:
            store.remember(name, value)
