"""The part that chooses which two clips to ask about."""

from __future__ import annotations

import collections
from typing import Callable, Sequence, Tuple

import numpy as np

from rlhp.config import LabelSettings
from rlhp.core.parts import Part
from rlhp.envs import RECORDED
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.clips import Clip, Outline
from rlhp.feedback.store.label_store import LabelStore

ClipReturns = Callable[[Sequence[Clip]], np.ndarray]  # `[members, clips]`
Question = Tuple[int, int]  # the ids of the left clip and the right one


def are_comparable(usual: int, *shapes: tuple[int, bool]) -> bool:
    """Of two clips' steps, and whether they terminate. One that a time limit cut short says nothing of
    what would have followed, so only its length would be judged. One with more than the `usual` steps
    takes longer to watch, and serves only to weigh an ending."""
    (steps, terminates), longer = sorted(shapes)
    return terminates or (steps == longer[0] and (steps <= usual or longer[1]))


def alike_clips(outlines: dict[int, Outline], from_one_seed: bool) -> dict[int, list[int]]:
    """For each clip, all that show the same steps of an episode, or none if it is the only one."""
    keys = {
        clip_id: x[: 4 if from_one_seed else 3] if x.origin is not None else (clip_id,)
        for clip_id, x in outlines.items()
    }
    groups = collections.defaultdict(list)
    for clip_id, key in keys.items():
        groups[key].append(clip_id)
    return {x: groups[key] if len(groups[key]) > 1 else [] for x, key in keys.items()}


class Chooser(Part):
    """It takes any pair; a subclass overrides `best_of`, or `pick` for full control.

    `pool` holds the newest clips, as (id, policy step), and `uses` counts the questions that each has
    been in. The reward has so many `members`, which is 0 until it has been fitted.
    """

    reads = ("max_segs",)
    RECENCY = 3.0  # the newest clip is drawn e to this power times as often as the oldest
    CANDIDATES = 1  # pairs that `best_of` is offered
    DRAWS = 200  # of pairs, among which those are sought
    REPEATS = 0  # episodes that start from each seed; with any, it compares like with like
    FEWEST_MATCHED = 0.2  # a share of the clips; with fewer, the choice would be too narrow
    ONE_SEED_SHARE = 0.75  # of those questions; the others only show the same steps of two episodes

    def __init__(
        self,
        store: LabelStore,
        settings: LabelSettings,
        answers: AnswerModel,
        rng: np.random.Generator,
    ) -> None:
        self.store, self.settings, self.answers, self.rng = store, settings, answers, rng
        size = settings.max_segs
        self.pool = collections.deque(store.newest_clips(size), size)
        self.uses = collections.Counter(i for x in store.window(size) for i in (x.left, x.right))
        self._outlines: dict[int, Outline] = {}
        self._groups: dict[int, tuple[str, bool]] = {}
        self._chosen: list[Question] = []
        self.score_by(None)

    def score_by(self, clip_returns: ClipReturns | None, members: int = 0) -> None:
        """It is called whenever the reward is new."""
        self._clip_returns, self.members = clip_returns, members
        self._returns: dict[int, np.ndarray] = {}

    def choose(self, count: int) -> list[Question]:
        """Up to `count` new pairs."""
        self._chosen = []
        self._outlines = {i: self._outlines[i] for i, _ in self.pool if i in self._outlines}
        if self.store.spec.kind == RECORDED:
            self._groups = {i: self._groups.get(i) or self.store.group_of(i) for i, _ in self.pool}
        while len(self._chosen) < count and len(self.pool) > 1:
            pair = self.pick()
            if pair is None:
                break
            self._chosen.append(pair)
            self.uses.update(pair)
        return self._chosen

    def pick(self) -> Question | None:
        """A pair that `may_ask`, or None if none is left. Which clip goes on the left is random."""
        candidates = self.candidates(self.CANDIDATES if self.members else 1)
        return self.best_of(candidates) if len(candidates) > 1 else next(iter(candidates), None)

    def best_of(self, candidates: list[Question]) -> Question:
        return candidates[0]

    def candidates(self, count: int) -> list[Question]:
        """At most so many random pairs that may be asked."""
        found: list[Question] = []
        others: list[Question] = []
        for left, right in self.matched(self.draw((self.DRAWS, 2)), [i for i, _ in self.pool]):
            group = self._groups.get(left)
            if group != self._groups.get(right):
                right = int(self.rng.choice([i for i, its in self._groups.items() if its == group]))
            if self._is_new(left, right):
                (found if self._is_telling(left, right) else others).append((left, right))
            if len(found) == count:
                break
        # Where time limits cut every episode at another length, those clips are all that there is.
        has_company = len({x[:2] for x in self._outlines.values()}) <= len(self._outlines) / 2
        others = [pair for pair in others if not has_company or self._can_compare(*pair)]
        return found or others[:count]

    def matched(self, pairs: np.ndarray, among: Sequence[int]) -> list[Question]:
        """The `[pairs, 2]` ids, each with its right clip replaced by one that shows the left one's
        situation, if there is such a one `among` those. Then an answer is about what the agent did, and
        not about what it met. An ending may be set against anything."""
        asked = [(left, right) for left, right in pairs.tolist()]
        if not self.REPEATS:
            return asked
        outlines = {clip_id: self.outline_of(clip_id) for clip_id in among}
        endings = [x for x in asked if outlines[x[0]].terminates or outlines[x[1]].terminates]
        lefts = [
            x[0] for x in asked if not (outlines[x[0]].terminates or outlines[x[1]].terminates)
        ]
        for from_one_seed in (True, False)[self.rng.random() > self.ONE_SEED_SHARE :]:
            alike = alike_clips(outlines, from_one_seed)
            draws = zip(lefts, self.rng.random(len(lefts)).tolist())
            found = [(x, alike[x][int(draw * len(alike[x]))]) for x, draw in draws if alike[x]]
            if len(found) > self.FEWEST_MATCHED * len(lefts):
                lone = [x for x in asked if not (from_one_seed or alike[x[0]])]
                both = found + endings + lone
                return [both[at] for at in self.rng.permutation(len(both))]
        return asked

    def draw(self, shape: tuple[int, ...]) -> np.ndarray:
        """Ids from the pool, mostly new ones. With one axis, none is drawn twice."""
        ids, steps = np.array(self.pool).T
        chances = np.exp(-self.RECENCY * (steps.max() - steps) / (np.ptp(steps) + 1))
        return self.rng.choice(ids, shape, len(shape) > 1, chances / chances.sum())

    def may_ask(self, left: int, right: int) -> bool:
        """Only clips of one task are, and a film is never put beside a chart."""
        is_alike = self._groups.get(left) == self._groups.get(right)
        return is_alike and self._can_compare(left, right) and self._is_new(left, right)

    def _is_new(self, left: int, right: int) -> bool:
        is_chosen = (left, right) in self._chosen or (right, left) in self._chosen
        return left != right and not is_chosen and not self.store.is_paired(left, right)

    def _can_compare(self, *ids: int) -> bool:
        return are_comparable(self.store.clip_steps, *(self.outline_of(x)[:2] for x in ids))

    def _is_telling(self, *ids: int) -> bool:
        """The stubs that a time limit leaves say little."""
        is_long = any(
            x.terminates or 2 * x.steps > self.store.clip_steps for x in map(self.outline_of, ids)
        )
        return self._can_compare(*ids) and (is_long or not self.REPEATS)

    def outline_of(self, clip_id: int) -> Outline:
        if clip_id not in self._outlines:
            self._outlines[clip_id] = self.store.outline(clip_id)
        return self._outlines[clip_id]

    def returns_of(self, ids: Sequence[int]) -> np.ndarray:
        """Each member's return for each of these clips, `[members, clips]`."""
        assert self._clip_returns, "the reward has no members yet"
        new = sorted(set(ids) - set(self._returns))
        for some in (new[at : at + 64] for at in range(0, len(new), 64)):
            self._returns.update(zip(some, self._clip_returns([*map(self.store.clip, some)]).T))
        return np.transpose([self._returns[clip_id] for clip_id in ids])

    def leads_of(self, pairs: Sequence[Question]) -> np.ndarray:
        """By how much each member prefers each pair's left clip, `[members, pairs]`."""
        left, right = map(self.returns_of, zip(*pairs))
        return left - right
