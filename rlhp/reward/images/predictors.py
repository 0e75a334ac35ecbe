"""What `Objects` reads of a frame joins the observation's own vector, and a step's spots feed the events."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.nn.objects import Objects
from rlhp.nn.spots import Spots
from rlhp.reward.linear.basis import Steps
from rlhp.reward.linear.predictors import LinearPredictors

GROUP = "basis/objects"


class ImagePredictors(LinearPredictors):
    """Its `objects` may be none, and it reads spots only if it `has_events`."""

    def __init__(self, spec: EnvSpec, terms: str | None = None, base: str | None = None) -> None:
        super().__init__(spec, terms, base)
        self._spec, self.objects, self._spots = spec, Objects(spec), Spots(spec)
        self.has_events = False

    def reading(self, objects: Objects, has_events: bool) -> ImagePredictors:
        other = copy.copy(self)
        other.objects, other.has_events = objects, has_events
        return other

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        new, self.has_events = Bundle({}, arrays).group(GROUP), self.basis.has_events
        if not self.objects.are(new):
            self.objects = Objects(self._spec)  # other predictors may share the old one
            self.objects.load(new)

    def _vectors(self, frames: Frames) -> Frames:
        images, count = frames["image"], self.objects.count
        nothing = np.zeros((*images.shape[:-3], 0), np.float32)
        found = self.objects(images)[..., :count] if count else nothing
        return {"vector": np.concatenate([frames.get("vector", nothing), found], -1)}

    def without_images(self, clip: Clip) -> Clip:
        """With their objects in its vectors. A reward without events or given parts reads that alike."""
        steps = clip.trajectory
        frames, final = self._vectors(steps.frames), self._vectors(steps.final)
        return replace(clip, trajectory=replace(steps, frames=frames, final=final))

    def read(self, steps: Transitions) -> Steps:
        own, sides = super().read(steps), steps[::2]
        if "image" not in steps.observations:
            return own
        before, after = (
            np.concatenate(self._vectors(select(x, np.s_[:, :, -1]))["vector"]) for x in sides
        )
        spots = self._spots(*(x["image"] for x in sides)) if self.has_events else own.spots
        return own._replace(before=before, after=after, spots=spots)
