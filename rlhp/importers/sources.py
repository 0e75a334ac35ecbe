"""Read recorded episodes, one at a time: from a folder of arrays and videos, or from Minari."""

from __future__ import annotations

import collections
import dataclasses
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from rlhp.config.declaring import suggestion
from rlhp.envs import spaces
from rlhp.media.video_in import CONTAINERS, Video
from rlhp.system.errors import UsageError

MAX_EPISODES, MAX_STEPS, MAX_BYTES = 100_000, 50_000, 256 * 2**20
ARRAYS = ("observations", "actions", "rewards")


@dataclass(frozen=True)
class Recording:
    """Arrays start with their steps, and may be nested in dictionaries and tuples."""

    name: str
    where: str
    observations: Any = None
    actions: Any = None
    rewards: np.ndarray | None = None
    video: Video | None = None
    terminated: bool = False

    def refusal(self, problem: str) -> UsageError:
        return UsageError(f"{self.where}: {problem}")


@dataclass(frozen=True)
class Source:
    """`described` has the spaces, if the source declares them."""

    name: str
    count: int
    read: Callable[[], Iterator[Recording]]
    described: dict[str, Any] | None = None


def open_source(name: str, keys: list[str]) -> Source:
    folder = Path(name).expanduser()
    data = next((p for p in (folder / "data", folder) if (p / "metadata.json").is_file()), None)
    files = _files_by_episode(folder) if folder.is_dir() else {}
    if files:
        source = Source(
            folder.resolve().name,
            len(files),
            lambda: (_read_files(*item) for item in files.items()),
        )
    elif data or not folder.exists():
        source = _minari(name, data, keys)
    else:
        raise UsageError(
            f"{name} holds no episodes. Name a folder of NAME.npz files or videos "
            f"({', '.join(CONTAINERS)}), or a Minari data set."
        )
    if not 0 < source.count <= MAX_EPISODES:
        raise UsageError(
            f"{name} has {source.count:,} episodes, and from 1 to {MAX_EPISODES:,} can be imported."
        )
    return source


def _files_by_episode(folder: Path) -> dict[str, list[Path]]:
    files = collections.defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".npz", *CONTAINERS) and not path.name.startswith("."):
            files[path.stem].append(path)
    return files


def _read_files(name: str, paths: list[Path]) -> Recording:
    recording = Recording(name, " and ".join(map(str, paths)))
    arrays, videos = (
        [p for p in paths if (p.suffix.lower() == ".npz") == kind] for kind in (True, False)
    )
    if len(arrays) > 1 or len(videos) > 1:
        raise recording.refusal(
            "an episode has at most one .npz and one video. Remove or rename one."
        )
    try:
        found = _read_arrays(arrays[0]) if arrays else {}
        for path in videos:
            _require_size(path.stat().st_size)
            found["video"] = Video(path.suffix.lower(), path.read_bytes())
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise recording.refusal(f"cannot be read: {error}") from None
    return dataclasses.replace(recording, **found)


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"it takes {size // 2**20} MiB, and the limit is {MAX_BYTES // 2**20}. Split the episode."
        )


def _read_arrays(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        _require_size(sum(entry.file_size for entry in archive.infolist()))
    with np.load(path, allow_pickle=False) as stored:
        if "observations" not in stored:
            hint = next(filter(None, (suggestion(name, ARRAYS[:1]) for name in stored)), "")
            raise ValueError(
                f"it has {', '.join(stored) or 'no arrays'}, and no observations.{hint}"
            )
        try:
            arrays = {name: stored[name] for name in ARRAYS if name in stored}
        except MemoryError:
            raise ValueError("an array declares more data than there is.") from None
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf" or not array.ndim:
            raise ValueError(f"its {name} must be an array of numbers, with a row for each step.")
    return arrays


def _minari(name: str, data: Path | None, keys: list[str]) -> Source:
    try:
        import minari
    except ImportError:
        raise UsageError(
            f"{name} is not a folder of episodes, and Minari data sets need Python 3.10 or later."
        ) from None
    try:
        dataset = minari.MinariDataset(data) if data else minari.load_dataset(name, download=False)
    except FileNotFoundError:
        raise UsageError(
            f"{name} is neither a folder nor a Minari data set on this machine. "
            "`minari download ID` fetches one."
        ) from None
    except Exception as error:  # a foreign data set can fail in any way
        raise UsageError(f"Minari cannot read {name}: {type(error).__name__}: {error}") from None

    def read() -> Iterator[Recording]:
        for episode in dataset.iterate_episodes():
            arrays = {key: getattr(episode, key) for key in ARRAYS}
            yield Recording(
                f"episode_{episode.id}",
                f"{name}, episode {episode.id}",
                **arrays,
                terminated=episode.terminations[-1:].any(),
            )

    described = spaces.describe(dataset.observation_space, dataset.action_space, keys)
    return Source(dataset.id, dataset.total_episodes, read, described)
