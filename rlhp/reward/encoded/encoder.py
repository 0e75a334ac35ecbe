"""Turn frames into DINOv2's tokens. That takes a core a tenth of a second each, so they can be kept."""

from __future__ import annotations

import hashlib
import io
import logging
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.specs import EnvSpec
from rlhp.nn import dinov2
from rlhp.nn.model import Model
from rlhp.system.deferred import tf
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically
from rlhp.system.user_code import extra

log = logging.getLogger(__name__)
# A stored reward means nothing with other weights.
MODEL, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FRAMES_AT_ONCE = 8


def published_weights() -> Arrays:
    hub, files = (
        extra(name, "encoder", "Rewards on a pretrained encoder")
        for name in ("huggingface_hub", "safetensors.numpy")
    )
    file = MODEL, "model.safetensors"
    try:
        path = hub.try_to_load_from_cache(*file, revision=REVISION)
        if not isinstance(path, str):
            log.info("Downloading %s from Hugging Face, once. It takes 88 MB.", MODEL)
            path = hub.hf_hub_download(*file, revision=REVISION)
    except Exception as error:  # each of its transports has errors of its own
        raise UsageError(
            f"Cannot download {MODEL} from Hugging Face ({_first_cause(error)}). To work offline, "
            f"run `hf download {' '.join(file)} --revision {REVISION}` on a machine that can, and "
            f"copy models--{MODEL.replace('/', '--')} from its Hugging Face cache into "
            f"{hub.constants.HUGGINGFACE_HUB_CACHE}. Or fit the reward with --reward_model network, "
            "which needs no download."
        ) from None
    try:
        return files.load_file(path)
    except Exception as error:  # safetensors' own is no OSError
        raise UsageError(
            f"The copy of {MODEL} is damaged ({error}). Delete {Path(path).parents[2]}, and it is "
            "downloaded again."
        ) from None


def _first_cause(error: BaseException) -> str:
    """The hub's own message says only that something went wrong."""
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def cameras_of(images: Any) -> Any:
    """`[frames * cameras, side, side, 3]`, from frames that have three channels for each camera."""
    side, _, channels = images.shape.as_list()[1:]
    apart = tf.transpose(tf.reshape(images, [-1, side * side, channels // 3, 3]), [0, 2, 1, 3])
    return tf.reshape(apart, [-1, side, side, 3])


class Encoder(Model):
    """With a `cache`, a folder, it keeps each frame's tokens there under a digest of its pixels."""

    def __init__(self, spec: EnvSpec, device: Any, cache: Path | None = None) -> None:
        self.published, self._cache = published_weights(), cache
        super().__init__(spec, device, 0)

    def _build(self) -> None:
        self._images = tf.placeholder(tf.uint8, [None, *self.spec.image_shape])
        self._tokens = dinov2.tokens(self.published, cameras_of(self._images))

    def exact(self, frames: np.ndarray) -> np.ndarray:
        """`[frames, cameras, 1 + patches, units]`"""
        batches = np.split(frames, range(FRAMES_AT_ONCE, len(frames), FRAMES_AT_ONCE))
        tokens = np.concatenate(
            [self.session.run(self._tokens, {self._images: x}) for x in batches]
        )
        return tokens.reshape(len(frames), -1, *tokens.shape[1:])

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """As `exact`, but in 16 bits, and from the cache."""
        names = [hashlib.sha256(frame.tobytes()).hexdigest()[:32] + ".npy" for frame in frames]
        places, found = {name: index for index, name in enumerate(names)}, {}
        for name in places:
            if self._cache and (self._cache / name).exists():
                found[name] = np.load(self._cache / name)
        new = [name for name in places if name not in found]
        for some in (new[at : at + FRAMES_AT_ONCE] for at in range(0, len(new), FRAMES_AT_ONCE)):
            tokens = self.exact(frames[[places[x] for x in some]])
            for name, own in zip(some, map(np.array, tokens.astype(np.float16))):
                found[name] = own
                self._keep(name, own)
        return np.array([found[name] for name in names])

    def _keep(self, name: str, tokens: np.ndarray) -> None:
        if self._cache:
            self._cache.mkdir(exist_ok=True)
            buffer = io.BytesIO()
            np.save(buffer, tokens)
            write_atomically(self._cache / name, buffer.getvalue())
