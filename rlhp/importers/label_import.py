"""Add the labels of a file to a store: all of them or, if a row is bad, none.

No answer may be lost, doubled, or put back to what it was before someone changed it.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import logging
import re
from pathlib import Path
from typing import Iterator

from rlhp.feedback import label_export
from rlhp.feedback.labels import ANONYMOUS, DEMONSTRATION, IMPORTED, Label, Pair
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers.label_rows import BadRow, Place, Row, RowReader, spelt_otherwise
from rlhp.importers.tables import read_rows
from rlhp.system.errors import UsageError
from rlhp.system.printing import counted

log = logging.getLogger(__name__)


def import_labels(store: LabelStore, path: Path) -> dict[str, int]:
    """Return how many answers were `added`, `changed`, and `known` already."""

    @contextlib.contextmanager
    def at(line: int) -> Iterator[None]:
        try:
            yield
        except BadRow as error:
            raise UsageError(f"{path}, line {line}: {error} Nothing was imported.") from None

    table = dict(read_rows(path, label_export.COLUMNS))
    if not table:
        raise UsageError(f"{path} holds no labels.")
    importer = _Importer(store, {cells.get("labeller", "") for cells in table.values()})
    outcomes, new = collections.defaultdict(list), {}
    with store.transaction():
        # What is stored already is matched first, so that the order of the rows does not matter.
        for line, cells in counted(table.items(), len(table), "Reading row"):
            with at(line):
                row = None if cells.get("origin") == DEMONSTRATION else importer.read(cells)
                if row is None or importer.knows(row):
                    outcomes["known"].append(line)
                else:
                    new[line] = row
        for line, row in counted(new.items(), len(new), "Storing label"):
            with at(line):
                outcomes[importer.take(row)].append(line)
    if outcomes["older"]:
        log.warning(
            "%d rows, the first on line %d, are older than a change to their answer, which stays.",
            *(len(outcomes["older"]), outcomes["older"][0]),
        )
    outcomes["known"] += outcomes["older"]
    return {outcome: len(outcomes[outcome]) for outcome in ("added", "changed", "known")}


class _Importer:
    """Each stored answer is matched with at most one row, so a pair may be answered several times."""

    def __init__(self, store: LabelStore, names_in_file: set[str]) -> None:
        self._store, self._episodes = store, store.episodes()
        self._reader = RowReader({name: steps for name, (_, steps) in self._episodes.items()})
        self._labellers = set(store.labellers())
        self._absent = self._labellers - names_in_file
        self._clips: dict[Place, list[int]] = {}
        self._matched: set[tuple[str, str]] = set()

    def read(self, cells: dict[str, str]) -> Row:
        row = self._reader(cells)
        claimant = self._store.meta.get("claimed", {}).get(row.pair_id)
        if claimant and row.labeller == ANONYMOUS and not self._store.label(row.pair_id, ANONYMOUS):
            return dataclasses.replace(row, labeller=claimant)  # it was exported before the claim
        if row.labeller in self._labellers:
            return row
        names = spelt_otherwise(row.labeller, self._absent)
        if len(names) > 1:
            raise BadRow(f"the labeller {row.labeller} could be {' or '.join(sorted(names))}.")
        return dataclasses.replace(row, labeller=names[0]) if names else row

    def knows(self, row: Row) -> bool:
        same = next((x for x in self._unmatched(row) if x.choice == row.choice), None)
        if same:
            self._match(same.pair_id, same.labeller, row)
        return bool(same)

    def take(self, row: Row) -> str:
        """For a row that is not known."""
        old, labeller = next(iter(self._unmatched(row)), None), row.labeller or IMPORTED
        if old:
            return self._change(old, row)
        pairs = self._pairs(row)
        pair = next((x for x in pairs if not self._store.label(x.pair_id, labeller)), None)
        if pair is None and pairs and pairs[0].pair_id == row.pair_id:
            earlier = self._store.label(row.pair_id, labeller)
            if earlier and earlier.choice == row.choice:
                return "known"
            raise BadRow(
                f"another row has a different answer of {row.labeller or 'no one by name'} to the "
                f"pair {row.pair_id}. Keep one, or say in the column labeller whose each is."
            )
        pair_id = (pair or self._new_pair(row)).pair_id
        self._store.put_label(pair_id, row.choice, labeller, row.seconds, row.step, row.time)
        if row.changed:
            self._store.put_label(pair_id, row.choice, labeller, when=row.changed)
        self._match(pair_id, labeller, row)
        return "added"

    def _change(self, old: Label, row: Row) -> str:
        last_said = self._store.last_imported(old.pair_id, old.labeller)
        is_dated = row.changed is not None or (row.is_exported and row.time is not None)
        if row.predates(old.changed or 0) if is_dated else last_said == row.choice:
            self._matched.add((old.pair_id, old.labeller))
            return "older"
        if not row.labeller:
            raise BadRow(
                f"it says {row.choice} and names no labeller, where {old.labeller} said {old.choice}. "
                f"Add a column labeller: {old.labeller} changes that answer, and another name adds one."
            )
        if old.changed and not last_said and not is_dated:
            raise BadRow(
                f"{old.labeller} has changed this answer to {old.choice}, and the row has no time to "
                "tell which is newer. Remove the row, or edit a fresh export."
            )
        when = row.changed if (row.changed or 0) > (old.changed or old.time) + 1 else None
        self._store.put_label(old.pair_id, row.choice, old.labeller, when=when)
        self._match(old.pair_id, old.labeller, row)
        return "changed"

    def _match(self, pair_id: str, labeller: str, row: Row) -> None:
        self._matched.add((pair_id, labeller))
        self._store.note_import(pair_id, labeller, row.choice)

    def _unmatched(self, row: Row) -> list[Label]:
        """The answers that the row may stand for. In an export without names, it may be anyone's."""
        whose = row.labeller or (None if row.is_exported else IMPORTED)
        return [
            label
            for pair in self._pairs(row)
            for label in self._store.answers(pair.pair_id)
            if whose in (None, label.labeller)
            and (pair.pair_id, label.labeller) not in self._matched
        ]

    def _pairs(self, row: Row) -> list[Pair]:
        """The stored pairs that the row may be about. An id of the user's own making may have been
        used before for other clips, so it counts only if the clips agree."""
        named = self._store.pair(row.pair_id)
        if row.places:
            pairs = self._store.pairs_of(*map(self._clips_at, row.places))
        else:
            pairs = self._store.pairs_of(*([clip] for clip in row.clips)) if row.clips else []
        if named and (named in pairs or not (row.places or row.clips)):
            return [named]
        if row.pair_id and not row.places:
            raise BadRow(
                f"this run has no pair {row.pair_id}{' of those clips' * bool(named)}, so the row "
                "is about another run's clips."
            )
        if named and row.has_own_id:
            raise BadRow(f"the pair {row.pair_id} is about other clips. Empty the row's pair_id.")
        return [] if row.has_own_id else pairs

    def _clips_at(self, place: Place) -> list[int]:
        (name, start, steps), store = place, self._store
        if place not in self._clips:
            whole, length = self._episodes[name]
            ids = {*store.parts_of(name, start), *[whole] * (steps == length)}
            self._clips[place] = sorted(x for x in ids if store.outline(x).steps == steps)
        return self._clips[place]

    def _new_pair(self, row: Row) -> Pair:
        store, ids = self._store, []
        for place in row.places:
            if not self._clips_at(place):
                part = store.undecoded(self._episodes[place[0]][0]).part(*place[1:])
                self._clips[place] = store.add_clips([part], pooled=False)
            ids.append(self._clips[place][0])
        for clip_id in () if row.places else row.clips:
            try:
                store.undecoded(clip_id)
            except KeyError:
                raise BadRow(f"this run has no clip {clip_id}.") from None
            ids.append(clip_id)
        is_free = re.fullmatch(r"\w{1,64}", row.pair_id, re.ASCII) and not store.pair(row.pair_id)
        repeat_of = row.repeat_of if store.pair(row.repeat_of) else None
        return store.add_pair(ids[0], ids[1], repeat_of, IMPORTED, row.pair_id if is_free else None)
