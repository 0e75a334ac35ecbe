"""Episodes of a LeRobot data set, format 2.0, 2.1 or 3.0. Its videos are left where they are."""

from __future__ import annotations

import contextlib
import functools
import io
import json
from pathlib import Path, PurePath
from typing import Any, Iterator

import numpy as np
from PIL import Image

from rlhp.config.declaring import suggestion
from rlhp.importers.sources.recording import Recording, Source
from rlhp.media import decoding
from rlhp.media.pictures import MAX_PICTURE_SIDE
from rlhp.system.errors import UsageError
from rlhp.system.user_code import extra

INFO = "meta/info.json"
ACTION, REWARD, KEYS = "action", "next.reward", ("index", "episode_index")
_BOOKKEEPING = (*KEYS, "timestamp", "frame_index", "task_index")
_NUMBERS = ("float", "int", "uint", "bool")


def open_set(root: Path, keys: list[str]) -> Source:
    parquet = extra("pyarrow.parquet", "parquet", "LeRobot data sets")
    with _reading(root):
        data = _DataSet(root, keys, parquet)
    used = {*data.observed, ACTION, REWARD, *_BOOKKEEPING}
    unused = [f"the feature {key}" for key in data.features if key not in used and not keys]
    return Source(root.resolve().name, len(data.episodes), data.read, None, data.observed, unused)


@contextlib.contextmanager
def _reading(where: object) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        cause = f"{error} is missing" if isinstance(error, FileNotFoundError) else cause
        raise UsageError(
            f"{where} cannot be read as a LeRobot data set: {cause}. Check that it was downloaded "
            "whole, or that its writer was finalized."
        ) from None


class _DataSet:
    def __init__(self, root: Path, keys: list[str], parquet: Any) -> None:
        self._root, self._parquet = root.resolve(), parquet
        self._info = json.loads((root / INFO).read_bytes())
        self.features, version = self._info["features"], self._info["codebase_version"]
        if not version.startswith(("v2.", "v3.")):
            raise UsageError(f"{root} has LeRobot's format {version}, and 2 and 3 can be read.")
        self._has_shared_files = version.startswith("v3.")
        self._fps = float(self._info["fps"])
        self.observed = self._observed(keys)
        self.episodes = sorted(self._episodes(), key=lambda episode: episode["episode_index"])
        if len(self.episodes) != self._info["total_episodes"]:
            raise ValueError(
                f"it lists {len(self.episodes)} of its {self._info['total_episodes']} episodes"
            )
        self._timing = functools.lru_cache(64)(decoding.timing)

    def _observed(self, keys: list[str]) -> list[str]:
        """A key may be given without its beginning, as `wrist` for `observation.images.wrist`."""
        known = sorted(
            key
            for key, feature in self.features.items()
            if key not in (ACTION, REWARD, *_BOOKKEEPING)
            and feature["dtype"].startswith(("video", "image", *_NUMBERS))
        )
        usual = [key for key in known if key.startswith("observation")]
        chosen = set() if keys else set(usual or (key for key in known if "next." not in key))
        for key in keys:
            fitting = [key] if key in known else [x for x in known if x.endswith(f".{key}")]
            if len(fitting) != 1:
                raise UsageError(
                    f"The observation has no single part {key!r}: it has {', '.join(known)}."
                    + suggestion(key, known)
                )
            chosen.update(fitting)
        if {"video", "image"} <= {self.features[key]["dtype"] for key in chosen}:
            raise UsageError(
                f"{self._root} stores some cameras as videos and some as images. Choose those of "
                f"one kind with --observation_keys, from {', '.join(known)}."
            )
        return sorted(chosen)

    def _episodes(self) -> Iterator[dict[str, Any]]:
        if not self._has_shared_files:
            lines = (self._root / "meta/episodes.jsonl").read_bytes().splitlines()
            yield from map(json.loads, filter(bytes.strip, lines))
        for path in self._root.glob("meta/episodes/*/*.parquet"):
            names = [name for name in self._parquet.read_schema(path).names if "stats/" not in name]
            yield from self._parquet.read_table(path, columns=names).to_pylist()

    def _path(self, template: str, episode: dict[str, Any], video_key: str = "") -> Path:
        number, prefix = episode["episode_index"], f"videos/{video_key}" if video_key else "data"
        fields = {"video_key": video_key, "episode_index": number}
        if self._has_shared_files:
            fields.update({x: episode[f"{prefix}/{x}"] for x in ("chunk_index", "file_index")})
        else:
            fields["episode_chunk"] = number // self._info["chunks_size"]
        path = PurePath(self._info[template].format(**fields))
        if path.anchor or ".." in path.parts:
            raise UsageError(f"{self._root / INFO} names {path}, which is outside the data set.")
        if not (self._root / path).is_file():
            raise FileNotFoundError(path)
        return self._root / path

    def read(self) -> Iterator[Recording]:
        for episode in self.episodes:
            where = f"{self._root}, episode {episode['episode_index']}"
            with _reading(where):
                yield self._recording(episode, where)

    def _recording(self, episode: dict[str, Any], where: str) -> Recording:
        cameras = [key for key in self.observed if self.features[key]["dtype"] == "video"]
        stored = [key for key in self.observed if key not in cameras]
        others = [key for key in (ACTION, REWARD) if key in self.features]
        table = self._parquet.read_table(
            self._path("data_path", episode),
            columns=[*stored, *others, *KEYS],
            filters=[("episode_index", "==", episode["episode_index"])],
        ).sort_by("index")
        if not len(table) or len(table) != episode["length"]:
            raise ValueError(f"it has {len(table)} of its {episode['length']} rows")
        arrays = {key: self._array(key, table[key].to_pylist()) for key in table.column_names}
        return Recording(
            f"episode_{episode['episode_index']}",
            where,
            {key: arrays[key] for key in stored},
            arrays.get(ACTION),
            arrays.get(REWARD),
            cameras={key: self._camera(episode, key) for key in cameras},
            fps=self._fps,
            task="; ".join(episode.get("tasks") or ()),
            features={"observations": self._named(stored), "actions": self._named([ACTION])},
            keys={key: arrays[key].ravel() for key in KEYS},
        )

    def _array(self, key: str, cells: list[Any]) -> np.ndarray:
        feature = self.features[key]
        if feature["dtype"] != "image":
            return np.array(cells, feature["dtype"]).reshape(len(cells), *feature["shape"])
        images = (Image.open(io.BytesIO(cell["bytes"])) for cell in cells)
        return np.array([np.asarray(_within_size(image)) for image in images])

    def _camera(self, episode: dict[str, Any], key: str) -> tuple[str, float]:
        path = self._path("video_path", episode, key)
        start = episode[f"videos/{key}/from_timestamp"] if self._has_shared_files else 0.0
        try:
            found = self._timing(path)
        except decoding.DamagedVideo as error:
            raise ValueError(f"{path} is damaged ({error})") from None
        if start + (episode["length"] - 1.5) / self._fps > found.first + found.seconds:
            raise ValueError(f"{path} ends before the episode does")
        return str(path), start

    def _named(self, keys: list[str]) -> list[dict[str, str]]:
        """A name for each number of those features. LeRobot stores no units."""
        found = []
        for key in keys:
            feature = self.features.get(key, {"dtype": ""})
            if not feature["dtype"].startswith(_NUMBERS):
                continue
            names, size = feature.get("names") or [], int(np.prod(feature["shape"]))
            if isinstance(names, dict):  # {"motors": [...]}, or each name with its place
                names = [x for k, v in names.items() for x in (v if isinstance(v, list) else [k])]
            short = key.replace("observation.", "")
            if len(names) != size:
                names = [f"{short} {index}" for index in range(size)] if size > 1 else [short]
            elif short != "state":
                names = [f"{short} {name}" for name in names]
            found += [{"name": str(name), "unit": ""} for name in names]
        return found


def _within_size(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        image.thumbnail((MAX_PICTURE_SIDE, MAX_PICTURE_SIDE), Image.Resampling.BOX)
    return image
