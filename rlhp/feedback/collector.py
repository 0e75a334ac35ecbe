"""The collector: takes in clips, hands out pairs, and records the answers."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import Callable, Collection, Sequence

from rlhp.feedback.choosing.chooser import Chooser, ClipReturns
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Pair
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import Teacher
from rlhp.system.errors import RunError

MAX_SKIPS_IN_A_ROW = {True: 500, False: 40}  # by whether it is quick; the user's own may cost money
NO_BUDGET = 10**9
ABSENT_SECONDS = 120  # after which a labeller no longer counts as being there


class UnknownPair(LookupError):
    """No such pair was asked in this run."""


class AlreadyLabelled(ValueError):
    """The pair has another answer."""


@dataclass
class _Lease:
    pair: Pair
    holder: str | None = None
    until: float = 0.0


class Collector:
    """Safe to share between threads. It asks nothing until it is told to `allow` some labels, and
    its chooser goes by the reward once it is given something to `score_by`.

    Labels and open pairs together stay within the budget, so every answer can be accepted.

    Locks are taken in one order: `_choosing`, `_lock`, the store's. Choosing can be slow, so it has
    a lock of its own, which answers never wait for.
    """

    def __init__(self, store: LabelStore, chooser: Chooser) -> None:
        self.store, self._chooser = store, chooser
        self._settings, self._rng = chooser.settings, chooser.rng
        self._budget = self._allowed = self._step = 0
        self.out_of_clips = False
        self._choosing, self._lock = threading.Lock(), threading.RLock()
        self._skips = 0  # of a synthetic teacher, in a row
        self._open = {pair.pair_id: _Lease(pair) for pair in store.open_pairs()}
        self._last_seen: dict[str, float] = {}

    @property
    def n_clips(self) -> int:
        return len(self._chooser.pool)

    def allow(self, labels: int, step: int | None = None, budget: int | None = None) -> None:
        """Ask until the store has so many labels. Answers are stored with the policy's `step`.

        Without a `step` or a `budget`, the last one holds.
        """
        with self._lock:
            self._allowed = labels
            self._step = self._step if step is None else step
            self._budget = self._budget if budget is None else budget

    def add_clips(self, clips: Sequence[Clip], drops_old: bool = True) -> None:
        """Clips that have left the pool unasked are dropped, unless someone may be reading them."""
        if not clips:
            return
        with self._choosing:
            pool = self._chooser.pool
            ids = self.store.add_clips(clips, drop_before=pool[0][0] if pool and drops_old else 0)
            pool.extend(zip(ids, (clip.step for clip in clips)))
            self.out_of_clips = False

    def pose(self, pairs: Sequence[tuple[Clip, Clip]]) -> list[tuple[Pair, int]]:
        """Have these asked before any other. With each pair comes 1 if its first clip is on the left,
        and else -1."""
        posed = []
        with self._choosing, self._lock, self.store.transaction():
            for clips in pairs:
                side = int(self._rng.choice([1, -1]))
                left, right = self.store.add_clips(clips[::side], pooled=False)
                posed.append((self.store.add_pair(left, right), side))
            self._open = {**{pair.pair_id: _Lease(pair) for pair, _ in posed}, **self._open}
        return posed

    def start_afresh(self) -> None:
        """Pair up only the clips that come from now on."""
        with self._choosing:
            self._chooser.pool.clear()

    def score_by(self, clip_returns: ClipReturns | None, members: int = 0) -> None:
        """Call it again whenever the function's answers change."""
        with self._choosing:
            self._chooser.score_by(clip_returns, members)

    def next_pair(
        self, holder: str | None = None, held: Collection[str] = (), labeller: str | None = None
    ) -> Pair | None:
        """Lease a pair, or return None if none is due.

        A named `holder` first gets back its own leases, other than those it says it has `held`.
        """
        with self._lock:
            if labeller is not None:
                self._last_seen[labeller] = time.monotonic()
            for pair_id, lease in self._open.items():
                if holder and lease.holder == holder and pair_id not in held:
                    return self._lease(lease.pair, holder)
            if self._missing <= 0:
                return None
            for pair_id, lease in self._open.items():
                is_free = lease.until <= time.monotonic() and pair_id not in held
                if is_free and not self._is_for_others(lease.pair, labeller):
                    return self._lease(lease.pair, holder)
        with self._choosing:
            return next(iter(self._ask(self._repeat(labeller) or self._choose(1), holder)), None)

    @property
    def _missing(self) -> int:
        return min(self._allowed, self._budget) - self.store.n_labels

    def held_by_others(self, holder: str | None) -> int:
        with self._lock:
            leases = self._open.values()
            return sum(x.holder != holder and x.until > time.monotonic() for x in leases)

    def _room(self) -> int:
        """How many more pairs may be open. A sitting is not overrun by pairs loaded in advance."""
        with self._lock:
            limit = min(self._allowed, self._budget) if self._settings.sittings else self._budget
            return limit - self.store.n_labels - len(self._open)

    def _choose(self, count: int) -> list[tuple[int, int, str | None]]:
        count = min(count, self._room())
        if count <= 0:
            return []
        chosen = self._chooser.choose(count)
        self.out_of_clips = not chosen
        return [(left, right, None) for left, right in chosen]

    def _ask(self, chosen: list[tuple[int, int, str | None]], holder: str | None) -> list[Pair]:
        if not chosen:
            return []
        with self._lock:
            with self.store.transaction():
                pairs = [self.store.add_pair(*clips) for clips in chosen]
            return [self._lease(pair, holder) for pair in pairs]

    def _lease(self, pair: Pair, holder: str | None) -> Pair:
        until = time.monotonic() + self._settings.lease_seconds
        self._open[pair.pair_id] = _Lease(pair, holder, until)
        return pair

    def renew(self, holder: str, held: Collection[str], labeller: str | None = None) -> list[str]:
        """Extend the leases on `held`; return those that someone else has taken or answered."""
        lost = []
        with self._lock:
            if labeller is not None:
                self._last_seen[labeller] = time.monotonic()
            for pair_id in held:
                lease = self._open.get(pair_id)
                if lease and (lease.holder == holder or lease.until <= time.monotonic()):
                    self._lease(lease.pair, holder)
                else:
                    lost.append(pair_id)
        return lost

    def release(self, holder: str) -> None:
        """Let others have the holder's pairs at once. Those that nobody takes are still its own."""
        with self._lock:
            for lease in self._open.values():
                if lease.holder == holder:
                    lease.until = 0.0

    def _has_company(self, labeller: str | None) -> bool:
        with self._lock:
            since = time.monotonic() - ABSENT_SECONDS
            return any(name != labeller and seen > since for name, seen in self._last_seen.items())

    def _is_for_others(self, pair: Pair, labeller: str | None) -> bool:
        """Whether it repeats this labeller's own answer, and could as well wait for someone else."""
        is_own = (
            pair.repeat_of and labeller is not None and self.store.label(pair.repeat_of, labeller)
        )
        return bool(is_own) and self._has_company(labeller) and self._room() > 0

    def _repeat(self, labeller: str | None) -> list[tuple[int, int, str | None]]:
        """Now and then an earlier pair: someone else's, if there is anyone else."""
        if self._rng.random() >= self._settings.repeat_share or self._room() <= 0:
            return []
        recent = [x for x in self.store.window(100, given_only=True) if x.repeat_of is None]
        own = {x.pair_id for x in recent if labeller in (None, x.labeller)}
        earlier = [label for label in recent if label.pair_id not in own]
        if not earlier and (labeller is None or not self._has_company(labeller)):
            earlier = recent[10:]  # not one of the last few, which the labeller would remember
        if not earlier:
            return []
        label = earlier[self._rng.integers(len(earlier))]
        left, right = self._rng.permutation([label.left, label.right]).tolist()
        return [(left, right, label.pair_id)]

    def answer(
        self,
        pair_id: str,
        choice: str,
        labeller: str,
        seconds: float | None = None,
        change: bool = False,
        beside_others: bool = False,
    ) -> bool:
        """Store a labeller's answer; return False if it was there already.

        They may have answered before only with `change`; others may have with that or `beside_others`.
        """
        with self._lock:
            self._require(pair_id)
            answers = self.store.answers(pair_id)
            if any((old.choice, old.labeller) == (choice, labeller) for old in answers):
                return False
            answers = [old for old in answers if old.labeller == labeller or not beside_others]
            if answers and not change:
                raise AlreadyLabelled(
                    f"{answers[0].labeller} has already answered {answers[0].choice!r}."
                )
            self.store.put_label(pair_id, choice, labeller, seconds, self._step)
            self._open.pop(pair_id, None)
            return True

    def undo(self, pair_id: str, holder: str | None = None, labeller: str | None = None) -> bool:
        """Remove a labeller's answer, or the only one; return whether there was such an answer.

        A pair that is left with none is asked again: of `holder`, if one is named.
        """
        with self._lock:
            pair, answers = self._require(pair_id), self.store.answers(pair_id)
            if labeller is None and len(answers) > 1:
                raise AlreadyLabelled(
                    "Several people have answered. Say whose answer to undo, with ?labeller=NAME."
                )
            if not self.store.label(pair_id, labeller):
                return False
            self.store.remove_label(pair_id, labeller)
            if len(answers) == 1:
                self._open[pair_id] = _Lease(pair)
                if holder:
                    self._lease(pair, holder)
            return True

    def _require(self, pair_id: str) -> Pair:
        pair = self.store.pair(pair_id)
        if pair is None:
            raise UnknownPair(f"This run has no pair {pair_id!r}.")
        return pair

    def consult(self, teacher: Teacher, check: Callable[[], None]) -> None:
        """Have a synthetic teacher give the labels that are allowed. `check` may raise to stop."""
        while self._missing > 0:
            count = min(self._missing, teacher.pairs_per_commit)
            with self._choosing:
                with self._lock:
                    pairs = [lease.pair for lease in self._open.values()][:count]
                pairs = pairs or self._ask(self._choose(count), None)
            if not pairs:
                return
            sides = (map(self.store.clip, (pair.left, pair.right)) for pair in pairs)
            choices = [teacher(*map(self.store.with_info, clips)) for clips in sides]
            with self._lock, self.store.transaction():
                for pair, choice in zip(pairs, choices):
                    self.answer(pair.pair_id, choice, teacher.name)
                    self._skips = self._skips + 1 if choice == "skip" else 0
            if self._skips >= MAX_SKIPS_IN_A_ROW[teacher.pairs_per_commit > 1]:
                raise RunError(
                    f"The teacher {teacher.name} skipped {self._skips} pairs in a row. Change it so "
                    "that it judges some, then resume; or use another --teacher."
                )
            check()
