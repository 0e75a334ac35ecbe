"""Choose which two clips to ask about."""

from __future__ import annotations

import collections
from typing import Callable, Sequence

import numpy as np
from scipy import special

from rlhp.feedback.choosing.rarity import Rarity
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore

ClipReturns = Callable[[Sequence[Clip]], np.ndarray]  # `[members, clips]`
RECENCY = 3.0  # the newest clip is drawn e to this power times as often as the oldest
MANY_MEMBERS = 16  # fewer say whether they agree, but not what else an answer would settle
MANY_CANDIDATES, FEW_CANDIDATES, EVENT_CANDIDATES = 2000, 10, 30  # pairs, for each one asked
DRAWN_CLIPS = 300  # that the many candidates are made of, with
STRANGE_CLIPS, SEARCHED_STEPS = 30, 20_000  # so many that are most in doubt, of the newest steps
SLIPS = 0.1  # the chance that a plain difference is answered the wrong way round
UNSEEN_DIFFERENCE = 0.15  # of the clips' spread: people cannot tell less
RARE_CLIPS = 400  # the newest ones, among which the rarest is sought
RARE_SHARE = 0.25  # of the questions about events
PLAIN_SHARE, VISIBILITY = 0.85, 0.04  # of the others; its weight beside disagreement
REUSE = 0.7  # of its worth that a pair keeps for each question that one of its clips has been in


def are_comparable(one: tuple[int, bool], other: tuple[int, bool]) -> bool:
    """Of two clips' steps, and whether they terminate. One that a time limit cut short says nothing of
    what would have followed, so only its length would be judged."""
    shorter, longer = sorted((one, other))
    return shorter[0] == longer[0] or shorter[1]


def disagreement(left_returns: np.ndarray, right_returns: np.ndarray) -> np.ndarray:
    """The variance over members of the chance that left wins, from `[members, pairs]` returns."""
    return (0.5 * np.tanh(0.5 * (left_returns - right_returns))).var(axis=0)


def visibility(left_returns: np.ndarray, right_returns: np.ndarray, is_plain: bool) -> np.ndarray:
    """From 0 to 1: how plain the members expect each difference to be or, if not that, how near to 1,
    where it is only just seen."""
    sizes = np.abs(left_returns - right_returns)
    return (np.minimum(sizes / 2, 1) if is_plain else sizes * np.exp(1 - sizes)).mean(axis=0)


class Doubts:
    """What many members leave open about some clips' `returns`, `[members, clips]`, taken as Gaussian.

    A question is worth the variance that its answer is expected to remove from all the clips. A clip
    unlike any that was labelled has much variance, so the questions follow what the agent finds.
    """

    def __init__(self, returns: np.ndarray) -> None:
        centred = returns - returns.mean(axis=1, keepdims=True)
        self._means = centred.mean(axis=0)
        self._errors = (centred - self._means) / np.sqrt(len(returns))
        self._noise = UNSEEN_DIFFERENCE**2 * np.square(centred).mean() + 1e-12

    def _gains(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' errors in each pair's difference, and the precision that its answer gives."""
        errors = self._errors[:, left] - self._errors[:, right]
        means = self._means[left] - self._means[right]
        total = np.square(errors).sum(axis=0) + self._noise + 0.02 * means**2
        scores = means / np.sqrt(total)
        p_left = SLIPS + (1 - 2 * SLIPS) * special.ndtr(scores)
        slope = (1 - 2 * SLIPS) * np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi)
        return errors, slope**2 / (p_left * (1 - p_left) * total)

    def worths(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        errors, gains = self._gains(left, right)
        return gains * (self._errors @ self._errors.T @ errors * errors).sum(axis=0)

    def expect_answer(self, left: int, right: int) -> None:
        """So that the next question is about something else."""
        errors, (gain,) = self._gains(np.array([left]), np.array([right]))
        variance = np.square(errors).sum() + 1e-12
        shrink = (1 - np.sqrt(1 - gain * variance)) / variance
        self._errors = self._errors - shrink * errors @ (errors.T @ self._errors)


class Chooser:
    """`pool` holds the newest `size` clips, as (id, policy step). If it seeks `events`, it also asks
    about rare changes in the images, and prefers differences that are plain to see."""

    def __init__(
        self, store: LabelStore, size: int, rng: np.random.Generator, events: bool = False
    ) -> None:
        self.pool = collections.deque(store.newest_clips(size), size)
        self._store, self._rng = store, rng
        self._shapes: dict[int, tuple[int, bool]] = {}
        self._uses = collections.Counter(i for x in store.window(size) for i in (x.left, x.right))
        self._rarity = Rarity(store, list(self._uses)) if events else None
        self.score_by(None)

    def score_by(self, clip_returns: ClipReturns | None, members: int = 0) -> None:
        """With none, any pair will do."""
        self._clip_returns, self._has_many = clip_returns, members >= MANY_MEMBERS
        self._returns: dict[int, np.ndarray] = {}
        self._doubts: tuple[tuple[int, int], np.ndarray, Doubts] | None = None

    def choose(self, count: int) -> list[tuple[int, int]]:
        """Up to `count` new pairs. Which clip goes on the left is random."""
        chosen: list[tuple[int, int]] = []
        self._shapes = {i: self._shapes[i] for i, _ in self.pool if i in self._shapes}
        while len(chosen) < count and len(self.pool) > 1:
            pair = self._most_telling(chosen) if self._has_many else None
            pair = pair or self._about_a_rare_clip(chosen) or self._most_disputed(chosen)
            if pair is None:
                break
            chosen.append(pair)
            self._uses.update(pair)
            if self._rarity:
                self._rarity.asked(*pair)
        return chosen

    def _draw(self, shape: tuple[int, ...]) -> np.ndarray:
        ids, steps = np.array(self.pool).T
        chances = np.exp(-RECENCY * (steps.max() - steps) / (np.ptp(steps) + 1))
        is_once = len(shape) == 1
        return self._rng.choice(ids, shape, not is_once, chances / chances.sum())

    def _is_new(self, left: int, right: int, chosen: list[tuple[int, int]]) -> bool:
        is_chosen = (left, right) in chosen or (right, left) in chosen
        return left != right and not is_chosen and not self._store.is_paired(left, right)

    def _can_compare(self, *ids: int) -> bool:
        for clip_id in set(ids) - set(self._shapes):
            clip = self._store.outline(clip_id)
            self._shapes[clip_id] = len(clip), bool(clip.terminated[-1])
        return are_comparable(*(self._shapes[clip_id] for clip_id in ids))

    def _returns_of(self, ids: Sequence[int]) -> np.ndarray:
        assert self._clip_returns
        new = sorted(set(ids) - set(self._returns))
        for some in (new[at : at + 64] for at in range(0, len(new), 64)):
            self._returns.update(zip(some, self._clip_returns([*map(self._store.clip, some)]).T))
        return np.transpose([self._returns[clip_id] for clip_id in ids])

    def _most_disputed(self, chosen: list[tuple[int, int]]) -> tuple[int, int] | None:
        wanted = (EVENT_CANDIDATES if self._rarity else FEW_CANDIDATES) if self._clip_returns else 1
        candidates: list[tuple[int, int]] = []
        others: list[tuple[int, int]] = []
        for left, right in self._draw((200, 2)).tolist():
            if self._is_new(left, right, chosen):
                (candidates if self._can_compare(left, right) else others).append((left, right))
            if len(candidates) == wanted:
                break
        # Where time limits cut every episode at another length, those clips are all that there is.
        has_company = len(set(self._shapes.values())) <= len(self._shapes) / 2
        candidates = candidates or ([] if has_company else others[:wanted])
        if len(candidates) < 2:
            return next(iter(candidates), None)
        returns = [*map(self._returns_of, zip(*candidates))]
        if not self._rarity:
            return candidates[disagreement(*returns).argmax()]
        is_plain = self._rng.random() < PLAIN_SHARE
        worths = disagreement(*returns) + VISIBILITY * visibility(returns[0], returns[1], is_plain)
        uses = np.array([self._uses[left] + self._uses[right] for left, right in candidates])
        return candidates[(worths * REUSE**uses).argmax()]

    def _about_a_rare_clip(self, chosen: list[tuple[int, int]]) -> tuple[int, int] | None:
        """Beside one in which nothing seems to happen, so that the answer is about its event alone."""
        if not (self._rarity and self._clip_returns) or self._rng.random() >= RARE_SHARE:
            return None
        unused = [clip_id for clip_id, _ in self.pool if not self._uses[clip_id]][-RARE_CLIPS:]
        if not unused:
            return None
        rare, others = self._rarity.rarest(unused), self._draw((EVENT_CANDIDATES, 1))[:, 0].tolist()
        others = [x for x in others if self._is_new(rare, x, chosen) and self._can_compare(rare, x)]
        if not others:
            return None
        quiet = others[np.abs(self._returns_of(others)).mean(axis=0).argmin()]
        return (rare, quiet) if self._rng.random() < 0.5 else (quiet, rare)

    def _strangest(self) -> list[int]:
        ids = [clip_id for clip_id, _ in self.pool][-SEARCHED_STEPS // self._store.clip_steps :]
        returns = self._returns_of(ids)
        doubts = (returns - returns.mean(axis=1, keepdims=True)).var(axis=0)
        return [ids[index] for index in np.argsort(-doubts)[:STRANGE_CLIPS]]

    def _most_telling(self, chosen: list[tuple[int, int]]) -> tuple[int, int] | None:
        if self._doubts is None or self._doubts[0] != self.pool[-1]:
            drawn = self._draw((min(DRAWN_CLIPS, len(self.pool)),)).tolist()
            ids = np.array([*dict.fromkeys(self._strangest() + drawn)])
            self._doubts = self.pool[-1], ids, Doubts(self._returns_of(ids.tolist()))
        _, ids, doubts = self._doubts
        # The first clips are the stranger and the newer ones, and most candidates have one of those.
        left, right = (len(ids) * self._rng.random((2, MANY_CANDIDATES)) ** 1.5).astype(int)
        uses = np.array([self._uses[clip_id] for clip_id in ids.tolist()])
        for best in np.argsort(-doubts.worths(left, right) * REUSE ** (uses[left] + uses[right])):
            pair = int(ids[left[best]]), int(ids[right[best]])
            if self._can_compare(*pair) and self._is_new(*pair, chosen):
                doubts.expect_answer(left[best], right[best])
                return pair
        return None
