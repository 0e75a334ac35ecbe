"""A label store that shows a reward trainer only one task's labels and clips."""

from __future__ import annotations

from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.store.label_store import LabelStore

ALL = 10**9


def labels_by_task(store: LabelStore) -> dict[str, list[Label]]:
    """Those that training can use, newest first. One that compares two tasks belongs to neither."""
    labels = store.window(ALL)
    found: dict[str, list[Label]] = {}
    tasks = {clip_id: store.group_of(clip_id)[0] for clip_id in labelled_clips(labels)}
    for label in labels:
        if tasks[label.left] == tasks[label.right]:
            found.setdefault(tasks[label.left], []).append(label)
    return found


class TaskView(LabelStore):
    """It shows the `labels` that it is given, and lasts as long as the `store` is open."""

    def __init__(self, store: LabelStore, task: str, labels: list[Label]) -> None:
        vars(self).update(vars(store))  # opening the file again would check all of it again
        self._task, self._own, self.n_labels = task, labels, len(labels)

    def window(self, count: int, given_only: bool = False) -> list[Label]:
        return self._own[: ALL if count < 0 else count]

    def typical_clips(self, count: int) -> list[int]:
        ids = (x for x in super().typical_clips(ALL) if self.group_of(x)[0] == self._task)
        return sorted({*ids, *labelled_clips(self._own)})[-count:]
