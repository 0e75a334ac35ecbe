"""Add the labels of a file to a store: all of them or, if a row is bad, none."""

from __future__ import annotations

import collections
import contextlib
import datetime
import hashlib
import math
import re
from pathlib import Path
from typing import Dict

from rlhp.config.declaring import suggestion
from rlhp.feedback import label_export
from rlhp.feedback.labels import CHOICES, DEMONSTRATION, IMPORTED
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers.tables import read_rows
from rlhp.system.errors import UsageError

Cells = Dict[str, str]
SIDES = ("left", "right")
MAX_NAME = 100


class _BadRow(ValueError):
    pass


def import_labels(store: LabelStore, path: Path) -> dict[str, int]:
    """Return how many answers were `added`, `changed`, and `known` already."""
    importer, counts = _Importer(store), dict.fromkeys(("added", "changed", "known"), 0)
    with store.transaction():
        for line, cells in read_rows(path):
            try:
                counts[importer.take(cells)] += 1
            except _BadRow as error:
                raise UsageError(f"{path}, line {line}: {error} Nothing was imported.") from None
    if not any(counts.values()):
        raise UsageError(f"{path} holds no labels.")
    return counts


def _loosely(name: str) -> str:
    """A name as it may come back from a spreadsheet, which drops a number's zeros."""
    name = re.sub(r"\.(npz|gif|mp4|webm)$", "", name.casefold())
    number = re.fullmatch(r"(?:episode_)?0*(\d+?)(?:[.,]0+)?", name)
    return number[1] if number else name


def _text(cells: Cells, column: str) -> str:
    text = cells.get(column, "")
    return text[1:] if text.startswith("'") and label_export.is_formula(text[1:]) else text


def _whole(cells: Cells, column: str, least: int = 0) -> int | None:
    if column not in cells:
        return None
    number = re.fullmatch(r"(\d{1,12})(?:[.,]0{1,2})?", cells[column])
    if not number or int(number[1]) < least:
        raise _BadRow(
            f"{column} must be a whole number from {least} up, in plain digits, not {cells[column]!r}."
        )
    return int(number[1])


class _Importer:
    def __init__(self, store: LabelStore) -> None:
        self._store, self._episodes = store, store.episodes()
        self._names = collections.defaultdict(list)
        for name in self._episodes:
            self._names[_loosely(name)].append(name)
        self._parts: dict[tuple[str, int, int], int] = {}
        self._seen: collections.Counter[object] = collections.Counter()

    def take(self, cells: Cells) -> str:
        store, choice, named = (
            self._store,
            cells.get("choice", "").lower(),
            _text(cells, "labeller"),
        )
        if cells.get("origin") == DEMONSTRATION:
            return "known"
        if choice not in CHOICES:
            raise _BadRow(
                f"choice must be one of {', '.join(CHOICES)}, not {cells.get('choice', '')!r}."
            )
        if len(named) > MAX_NAME or re.search(r"[\0-\x1f\ud800-\udfff]", named):
            raise _BadRow(
                f"labeller must be at most {MAX_NAME} characters, with no control characters."
            )
        pair_id, labeller = _text(cells, "pair_id"), named or IMPORTED
        if not store.pair(pair_id):
            pair_id = self._pair(cells, pair_id, labeller, "" if named else choice)
        old = store.label(pair_id, labeller)
        if old and old.choice == choice:
            return "known"
        store.put_label(
            pair_id, choice, labeller, _seconds(cells), _whole(cells, "step") or 0, _time(cells)
        )
        return "changed" if old else "added"

    def _pair(self, cells: Cells, pair_id: str, labeller: str, salt: str) -> str:
        """A pair without an id gets one from what it compares, so that it is known next time. An
        answer with no name cannot be told to be a change, so its choice is part of that."""
        if set(SIDES) & set(cells) or not {"left_clip", "right_clip"} <= set(cells):
            parts = [self._part(cells, side) for side in SIDES]
            clips, subject = [self._clip(*part) for part in parts], repr(parts)
        elif pair_id:
            raise _BadRow(
                f"this run has no pair {pair_id}, so the row is about another run's clips."
            )
        else:
            clips = [self._stored_clip(cells, f"{side}_clip") for side in SIDES]
            subject = repr(clips)
        if not re.fullmatch(r"\w{1,64}", pair_id, re.ASCII):
            self._seen[subject, labeller, salt] += 1
            identity = repr((subject, salt, self._seen[subject, labeller, salt]))
            pair_id = f"i{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        if not self._store.pair(pair_id):
            repeat_of = (
                cells.get("repeat_of") if self._store.pair(cells.get("repeat_of", "")) else None
            )
            self._store.add_pair(clips[0], clips[1], repeat_of, IMPORTED, pair_id)
        return pair_id

    def _stored_clip(self, cells: Cells, column: str) -> int:
        try:
            return self._store.clip(_whole(cells, column) or 0).id or 0
        except KeyError:
            raise _BadRow(f"this run has no clip {cells[column]}.") from None

    def _part(self, cells: Cells, side: str) -> tuple[str, int, int]:
        """An episode's name, a first step and a number of steps."""
        written = _text(cells, side)
        names = [written] if written in self._episodes else self._names.get(_loosely(written), [])
        if len(names) != 1:
            problem = (
                f"{written!r} could be {' or '.join(names)}"
                if names
                else f"there is no episode {written!r}"
            )
            hint = (
                suggestion(written, list(self._episodes)[:5000])
                if self._episodes
                else " This run has no recorded episodes."
            )
            raise _BadRow(f"in the column {side}, {problem}.{hint}")
        length = self._episodes[names[0]][1]
        start, steps = _whole(cells, f"{side}_start") or 0, _whole(cells, "steps", 1)
        if start and not steps:
            raise _BadRow(f"it has a {side}_start, and so needs steps too.")
        if start + (steps or 0) > length:
            raise _BadRow(
                f"{names[0]} has {length} steps, so {steps} from step {start} do not fit."
            )
        return names[0], start, steps or length

    def _clip(self, name: str, start: int, steps: int) -> int:
        store, (whole, length) = self._store, self._episodes[name]
        if steps == length:
            return whole
        if (name, start, steps) not in self._parts:
            same = [
                clip_id
                for clip_id in store.parts_of(name, start)
                if len(store.clip(clip_id)) == steps
            ]
            same = same or store.add_clips([store.clip(whole).part(start, steps)], pooled=False)
            self._parts[name, start, steps] = same[0]
        return self._parts[name, start, steps]


def _seconds(cells: Cells) -> float | None:
    """Like the time, it is only a note, which a spreadsheet may have rewritten beyond use."""
    with contextlib.suppress(ValueError):
        seconds = float(cells.get("seconds", "").replace(",", "."))
        return seconds if math.isfinite(seconds) and seconds >= 0 else None
    return None


def _time(cells: Cells) -> float | None:
    with contextlib.suppress(ValueError, OverflowError, OSError):
        when = datetime.datetime.fromisoformat(cells.get("time", "").replace("Z", "+00:00"))
        return when.replace(tzinfo=when.tzinfo or datetime.timezone.utc).timestamp()
    return None
