"""Turn the original's `train.pkl.gz` and `val.pkl.gz` into a label store."""

from __future__ import annotations

import gzip
import logging
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.envs import moving_dot
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import IMPORTED
from rlhp.feedback.store import database
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers import unpickling
from rlhp.system.errors import UsageError

log = logging.getLogger(__name__)
FILES = ("train.pkl.gz", "val.pkl.gz")
MAX_FILE_BYTES, MAX_CLIP_BYTES, MAX_LABELS = 2**30, 8 * 2**20, 20_000
STACK_SHAPE = (84, 84, 4)
CHOICES = {(1, 0): "left", (0, 1): "right", (0.5, 0.5): "equal"}
# The files name no game and hold no Atari actions, so those labels suit any game.
ANY_GAME = EnvSpec("an Atari game", "atari", 0, image_shape=(84, 84, 1), shows_score=True)


def open_labels(folder: Path, wanted: EnvSpec | None = None) -> LabelStore:
    """A folder's labels, to read: its store or, if it has none, the original's files converted."""
    files = [folder / name for name in FILES]
    if (folder / database.FILE_NAME).exists() or not any(file.exists() for file in files):
        return LabelStore(folder, read_only=True)
    scratch, store = Path(tempfile.mkdtemp()), None
    try:
        for file in files:
            store = _convert(file, scratch, store, wanted)
        if store is None:
            raise UsageError(f"The original's files in {folder} hold no labels.")
    except BaseException:
        shutil.rmtree(scratch)
        raise
    weakref.finalize(store, shutil.rmtree, scratch, True)
    return store


def _convert(
    file: Path, scratch: Path, store: LabelStore | None, wanted: EnvSpec | None
) -> LabelStore | None:
    if not file.is_file():
        raise UsageError(
            f"{file} is missing. The original splits its labels over {' and '.join(FILES)}."
        )
    try:
        ids: dict[Any, int] = {}
        for keys, choice, packed in _read(file):
            for key in set(keys) - set(ids):
                stacks = _unpack_clip(packed[key])
                store = store or LabelStore.create(
                    scratch, _spec_of(stacks, wanted), len(stacks), False
                )
                if len(stacks) != store.clip_steps:
                    raise ValueError("its clips differ in length")
                (ids[key],) = store.add_clips([_clip(stacks, store.spec)])
            assert store is not None
            pair = store.add_pair(ids[keys[0]], ids[keys[1]], origin=IMPORTED)
            store.put_label(pair.pair_id, choice, "imported")
    except (EOFError, zlib.error) as error:
        raise UsageError(f"{file} is cut short or damaged ({error}). Copy it again.") from None
    except Exception as error:  # a foreign pickle can fail in any way
        raise UsageError(f"Cannot read {file} as the original's labels: {error}.") from None
    return store


def _read(file: Path) -> Iterator[tuple[tuple[Any, Any], str, dict[Any, bytes]]]:
    with gzip.open(file) as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    database = unpickling.loads(data)
    if type(database).__name__ != "PrefDB":
        raise ValueError(f"it holds a {type(database).__name__}, not a PrefDB")
    labels, packed = database.state["prefs"], database.state["segments"].state["store"]
    if len(labels) > MAX_LABELS:
        raise ValueError(f"it has more than the limit of {MAX_LABELS} labels")
    log.info("Reading %d labels from %s.", len(labels), file)
    for left, right, preference in labels:
        yield (left, right), CHOICES[tuple(preference)], packed


def _unpack_clip(packed: bytes) -> np.ndarray:
    """`[steps, 84, 84, 4]`."""
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(packed, MAX_CLIP_BYTES)
    stacks = [] if unpacker.unconsumed_tail else unpickling.loads(data)
    if not 0 < len(stacks) * np.prod(STACK_SHAPE) <= MAX_CLIP_BYTES:
        raise ValueError(f"a clip is empty or beyond the limit of {MAX_CLIP_BYTES // 2**20} MiB")
    return np.stack([unpickling.byte_array(stack, STACK_SHAPE) for stack in stacks])


def _spec_of(stacks: np.ndarray, wanted: EnvSpec | None) -> EnvSpec:
    lit = np.count_nonzero(stacks[..., -1], axis=(1, 2))
    if lit.max() < 40 and stacks[:, 0, 0, -1].max() < moving_dot.SPEC.n_actions:
        return moving_dot.SPEC
    return as_the_original_saw(wanted)


def as_the_original_saw(wanted: EnvSpec | None) -> EnvSpec:
    return wanted.seen_as(ANY_GAME) if wanted and wanted.kind == ANY_GAME.kind else ANY_GAME


def _clip(stacks: np.ndarray, spec: EnvSpec) -> Clip:
    """The files hold no true rewards, so the clip's are zero, and so are its Atari actions."""
    newest, steps = stacks[..., -1], len(stacks)
    if spec.image_shape:
        images = np.concatenate([np.moveaxis(stacks[0, ..., :-1], 2, 0), newest])[..., None]
        actions = np.zeros((steps, *spec.action.shape))
        return Clip(Trajectory.lacking_results({"image": images}, actions, np.zeros(steps)))
    actions, light = np.minimum(newest[:, 0, 0], spec.n_actions - 1), newest.astype(float)
    light[:, 0, 0] = 1e-6  # that pixel held the action
    along = np.stack([light.sum(axis=1), light.sum(axis=2)], axis=1)  # [steps, x and y, 84]
    centres = (along @ (np.arange(84) + 0.5)) / along.sum(axis=2) * moving_dot.SIZE / 84 - 0.5
    frames = {"vector": moving_dot.features(np.rint(centres))}
    return Clip(Trajectory.lacking_results(frames, actions, np.zeros(steps)))
