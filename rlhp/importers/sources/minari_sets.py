"""Episodes of a Minari data set."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from rlhp.envs import spaces
from rlhp.importers.sources.recording import Recording, Source
from rlhp.system.errors import UsageError


def open_set(name: str, data: Path | None, keys: list[str]) -> Source:
    """`data` is its folder, if `name` is not its id."""
    try:
        import minari
        from minari.dataset.minari_storage import MinariStorage
    except ImportError:
        raise UsageError(
            f"{name} is not a folder of episodes, and Minari data sets need Python 3.10 or later."
        ) from None
    data = data or minari.storage.get_dataset_path() / name / "data"
    if not data.is_dir():
        raise UsageError(
            f"{name} is neither a folder nor a Minari data set on this machine. "
            "`minari download ID` fetches one."
        )

    def refusal(error: Exception) -> UsageError:
        return UsageError(
            f"Minari {minari.__version__} cannot read {name}: {type(error).__name__}: {error}. "
            "If a newer Minari wrote it, install that one."
        )

    # Minari's own loader refuses what any later release wrote, though the layout is the same.
    try:
        storage = MinariStorage.read(data)
        about, count = storage.metadata, int(storage.total_episodes)
    except Exception as error:  # a foreign data set can fail in any way
        raise refusal(error) from None

    def read() -> Iterator[Recording]:
        try:
            for episode in storage.get_episodes(range(count)):
                yield Recording(
                    f"episode_{episode['id']}",
                    f"{name}, episode {episode['id']}",
                    **{key: episode[key] for key in ("observations", "actions", "rewards")},
                    terminated=bool(episode["terminations"][-1:].any()),
                    truncated=bool(episode["truncations"][-1:].any()),
                )
        except Exception as error:
            raise refusal(error) from None

    described = spaces.describe(storage.observation_space, storage.action_space, keys)
    return Source(about.get("dataset_id", name), count, read, described, keys, is_numbered=True)
