"""The steps that an off-policy learner has seen, kept on disk so that a resumed run has them again."""

from __future__ import annotations

import logging
from pathlib import Path

from rlhp.core.bundle import Bundle, DamagedBundle
from rlhp.core.codec import Codec
from rlhp.core.trajectory import Trajectory
from rlhp.system.files import remove, replacing

log = logging.getLogger(__name__)
FOLDER = "replay"
_CODEC = Codec(Trajectory)


class Experience:
    """A file holds what came between two checkpoints of the policy, and is named by the later step."""

    def __init__(self, run_dir: Path, megabytes: int) -> None:
        self._folder, self._limit = run_dir / FOLDER, megabytes * 10**6
        self._unsaved: list[Trajectory] = []

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(f"steps-{'[0-9]' * 12}.npz"))

    def _path(self, step: int) -> Path:
        return self._folder / f"steps-{step:012d}.npz"

    def add(self, pieces: list[Trajectory]) -> None:
        self._unsaved += pieces

    def save(self, step: int) -> None:
        if not self._unsaved or self._path(step).exists():
            return
        self._folder.mkdir(exist_ok=True)
        with replacing(self._path(step)) as file:
            _CODEC.encode(self._unsaved).write(file)
        self._unsaved, size = [], 0
        for path in reversed(self._files()):
            size += path.stat().st_size
            if size > self._limit and path != self._path(step):
                remove(path)

    def go_back_to(self, step: int) -> list[Trajectory]:
        """Forget what came after this step, and return the rest, oldest first."""
        self._unsaved, pieces = [], []
        for path in self._files():
            if path > self._path(step):
                remove(path)
                continue
            try:
                pieces += _CODEC.decode(Bundle.from_bytes(path.read_bytes()))
            except (DamagedBundle, OSError) as error:
                log.warning("Going on without the old steps in %s: %s.", path, error)
        return pieces
