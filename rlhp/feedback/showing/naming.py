"""The names of a store's features, with all that the run has been told of them."""

from __future__ import annotations

from rlhp.config import ChartSettings
from rlhp.envs import names
from rlhp.feedback.store.clip_store import ClipStore


def names_in(store: ClipStore) -> names.Names:
    return names.names_of(store.spec, store.meta)


def remember(store: ClipStore, settings: ChartSettings) -> None:
    """The store keeps them, so that they go wherever its labels do. What is not given stays."""
    given = {name: value for name, value in vars(settings).items() if value is not None}
    names.names_of(store.spec, {**store.meta, **given})  # it refuses those that do not fit
    for name, value in given.items():
        if store.meta.get(name) != value:
            store.remember(name, value)
