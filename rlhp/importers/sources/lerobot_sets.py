"""Episodes of a LeRobot data set, format 2.0, 2.1 or 3.0. Its cameras are left where they are."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import re
from pathlib import Path, PurePath
from typing import Any, Iterator

import numpy as np
from PIL import Image

from rlhp.importers.sources import observed
from rlhp.importers.sources.recording import Recording, Source, is_image
from rlhp.media import decoding, stills
from rlhp.media.pictures import MAX_PICTURE_SIDE
from rlhp.media.video_in import Camera
from rlhp.system.errors import UsageError
from rlhp.system.user_code import extra

log = logging.getLogger(__name__)
INFO = "meta/info.json"
ACTIONS, REWARDS = ("action", "actions"), ("next.reward", "reward", "rewards")
KEYS = ("index", "episode_index")
_BOOKKEEPING = (*KEYS, "timestamp", "frame_index", "task_index")
# In a set that does not say what is observed: what tells of the action, or of how things went.
_UNOBSERVED = re.compile(r"(next|actions?|rewards?|done|success|discount|is)([._].*)?|.*_index")
_NUMBERS = ("float", "int", "uint", "bool")


def open_set(root: Path, keys: list[str]) -> Source:
    parquet = extra("pyarrow.parquet", "parquet", "LeRobot data sets")
    with _reading(root):
        data = _DataSet(root, keys, parquet)
    used = {*data.observed, *data.actions, *data.rewards, *_BOOKKEEPING}
    unused = [f"the feature {key}" for key in data.features if key not in used and not keys]
    name, count = root.resolve().name, len(data.episodes)
    return Source(name, count, data.read, None, data.observed, unused, is_numbered=True)


def _kind(feature: dict[str, Any]) -> str | None:
    dtype, shape = feature["dtype"], feature.get("shape") or ()
    if dtype == "video" or (dtype == "image" and len(shape) == 3 and 3 in shape[::2]):
        return observed.CAMERA
    if dtype == "image" or (dtype.startswith(_NUMBERS) and is_image(shape, dtype)):
        return observed.IMAGE
    return observed.NUMBERS if dtype.startswith(_NUMBERS) else None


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
        self._choose(keys)
        self.episodes = sorted(self._episodes(), key=lambda episode: episode["episode_index"])
        if len(self.episodes) != self._info["total_episodes"]:
            raise ValueError(
                f"it lists {len(self.episodes)} of its {self._info['total_episodes']} episodes"
            )
        self._timing = functools.lru_cache(64)(decoding.timing)
        self._tasks = dict(self._listed_tasks())
        self._found_in: dict[int, Path] = {}  # each episode's file, once the list has proved stale
        self._has_told_of_cuts = False

    def _choose(self, keys: list[str]) -> None:
        """Sort the features into the `observed` ones, the `actions` and the `rewards`."""
        every = {key: _kind(x) for key, x in self.features.items() if key not in _BOOKKEEPING}
        kinds = {key: kind for key, kind in every.items() if kind}
        usual = [key for key in kinds if key.startswith("observation")]
        usual = usual or [key for key in kinds if not _UNOBSERVED.fullmatch(key)]
        self.observed = observed.choose(kinds, usual, keys)
        self._kinds, self._cameras = kinds, observed.cameras_among(self.observed, kinds)
        videos = [key for key in self.observed if self.features[key]["dtype"] == "video"]
        if videos and not self._cameras:
            grids = [key for key in self.observed if kinds[key] == observed.IMAGE]
            raise UsageError(
                f"{', '.join(grids)} would be read as an image, which cannot stand beside a video "
                f"({', '.join(videos)}). Leave one kind out of --observation_keys."
            )
        if not self.observed:
            raise UsageError(
                f"{self._root} has no observations. Name some with --observation_keys, from "
                f"{', '.join(kinds)}."
            )
        others = [key for key in kinds if key not in self.observed]
        whole = [key for key in ACTIONS if key in others][:1]
        self.actions = whole or sorted(key for key in others if key.split(".")[0] in ACTIONS)
        self.rewards = [key for key in REWARDS if key in others][:1]

    def _listed_tasks(self) -> Iterator[tuple[int, str]]:
        """Format 3 has the texts as the index of a pandas table, whose column has had two names."""
        rows = []
        if (self._root / "meta/tasks.parquet").is_file():
            rows = self._parquet.read_table(self._root / "meta/tasks.parquet").to_pylist()
        elif (self._root / "meta/tasks.jsonl").is_file():
            rows = _json_lines(self._root / "meta/tasks.jsonl")
        for row in rows:
            for text in [cell for cell in row.values() if isinstance(cell, str)][:1]:
                yield row["task_index"], row.get("task", text)

    def _episodes(self) -> Iterator[dict[str, Any]]:
        if not self._has_shared_files:
            yield from _json_lines(self._root / "meta/episodes.jsonl")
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
        return self._root / path

    def read(self) -> Iterator[Recording]:
        for episode in self.episodes:
            where = f"{self._root}, episode {episode['episode_index']}"
            with _reading(where):
                yield self._recording(episode, where)

    def _rows(self, episode: dict[str, Any], columns: list[str]) -> tuple[Path, Any]:
        """The file that has them, and the table. Some conversions list the wrong file, which
        LeRobot itself does not notice, as it reads them all."""
        number, listed = episode["episode_index"], self._path("data_path", episode)

        def read(path: Path) -> Any:
            only = [("episode_index", "==", number)]
            return self._parquet.read_table(path, columns=columns, filters=only).sort_by("index")

        path = self._found_in.get(number, listed)
        table = read(path) if path.is_file() else []
        if not len(table) and not self._found_in:
            for file in sorted(self._root.glob("data/**/*.parquet")):
                numbers = self._parquet.read_table(file, columns=["episode_index"])[0].unique()
                self._found_in.update(dict.fromkeys(numbers.to_pylist(), file))
            path = self._found_in.get(number, listed)
            table = read(path) if path.is_file() else []
        if not path.is_file():
            raise FileNotFoundError(path.relative_to(self._root))
        if not len(table) or len(table) != episode["length"]:
            raise ValueError(f"it has {len(table)} of its {episode['length']} rows")
        return path, table

    def _recording(self, episode: dict[str, Any], where: str) -> Recording:
        stored = [key for key in self.observed if key not in self._cameras]
        books = [key for key in ("timestamp", "task_index") if key in self.features]
        path, table = self._rows(episode, [*stored, *self.actions, *self.rewards, *KEYS, *books])
        arrays = {key: self._array(key, table[key].to_pylist()) for key in table.column_names}
        cameras: dict[str, Camera] = {}
        rows = len(table)
        for key in self._cameras:
            if self.features[key]["dtype"] == "video":
                cameras[key], frames = self._video(episode, key, arrays.get("timestamp"))
                rows = min(rows, frames)
            else:
                place = {"key": key, "fps": self._fps, "episode": episode["episode_index"]}
                cameras[key] = str(path), place
        if rows < len(table):
            self._tell_of_cut(where, rows, len(table))
            arrays = {key: array[:rows] for key, array in arrays.items()}
        actions = [arrays[key].reshape(rows, -1) for key in self.actions]
        return Recording(
            f"episode_{episode['episode_index']}",
            where,
            {key: arrays[key] for key in stored},
            np.hstack(actions) if actions else None,
            arrays[self.rewards[0]] if self.rewards else None,
            cameras=cameras,
            fps=self._fps,
            task=self._task(episode, arrays.get("task_index", np.zeros(0))),
            features={"observations": self._named(stored), "actions": self._named(self.actions)},
            keys={key: arrays[key].ravel() for key in KEYS},
        )

    def _tell_of_cut(self, where: str, frames: int, rows: int) -> None:
        if frames < 1:
            raise ValueError("its video has no frames for it")
        if not self._has_told_of_cuts:
            log.warning(
                "%s has %d rows, and a video of only %d frames. This episode and any other such "
                "end where their video does.",
                *(where, rows, frames),
            )
        self._has_told_of_cuts = True

    def _task(self, episode: dict[str, Any], numbers: np.ndarray) -> str:
        """By its rows, as LeRobot reads it, or else by the list of episodes."""
        texts = [
            self._tasks[n] for n in dict.fromkeys(numbers.ravel().tolist()) if n in self._tasks
        ]
        listed = episode.get("tasks") or []
        return "; ".join(texts or ([listed] if isinstance(listed, str) else sorted(listed)))

    def _array(self, key: str, cells: list[Any]) -> np.ndarray:
        feature = self.features[key]
        if feature["dtype"] in ("image", "video"):
            return np.array([np.asarray(_within_size(stills.decoded(cell))) for cell in cells])
        shape = feature.get("shape") or [1]
        try:
            return np.array(cells, feature["dtype"]).reshape(len(cells), *shape)
        except (ValueError, TypeError):
            raise UsageError(
                f"{self._root / INFO} gives {key} the shape {list(shape)}, and its rows hold "
                "something else. Correct that, or leave it out with --observation_keys."
            ) from None

    def _video(
        self, episode: dict[str, Any], key: str, times: np.ndarray | None
    ) -> tuple[Camera, int]:
        """Where the episode's frames begin, and how many it has. The next episode's may follow."""
        path = self._path("video_path", episode, key)
        if not path.is_file():
            raise FileNotFoundError(path.relative_to(self._root))
        try:
            found = self._timing(path)
        except decoding.DamagedVideo as error:
            raise ValueError(f"{path} is damaged ({error})") from None
        start, last = episode.get(f"videos/{key}/from_timestamp", 0.0), found.first + found.seconds
        end = episode.get(f"videos/{key}/to_timestamp") or last
        if times is not None:
            late = times.ravel() - np.arange(len(times)) / self._fps
            if np.ptp(late) * self._fps > 1:
                raise UsageError(
                    f"{self._root}, episode {episode['episode_index']}: its timestamps are not "
                    f"1/{self._fps:g} s apart, so its rows and its frames would drift apart. Check "
                    f"the fps in {INFO}, or leave the videos out with --observation_keys."
                )
            start += float(late[0])
        if min(end, start + episode["length"] / self._fps) > last + 1.5 / self._fps:
            raise ValueError(f"{path} ends before the episode does")
        return (str(path), start), round((end - start) * self._fps)

    def _named(self, keys: list[str]) -> list[dict[str, str]]:
        """A name for each number of those features. LeRobot stores no units."""
        found = []
        for key in (key for key in keys if self._kinds[key] == observed.NUMBERS):
            feature = self.features[key]
            names, size = feature.get("names") or [], int(np.prod(feature.get("shape") or 1))
            if isinstance(names, dict):  # {"motors": [...]}, or each name with its place
                names = [x for k, v in names.items() for x in (v if isinstance(v, list) else [k])]
            short = key.replace("observation.", "")
            if len(names) != size:
                names = [f"{short} {index}" for index in range(size)] if size > 1 else [short]
            elif short != "state":
                names = [f"{short} {name}" for name in names]
            found += [{"name": str(name), "unit": ""} for name in names]
        return found


def _json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _within_size(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        image.thumbnail((MAX_PICTURE_SIDE, MAX_PICTURE_SIDE), Image.Resampling.BOX)
    return image
