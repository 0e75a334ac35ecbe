"""Where recorded episodes come from. Each kind of source gives them one at a time."""

from __future__ import annotations

from pathlib import Path

from rlhp.importers.sources import files, lerobot_sets, minari_sets, robomimic_files
from rlhp.importers.sources.recording import MAX_EPISODES, Source
from rlhp.media.video_in import ENDINGS
from rlhp.system.errors import UsageError


def open_source(name: str, keys: list[str]) -> Source:
    """`keys` are the parts of the observation to use, if not all."""
    place = Path(name).expanduser()
    data = next((p for p in (place / "data", place) if (p / "metadata.json").is_file()), None)
    if (place / lerobot_sets.INFO).is_file():
        source = lerobot_sets.open_set(place, keys)
    elif place.is_file() and place.suffix.lower() in robomimic_files.ENDINGS:
        source = robomimic_files.open_file(place, keys)
    elif files.has_episodes(place):
        source = files.open_files(place)
    elif data or not place.exists():
        source = minari_sets.open_set(name, data, keys)
    else:
        raise UsageError(
            f"{name} holds no episodes. Name a folder of NAME.npz files or videos "
            f"({', '.join(ENDINGS)}), one such file, a LeRobot or Minari data set, or one of "
            "robomimic's .hdf5 files."
        )
    if not 0 < source.count <= MAX_EPISODES:
        raise UsageError(
            f"{name} has {source.count:,} episodes, and from 1 to {MAX_EPISODES:,} can be read."
        )
    return source
