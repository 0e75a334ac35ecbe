"""The names of a store's features, with all that the run has been told of them."""

from __future__ import annotations

from typing import Any

from rlhp.config import ChartSettings
from rlhp.core.specs import EnvSpec
from rlhp.envs import names
from rlhp.feedback.store.clip_store import ClipStore


def names_in(store: ClipStore) -> names.Names:
    return names.names_of(store.spec, store.meta)


def given_in(settings: ChartSettings) -> dict[str, Any]:
    every = {name: getattr(settings, name) for name in vars(ChartSettings())}
    return {name: value for name, value in every.items() if value is not None}


def require_fit(spec: EnvSpec, meta: dict[str, Any], settings: ChartSettings) -> None:
    """`meta` is that of the run's store. The keys of `info` cannot be known beforehand."""
    names.names_of(spec, {**meta, **given_in(settings)})


def remember(store: ClipStore, settings: ChartSettings) -> None:
    """The store keeps them, so that they go wherever its labels do. What is not given stays."""
    require_fit(store.spec, store.meta, settings)
    for name, value in given_in(settings).items():
        if store.meta.get(name) != value:
            store.remember(name, value)
