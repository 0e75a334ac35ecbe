"""Pairs that prefer a part of a demonstration to a clip of the untrained agent (Ibarz et al. 2018)."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from rlhp.core.parts import Part
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import DEMONSTRATION
from rlhp.feedback.store.label_store import LabelStore


class Demonstrations(Part):
    PAIRS, FEW_PAIRS = 200, 8


def pairs_missing(store: LabelStore, few: bool = False) -> int:
    made = sum(label.origin == DEMONSTRATION for label in store.history())
    return max(0, (Demonstrations.FEW_PAIRS if few else Demonstrations.PAIRS) - made)


def prefer_to(store: LabelStore, untrained: Sequence[Clip], rng: np.random.Generator) -> None:
    episodes = store.demonstrations()
    lengths = np.array([len(episode) for episode in episodes])
    with store.transaction():
        for clip in untrained:
            episode = episodes[rng.choice(len(episodes), p=lengths / lengths.sum())]
            steps = min(len(clip), len(episode))
            shown = episode.part(int(rng.integers(len(episode) - steps + 1)), steps)
            ids = store.add_clips([shown, clip.part(0, steps)], pooled=False)
            store.put_label(
                store.add_pair(ids[0], ids[1], origin=DEMONSTRATION).pair_id, "left", DEMONSTRATION
            )
