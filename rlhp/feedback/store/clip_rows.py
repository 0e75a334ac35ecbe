"""A clip as a row of the store, and back."""

from __future__ import annotations

import dataclasses
import json
import zlib
from typing import Any, Sequence

import numpy as np

from rlhp.core.specs import DTYPES, EnvSpec, select
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store import linked_frames

PARTS = ("image", "vector", "memory")
NAMES = (
    "step",
    "stride",
    "episode",
    "start",
    "origin",
    "actions",
    "rewards",
    "terminated",
    "truncated",
)
COLUMNS, PLACES = ", ".join(NAMES + PARTS), ", ".join("?" * len(NAMES + PARTS))


def pack(clip: Clip, spec: EnvSpec) -> list[Any]:
    """The values of `COLUMNS`. A part's blob has the frames, then those that episodes ended on."""
    run = clip.trajectory

    def blob(dtype: Any, *arrays: np.ndarray | None) -> bytes:
        data = b"".join(
            array.astype(dtype, copy=False).tobytes() for array in arrays if array is not None
        )
        return zlib.compress(data, 1)

    return [
        *(clip.step, clip.stride, clip.episode, clip.start, clip.origin),
        *(blob(spec.action.dtype, run.actions), blob(np.float32, run.rewards)),
        *(blob(bool, run.terminated), blob(bool, run.truncated)),
        *(blob(DTYPES[k], run.frames[k], run.final[k]) if k in run.frames else None for k in PARTS),
    ]


def unpack(clip_id: int, row: Sequence[Any], spec: EnvSpec) -> Clip:
    """Raises `zlib.error` or `ValueError` for a damaged row."""
    step, stride, episode, start, origin, *blobs = row
    arrays = dict(zip(("actions", "rewards", "terminated", "truncated", *PARTS), blobs))

    def read(name: str, dtype: Any) -> np.ndarray:
        return np.frombuffer(zlib.decompress(arrays[name]), dtype)

    terminated, rewards = read("terminated", bool), read("rewards", np.float32)
    actions = read("actions", spec.action.dtype).reshape(len(terminated), *spec.action.shape)
    frames = {
        k: read(k, DTYPES[k]).reshape(-1, *shape) for k, shape in spec.shapes.items() if k in PARTS
    }
    if "image" in frames and not len(frames["image"]):
        frames["image"] = linked_frames.unread(len(actions) + spec.stack)
    if arrays["truncated"] is None:  # format 1, which kept no step's result
        trajectory = Trajectory.lacking_results(frames, actions, rewards, terminated)
    else:
        count = len(actions) + spec.stack
        trajectory = Trajectory(
            select(frames, np.s_[None, :count]),
            actions[None],
            terminated[None],
            read("truncated", bool)[None],
            select(frames, np.s_[count:]),
            rewards[None] if len(rewards) else None,
        )
    trajectory = trajectory.paying() if spec.pays else trajectory
    return Clip(trajectory, step, None, stride, clip_id, episode, start, spec, origin)


def pack_info(clip: Clip) -> bytes | None:
    """A line of JSON with the keys, and then each key's numbers."""
    info = clip.info
    numbers = np.array(list(info.values()), np.float64).tobytes()
    return zlib.compress(json.dumps(list(info)).encode() + b"\n" + numbers, 1) if info else None


def with_info(clip: Clip, blob: bytes) -> Clip:
    """Raises as `unpack` does."""
    keys, numbers = zlib.decompress(blob).split(b"\n", 1)
    info = dict(zip(json.loads(keys), np.frombuffer(numbers, np.float64).reshape(-1, 1, len(clip))))
    return dataclasses.replace(clip, trajectory=dataclasses.replace(clip.trajectory, info=info))
