"""The label store: clips, pairs and labels in one SQLite file. See docs/run-folder.md."""

from __future__ import annotations

import json
import secrets
import time
from pathlib import Path
from typing import Any, Collection, Sequence

from rlhp.core.specs import EnvSpec
from rlhp.feedback.labels import ANONYMOUS, ASKED, DEMONSTRATION, LEFT_BETTER, Label, Pair
from rlhp.feedback.store import database
from rlhp.feedback.store.clip_store import ClipStore

_PAIR = "SELECT id, left_clip, right_clip, repeat_of FROM pairs"
_LABEL = """SELECT pair_id, left_clip, right_clip, repeat_of, choice, labeller, time, seconds, step,
    position, number, (
        SELECT MIN(twin.number) FROM pairs twin
        WHERE twin.left_clip IN (pairs.left_clip, pairs.right_clip)
        AND twin.right_clip = pairs.left_clip + pairs.right_clip - twin.left_clip
    ), origin, changed FROM labels JOIN pairs ON pairs.id = pair_id"""
_GIVEN = f"origin != '{DEMONSTRATION}'"
_COUNT = f"""SELECT COUNT(DISTINCT pair_id) FROM labels JOIN pairs ON pairs.id = pair_id
    WHERE choice != 'skip' AND {_GIVEN}"""


class LabelStore(ClipStore):
    """`n_labels` counts the pairs that someone has given a usable answer to, which is all but a
    skip. `revision` counts every label that was ever stored, changed or removed."""

    def _read_counts(self) -> None:
        super()._read_counts()
        self.n_labels: int = self._rows(_COUNT)[0][0]

    @property
    def revision(self) -> int:
        return self.meta.get("revision", 0)

    @property
    def goals(self) -> list[list[int]]:
        """Rows of a position, and the number of the goal that the labels from there on teach."""
        return self.meta.get("goals", [[0, 0]])

    @property
    def goal(self) -> int:
        """The present one. The labels of the others are set aside."""
        return self.goals[-1][1]

    def goal_at(self, position: int) -> int:
        return next(goal for first, goal in reversed(self.goals) if first <= position)

    def turn_to(self, goal: int | None) -> None:
        """Later labels teach that earlier goal, or with None a new one."""
        ((last,),) = self._rows("SELECT COALESCE(MAX(position), 0) FROM labels")
        new = max(number for _, number in self.goals) + 1
        self._set_goals([*self.goals, [last + 1, new if goal is None else goal]])

    def join_goals(self) -> None:
        """Every label teaches the present goal."""
        self._set_goals([[0, self.goal]])

    def _set_goals(self, goals: list[list[int]]) -> None:
        with self.transaction():
            self.remember("goals", goals)
            self.remember("revision", self.revision + 1)

    def note_older_goal(self, position: int) -> None:
        """Up to format 3, a reward's checkpoint said below which position labels were set aside."""
        if position and "goals" not in self.meta:
            self.meta["goals"] = [[0, 0], [position, 1]]
            if not self._read_only:
                self.remember("goals", self.goals)

    def spans(self) -> list[list[int]]:
        """From which position, and up to which, the labels teach the present goal."""
        ends = [first for first, _ in self.goals[1:]] + [2**53]
        return [[first, end] for (first, goal), end in zip(self.goals, ends) if goal == self.goal]

    @classmethod
    def create(
        cls, folder: Path, spec: EnvSpec, clip_steps: int, durable: bool = True
    ) -> LabelStore:
        """A store that is not `durable` is for scratch use, and does not wait for the disk."""
        with database.new_file(folder) as db:
            db.executescript(database.SCHEMA)
            meta = {"spec": vars(spec), "clip_steps": clip_steps}
            with db:
                db.executemany(
                    "INSERT INTO meta VALUES (?, ?)", [(k, json.dumps(v)) for k, v in meta.items()]
                )
        store = cls(folder)
        if not durable:
            store._db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;")
        return store

    def copy_to(self, folder: Path) -> LabelStore:
        with database.new_file(folder) as db, self._lock:
            self._db.backup(db)
            with db:
                db.execute("DELETE FROM meta WHERE key = 'id'")
        return LabelStore(folder)

    def identity(self) -> str:
        """What tells this store from the next one that is served at the same address."""
        with self._lock:
            if "id" not in self.meta:
                self.remember("id", secrets.token_hex(8))
            return self.meta["id"]

    def add_pair(
        self,
        left: int,
        right: int,
        repeat_of: str | None = None,
        origin: str = ASKED,
        pair_id: str | None = None,
    ) -> Pair:
        # A random id, so that a page left open on another run cannot label this one's pairs.
        pair = Pair(pair_id or f"p{secrets.token_hex(8)}", left, right, repeat_of)
        with self.transaction():
            self._db.execute("INSERT INTO pairs VALUES (NULL, ?, ?, ?, ?, ?)", (*pair, origin))
            self._db.execute(
                "UPDATE clips SET paired = 1 WHERE id IN (?, ?) AND NOT paired", (left, right)
            )
        return pair

    def pair(self, pair_id: str) -> Pair | None:
        return next(map(Pair._make, self._rows(f"{_PAIR} WHERE id = ?", pair_id)), None)

    def pairs_of(self, lefts: Sequence[int], rights: Sequence[int]) -> list[Pair]:
        """Those with one of some clips on the left, and one of others on the right, oldest first."""
        lists = (", ".join(str(int(clip_id)) for clip_id in ids) for ids in (lefts, rights))
        query = "{} WHERE left_clip IN ({}) AND right_clip IN ({}) ORDER BY number"
        return [Pair._make(row) for row in self._rows(query.format(_PAIR, *lists))]

    def is_paired(self, one: int, other: int) -> bool:
        query = "SELECT 1 FROM pairs WHERE left_clip = ? AND right_clip = ?"
        return bool(self._rows(query, one, other) or self._rows(query, other, one))

    def open_pairs(self) -> list[Pair]:
        query = f"{_PAIR} WHERE id NOT IN (SELECT pair_id FROM labels) AND {_GIVEN} ORDER BY number"
        return [Pair._make(row) for row in self._rows(query)]

    def put_label(
        self,
        pair_id: str,
        choice: str,
        labeller: str,
        seconds: float | None = None,
        step: int = 0,
        when: float | None = None,
    ) -> None:
        """Store a labeller's answer. A change keeps all that is known of their first one."""
        now = time.time() if when is None else when
        if self.label(pair_id, labeller):
            update = "UPDATE labels SET choice = ?, changed = ? WHERE labeller = ? AND pair_id = ?"
            self._write(pair_id, update, choice, now, labeller, pair_id)
        else:
            insert = "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)"
            self._write(pair_id, insert, pair_id, choice, labeller, now, seconds, step)

    def note_import(self, pair_id: str, labeller: str, choice: str) -> None:
        """Keep what a file last said of an answer, to tell whether a later file says anything new."""
        update = "UPDATE labels SET imported = ? WHERE pair_id = ? AND labeller = ?"
        with self.transaction():
            self._db.execute(update, (choice, pair_id, labeller))

    def last_imported(self, pair_id: str, labeller: str) -> str | None:
        query = "SELECT imported FROM labels WHERE pair_id = ? AND labeller = ?"
        return self._rows(query, pair_id, labeller)[0][0]

    def remove_label(self, pair_id: str, labeller: str | None = None) -> None:
        """One labeller's answer, or everyone's."""
        delete = "DELETE FROM labels WHERE pair_id = ? AND labeller = COALESCE(?, labeller)"
        self._write(pair_id, delete, pair_id, labeller)

    def claim(self, labeller: str, pair_ids: Collection[str] | None = None) -> None:
        """Put the anonymous answers to these pairs, or to all, under a name. One stays anonymous if
        that labeller has another answer to its pair. `meta["claimed"]` has who took which."""
        free = """SELECT pair_id FROM labels WHERE labeller = ?
            AND pair_id NOT IN (SELECT pair_id FROM labels WHERE labeller = ?)"""
        update = "UPDATE labels SET labeller = ? WHERE labeller = ? AND pair_id = ?"
        with self.transaction():
            found = [row[0] for row in self._rows(free, ANONYMOUS, labeller)]
            taken = {x: labeller for x in found if pair_ids is None or x in pair_ids}
            if taken:
                self._db.executemany(update, [(labeller, ANONYMOUS, x) for x in taken])
                self.remember("claimed", {**self.meta.get("claimed", {}), **taken})
                self.remember("revision", self.revision + 1)

    def _write(self, pair_id: str, statement: str, *values: Any) -> None:
        with self.transaction():
            before = self._rows(f"{_COUNT} AND pair_id = ?", pair_id)[0][0]
            self._db.execute(statement, values)
            self.n_labels += self._rows(f"{_COUNT} AND pair_id = ?", pair_id)[0][0] - before
            self.remember("revision", self.revision + 1)

    def _labels(self, clause: str, *values: Any) -> list[Label]:
        labels = (Label(*row) for row in self._rows(f"{_LABEL} {clause}", *values))
        return [label._replace(goal=self.goal_at(label.position)) for label in labels]

    def answers(self, pair_id: str) -> list[Label]:
        return self._labels("WHERE pair_id = ? ORDER BY position", pair_id)

    def label(self, pair_id: str, labeller: str | None = None) -> Label | None:
        """That labeller's answer, or the first."""
        return next((x for x in self.answers(pair_id) if labeller in (None, x.labeller)), None)

    def history(
        self,
        count: int = -1,
        before: int = 2**62,
        labeller: str | None = None,
        given_only: bool = False,
    ) -> list[Label]:
        """Labels, skips included, newest first, from below the position `before`."""
        clause = f"WHERE position < ? AND labeller = COALESCE(?, labeller) {f'AND {_GIVEN}' * given_only}"
        return self._labels(f"{clause} ORDER BY position DESC LIMIT ?", before, labeller, count)

    def window(self, count: int, given_only: bool = False) -> list[Label]:
        """The newest labels that training can use."""
        spans = " OR ".join("position >= {:d} AND position < {:d}".format(*x) for x in self.spans())
        clause = f"WHERE choice != 'skip' AND ({spans}) {f'AND {_GIVEN}' * given_only}"
        return self._labels(f"{clause} ORDER BY position DESC LIMIT ?", count)

    def tie_share(self, count: int, newest: bool) -> float:
        """Among the newest `count` answers that judge their pair, or the oldest."""
        ((share,),) = self._rows(
            f"""SELECT AVG(choice = 'equal') FROM (SELECT choice FROM labels
            JOIN pairs ON pairs.id = pair_id WHERE choice != 'skip' AND {_GIVEN}
            ORDER BY position {"DESC" * newest} LIMIT ?)""",
            count,
        )
        return share or 0.0

    def labellers(self) -> dict[str, int]:
        """How many answers each has given, most first."""
        query = (
            f"SELECT labeller, COUNT(*) FROM labels JOIN pairs ON pairs.id = pair_id WHERE {_GIVEN}"
        )
        return dict(self._rows(f"{query} GROUP BY labeller ORDER BY 2 DESC, 1"))

    def agreement(self, count: int = 100) -> tuple[int, int]:
        """Of the answers to the newest repeated pairs: how many agree with the first, of how many."""
        rows = self._rows(
            """SELECT again.choice, first.choice, repeat.left_clip = original.left_clip,
            again.position, first.position
            FROM (SELECT * FROM pairs WHERE repeat_of IS NOT NULL ORDER BY number DESC LIMIT ?) repeat
            JOIN pairs original ON original.id = repeat.repeat_of
            JOIN labels again ON again.pair_id = repeat.id AND again.choice != 'skip'
            JOIN labels first ON first.pair_id = original.id AND first.choice != 'skip'""",
            count,
        )
        rows = [row[:3] for row in rows if self.goal_at(row[3]) == self.goal_at(row[4])]
        agreed = sum(
            LEFT_BETTER[again] == (LEFT_BETTER[first] if same_sides else 1 - LEFT_BETTER[first])
            for again, first, same_sides in rows
        )
        return agreed, len(rows)
