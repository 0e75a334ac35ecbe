"""Turn labels into batches for the predictors."""

from __future__ import annotations

import functools
from typing import Sequence

import numpy as np

from rlhp.core import specs
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.labels import Label
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.network.loss import Batch, TrainableEnsemble

CACHE_BYTES = {False: 48 * 2**20, True: 192 * 2**20}  # by whether a GPU would wait for the store


class Batcher:
    def __init__(
        self, store: LabelStore, ensemble: TrainableEnsemble, answers: AnswerModel, most_steps: int
    ) -> None:
        self._answers = answers
        self._cache, self._most_steps = ensemble.cache, max(most_steps, store.clip_steps)
        self._clip_steps = store.clip_steps
        frame_bytes = sum(array.nbytes for array in store.spec.empty_frames().values())
        clip_bytes = 2000 + frame_bytes * (store.longest_clip() + store.spec.stack)
        self._rows = functools.lru_cache(CACHE_BYTES[bool(self._cache)] // clip_bytes)(
            lambda clip_id: ensemble.rows_of(store.clip(clip_id))
        )

    def __call__(self, labels: Sequence[Label], rng: np.random.Generator) -> Batch:
        ids = [label.left for label in labels] + [label.right for label in labels]
        clips = [self._rows(clip_id) for clip_id in ids]
        whole = np.array([len(next(iter(clip.values()))) for clip in clips])
        lengths = np.minimum(whole, self._most_steps)
        steps = np.arange(self._clip_steps if self._cache else lengths.max())
        for at in np.flatnonzero(whole != len(steps)):  # padding repeats a step, and weighs nothing
            chosen = (steps + rng.random()) * whole[at] / lengths[at]
            clips[at] = specs.select(clips[at], np.minimum(chosen.astype(int), whole[at] - 1))
        if self._cache:
            slots = [self._cache.slot(i, clip["image"]) for i, clip in zip(ids, clips)]
            clips = [
                {**clip, "image": np.array([slot], np.int32)} for clip, slot in zip(clips, slots)
            ]
        masks = steps < lengths[:, None]
        return Batch(
            specs.join(clips),
            (masks * (whole / lengths)[:, None]).astype(np.float32),
            self._answers.targets(labels),
            self._answers.habits_of([label.labeller for label in labels]),
        )
