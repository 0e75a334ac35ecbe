"""Fit a linear reward to camera footage. Encoding is slow, so it looks at labelled clips alone."""

from __future__ import annotations

import functools
from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.config import ENCODER
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.schedule import Lesson
from rlhp.reward.encoded.encoder import Encoder
from rlhp.reward.encoded.features import Features
from rlhp.reward.encoded.predictors import Encoded, EncodedPredictors
from rlhp.reward.linear.basis import Basis, Steps
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.reward.model import Architecture
from rlhp.system.printing import counted

FOLDER = "encoded_frames"
KEPT_FRAMES = 4000  # of one camera, in memory; they take 450 MB


class EncodedTrainer(LinearTrainer):
    like, needs_tensorflow = ENCODER, True
    FEATURES = Features
    FRAMES_PER_SECOND = 2  # that a fit encodes; the features of those between them are interpolated

    @classmethod
    def settings_read(cls, settings: Any, spec: EnvSpec) -> set[str]:
        return super().settings_read(settings, spec) - {"terms", "base_reward"}

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        """The run checks that it has footage."""

    @classmethod
    def predictors(
        cls, spec: EnvSpec, architecture: Architecture, device: Any
    ) -> EncodedPredictors:
        return EncodedPredictors(spec, Encoder(spec, device), cls.FRAMES_PER_SECOND)

    def _begin(self, saved: Bundle | None) -> None:
        store = self.store
        self._encoder = Encoder(store.spec, self.device, store.path.with_name(FOLDER))
        frames = (2 + 2 * store.longest_clip() / store.spec.fps) * store.spec.image_shape[2] / 3
        self._encoded = functools.lru_cache(int(KEPT_FRAMES / frames))(self._encode)
        super()._begin(saved)
        self._arrays = self.ensemble.basis.arrays if self.has_scale else {}

    def _encode(self, clip_id: int) -> Encoded:
        steps = self.store.clip(clip_id).trajectory.transitions()
        return Encoded.of(steps, self._encoder, self.FRAMES_PER_SECOND)

    def _new_predictors(self) -> EncodedPredictors:
        return EncodedPredictors(self.store.spec, self._encoder, self.FRAMES_PER_SECOND)

    def _read_steps(self, clip_id: int) -> Steps:
        return self._encoded(clip_id).read(self._arrays)

    def _typical_clips(self, count: int) -> list[int]:
        return (labelled_clips(self._window()) or self.store.typical_clips(2))[-count:]

    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        if not self._is_fitted(lesson):
            ids = labelled_clips(self._window())
            for clip_id in counted(ids, len(ids), "Encoding clip"):
                self._encoded(clip_id)
                yield False
        yield from super().fit(lesson, step)

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        ids = rng.permutation(self._typical_clips(10**9)).tolist()
        clips: list[np.ndarray] = []
        while ids and sum(len(x) - 1 for x in clips) < self.FEATURES.MOST_STRETCHES:
            tokens = self._encoded(ids.pop()).tokens
            clips.append(tokens[rng.integers(max(1, len(tokens) - 3)) :][:4].copy())
        self._arrays = self.FEATURES.chosen_for(clips, rng)
        self._steps.cache_clear()
        return Basis({**super()._new_basis(labels, rng).arrays, **self._arrays})
