"""A run's labels, with their clips."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, Iterator, Sequence

from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Label
from rlhp.feedback.store.label_store import LabelStore


@dataclasses.dataclass(frozen=True)
class Preference:
    """`choice` is left, right, equal or skip. `time` is in Unix seconds; `step` is the policy's.
    `pair_id` and the clips' `id`s are those that `export_prefs` writes."""

    left: Clip
    right: Clip
    choice: str
    labeller: str
    time: float
    seconds: float | None
    step: int
    pair_id: str = ""
    repeat_of: str | None = None
    changed: float | None = None
    origin: str = ""


class Preferences(Sequence[Preference]):
    """Clips are read as they are reached, since all of them may not fit in memory. `next` steps
    through the labels too, and leaves every loop over them whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with LabelStore(folder, read_only=True) as store:
            self._labels = store.history()[::-1]
        self._rest = _read(folder, self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Preference]:
        return _read(self._folder, self._labels)

    def __next__(self) -> Preference:
        return next(self._rest)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(_read(self._folder, self._labels[index]))
        (preference,) = _read(self._folder, [self._labels[index]])
        return preference


def _read(folder: Path, labels: Sequence[Label]) -> Iterator[Preference]:
    names = [field.name for field in dataclasses.fields(Preference)][2:]
    with LabelStore(folder, read_only=True) as store:
        for label in labels:
            about = {name: getattr(label, name) for name in names}
            yield Preference(store.filmed_clip(label.left), store.filmed_clip(label.right), **about)
