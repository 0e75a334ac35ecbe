"""Episodes as files: NAME.npz with its arrays, a video of that name, and NAME.txt with its task."""

from __future__ import annotations

import collections
import dataclasses
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.config.declaring import suggestion
from rlhp.importers.sources.recording import MAX_BYTES, Recording, Source
from rlhp.media.video_in import ENDINGS, Video

ARRAYS, TASK = ".npz", ".txt"
PART = "observations/"  # and then its key in a Dict
# What each array of steps is called, in order of preference.
_NAMES = {
    "observations": ("observations", "observation"),
    "actions": ("actions", "action"),
    "rewards": ("rewards", "reward"),
    "images": ("images", "frames"),
    "terminated": ("terminated", "terminations", "terminals"),
    "truncated": ("truncated", "truncations", "timeouts"),
}
_FEATURES = {"observations": "feature", "actions": "action"}


def _listed(place: Path) -> list[Path]:
    if place.is_file():
        return [path for path in _listed(place.parent) if path.stem == place.stem]
    paths = sorted(place.iterdir()) if place.is_dir() else []
    return [path for path in paths if not path.name.startswith(".")]


def _is_episode(path: Path) -> bool:
    return path.suffix.lower() in (ARRAYS, *ENDINGS)


def has_episodes(place: Path) -> bool:
    return _is_episode(place) if place.is_file() else any(map(_is_episode, _listed(place)))


def open_files(place: Path) -> Source:
    """A folder's episodes, or the one that a file belongs to."""
    paths, episodes, unused = _listed(place), collections.defaultdict(list), []
    names = {path.stem for path in paths if _is_episode(path)}
    for path in paths:
        if _is_episode(path) or (path.suffix.lower() == TASK and path.stem in names):
            episodes[path.stem].append(path)
        else:
            unused.append(f"the {'folder' if path.is_dir() else 'file'} {path.name}")
    return Source(
        place.resolve().name,
        len(episodes),
        lambda: (_read(*item) for item in episodes.items()),
        unused=unused,
    )


def _read(name: str, paths: list[Path]) -> Recording:
    recording = Recording(name, " and ".join(str(path) for path in paths if _is_episode(path)))
    arrays, videos, tasks = (
        [path for path in paths if path.suffix.lower() in endings]
        for endings in ([ARRAYS], ENDINGS, [TASK])
    )
    if len(arrays) > 1 or len(videos) > 1:
        raise recording.refusal(
            "an episode has at most one .npz and one video. Remove or rename one."
        )
    try:
        found = _read_arrays(arrays[0]) if arrays else {}
        for path in videos:
            found["video"] = Video(path.suffix.lower(), path)
            if found.pop("images", None) is not None:
                found["unused"].append("the array images, where there is a video")
        for data in (path.read_bytes() for path in tasks):
            found["task"] = data.decode(json.detect_encoding(data)).strip()
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise recording.refusal(f"cannot be read: {error}") from None
    return dataclasses.replace(recording, **found)


def _read_arrays(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_BYTES:
        raise ValueError(
            f"it takes {size // 2**20} MiB, and the limit is {MAX_BYTES // 2**20}. Split the episode."
        )
    with np.load(path, allow_pickle=False) as stored:
        unread = list(stored)

        def take(*names: str) -> Any:
            name = next((name for name in names if name in unread), None)
            if name is None:
                return None
            unread.remove(name)
            try:
                return np.asarray(stored[name])
            except MemoryError:
                raise ValueError("an array declares more data than there is.") from None

        found = {role: take(*names) for role, names in _NAMES.items()}
        found = {role: _steps(role, array) for role, array in found.items() if array is not None}
        parts = [x for x in unread if x.startswith(PART) and "observations" not in found]
        if parts:
            found["observations"] = {x[len(PART) :]: _steps("observations", take(x)) for x in parts}
            if len({len(x) for x in found["observations"].values()}) > 1:
                raise ValueError(f"its arrays {', '.join(parts)} must have as many rows each.")
        if "observations" not in found:
            hint = next(filter(None, (suggestion(name, ["observations"]) for name in unread)), "")
            if "images" not in found:
                raise ValueError(
                    f"it has {', '.join(stored) or 'no arrays'}, and no observations.{hint}"
                )
            found["observations"] = found.pop("images")
        features = {
            role: _features(word, found[role], take(f"{word}_names"), take(f"{word}_units"))
            for role, word in _FEATURES.items()
            if isinstance(found.get(role), np.ndarray)
        }
        found.update(fps=_rate(take("fps")), task=" ".join(_texts(take("task"))))
    return {**found, "features": features, "unused": [f"the array {name}" for name in unread]}


def _steps(role: str, array: np.ndarray) -> Any:
    is_end = role in ("terminated", "truncated")
    if array.dtype.kind not in "biuf" or not (is_end or (array.ndim and len(array))):
        raise ValueError(
            f"its {role} must be an array of numbers, with a row for each step, and at least one."
        )
    if is_end and array.ravel()[:-1].any():
        raise ValueError(
            f"it is {role} at step {np.flatnonzero(array)[0]}, and goes on. Save each episode to "
            "a file of its own."
        )
    return bool(array.any()) if is_end else array


def _texts(array: np.ndarray | None) -> list[str]:
    values = [] if array is None else array.ravel().tolist()
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _rate(array: np.ndarray | None) -> float:
    if array is None:
        return 0.0
    if array.size != 1 or array.dtype.kind not in "iuf" or not 0 < array.item() < np.inf:
        raise ValueError("its fps must be one number above 0.")
    return float(array.item())


def _features(word: str, array: np.ndarray, names: Any, units: Any) -> list[dict[str, str]]:
    if names is None and units is None:
        return []
    size = array[0].size
    for what, given in (("names", names), ("units", units)):
        if given is not None and given.size != size:
            raise ValueError(f"it has {given.size} {word}_{what}, and a step has {size} numbers.")
    names = _texts(names) or [f"{word} {index}" for index in range(size)]
    return [{"name": name, "unit": unit} for name, unit in zip(names, _texts(units) or [""] * size)]
