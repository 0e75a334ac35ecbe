"""The end of a lesson: choose the policy to keep, by the person's own answers.

A learner can lose what it had, or drift into a flaw of the reward. So its policy is set aside now and
then, and these candidates play the same episodes. The reward ranks them, and where it is in doubt,
the person is asked about whole episodes.
"""

from __future__ import annotations

import contextlib
import logging
import math
from pathlib import Path
from typing import Any, Callable, Iterator, List

import numpy as np

from rlhp import envs
from rlhp.core.bundle import Bundle
from rlhp.core.parts import Part
from rlhp.envs.player import Player
from rlhp.feedback.clips import Clip
from rlhp.feedback.cutter import ClipCutter
from rlhp.feedback.store import clip_rows
from rlhp.run import checkpoints, saved
from rlhp.run.metadata import DUEL_LABELS, Metadata
from rlhp.teaching import Teaching
from rlhp.teaching.verdict import Course
from rlhp.training.rollouts.dispatch import Actors

log = logging.getLogger(__name__)
Packed = List[List[Any]]  # episodes as a store keeps them, since images take much room


class Finals(Part):
    CANDIDATES, SHORTEST_GAP = 10, 3000  # in a lesson; and the steps between two
    EPISODES, LONGEST_EPISODE = 8, 1000  # that each plays
    # Images take long to draw and much room to keep.
    IMAGE_CANDIDATES, IMAGE_EPISODES = 4, 4
    DUEL_EPISODES = DUEL_LABELS  # that are asked about, of two candidates
    WORTH_ASKING = 0.01  # the gain that a duel may bring, in the range of the candidates' returns
    SUSPECT_LEAD = 0.1  # likewise, of an older candidate over the last
    PLAIN_LEAD = 2  # answers
    NEWER_BY = 1.0  # standard errors by which an older candidate must lead the last
    EARLY = 0.7  # of the lesson, after which the verdict expects little more gain
    SHOWN_CLIPS = 40  # of the winner

    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        actors: Actors,
        teaching: Teaching,
        check: Callable[[], None],
    ) -> None:
        self._folder, self._config, self._spec = folder, metadata.config, metadata.spec
        self._actors, self._teaching, self._check = actors, teaching, check
        self._start, steps = metadata.lesson.step, self._config.total_steps - metadata.lesson.step
        candidates, self._count = self.CANDIDATES, self.EPISODES
        if self._spec.image_shape:
            candidates, self._count = self.IMAGE_CANDIDATES, self.IMAGE_EPISODES
        self._gap = max(self.SHORTEST_GAP, steps // candidates)
        self._is_held = metadata.has_finals and steps >= 2 * self._gap
        self.is_under_way = False
        self._kept_at = actors.step - self._gap * (actors.step == self._start)

    def note(self) -> None:
        """Call it before each round. A later lesson's first candidate is the policy that it began with."""
        actors = self._actors
        is_due = actors.state_step >= self._kept_at + self._gap
        if self._is_held and actors.state and actors.state_step and is_due:
            self._kept_at = actors.state_step
            checkpoints.save(
                self._folder, checkpoints.CANDIDATE, actors.state_step, actors.checkpoint()
            )

    def hold(self, labels: int) -> Course | None:
        """Ask until there are at most so many `labels`, and leave the winner with the actors."""
        actors, found = self._actors, checkpoints.load_all(self._folder, checkpoints.CANDIDATE)
        if not (self._is_held and found):
            return None
        earlier = [x for x in found if self._start <= x.meta["step"] < actors.step - self._gap / 2]
        candidates, self.is_under_way = [*earlier, actors.checkpoint()], True
        actors.save()
        with contextlib.closing(saved.new_policy(self._config, self._spec, "cpu")) as self._policy:
            how = 0, self._count, self.LONGEST_EPISODE
            untrained, *episodes = (
                [clip_rows.pack(clip, self._spec) for clip in self._episodes(x, *how)]
                for x in [None, *candidates]
            )
            best, returns = self._winner(candidates, episodes, labels)
            self._teaching.add_clips(self._usual_clips(candidates[best]))
        if best < len(earlier):
            step = candidates[best].meta["step"]
            log.info("Keeping the policy of step %d, which the answers favour.", step)
            actors.take_up(candidates[best])
            actors.save()
        checkpoints.remove_all(self._folder, checkpoints.CANDIDATE)
        self.is_under_way = False
        first, means = self._returns(untrained).mean(axis=1), [*returns.mean(axis=2)]
        early = max(means[: math.ceil(self.EARLY * len(earlier))] or means, key=np.mean)
        return Course(first, early, means[best])

    def _returns(self, episodes: Packed) -> np.ndarray:
        """`[members, episodes]`."""
        clips = (clip_rows.unpack(0, x, self._spec) for x in episodes)
        return np.hstack([self._teaching.returns_of([clip]) for clip in clips])

    def _winner(
        self, candidates: list[Bundle], episodes: list[Packed], labels: int
    ) -> tuple[int, np.ndarray]:
        """The reward's favourite, unless a rival plainly wins a duel with it; and the returns by the
        newest reward, `[candidates, members, episodes]`."""
        teaching = self._teaching
        returns = np.array([*map(self._returns, episodes)])
        best = self._favourite(returns)
        tried = [best]
        while teaching.store.n_labels + self.DUEL_EPISODES <= labels:
            rival = self._rival(returns.mean(axis=2), best, tried)
            if rival is None:
                break
            tried.append(rival)
            if self._duel(candidates[rival], candidates[best], len(tried)) >= self.PLAIN_LEAD:
                best = rival
            returns = np.array([*map(self._returns, episodes)])
        return best, returns

    def _rival(self, means: np.ndarray, best: int, tried: list[int]) -> int | None:
        """From `[candidates, members]`. The last policy comes first if the reward finds it much worse:
        it was trained on that reward, so the reward may be misjudging whole episodes."""
        last, spread = len(means) - 1, np.ptp(means.mean(axis=1))
        if last not in tried and (means[best] - means[last]).mean() > self.SUSPECT_LEAD * spread:
            return last
        gains = np.maximum(means - means[best], 0).mean(axis=1)
        gains[tried] = 0
        return int(gains.argmax()) if gains.max() > self.WORTH_ASKING * spread else None

    def _favourite(self, returns: np.ndarray) -> int:
        """From `[candidates, members, episodes]`."""
        leads = (returns - returns[-1]).mean(axis=1)
        errors = leads.std(axis=1) / np.sqrt(leads.shape[1])
        return int(np.argmax(leads.mean(axis=1) - self.NEWER_BY * errors))

    def _duel(self, one: Bundle, other: Bundle, number: int) -> int:
        """By how many answers the first wins."""
        how = number, self.DUEL_EPISODES, self.LONGEST_EPISODE, self._config.films_clips
        pairs = zip(self._episodes(one, *how), self._episodes(other, *how))
        lead = sum(self._teaching.compare(list(pairs), self._actors.step))
        self._teaching.fit(self._actors.step)
        return lead

    def _episodes(
        self,
        candidate: Bundle | None,
        number: int,
        count: int,
        longest: int,
        is_filmed: bool = False,
    ) -> list[Clip]:
        """They start alike for every candidate, and differ from `number` to number."""
        with self._playing(candidate, number, count, longest, is_filmed) as play:
            first: dict[int, Clip] = {}
            while len(first) < count:
                first = {**dict(reversed(play())), **first}
        return [first[env] for env in range(count)]

    def _usual_clips(self, candidate: Bundle) -> list[Clip]:
        how = self.EPISODES, self._config.clip_steps, self._config.films_clips
        clips: list[Clip] = []
        with self._playing(candidate, 0, *how) as play:
            while len(clips) < self.SHOWN_CLIPS:
                clips += [clip for _, clip in play()]
        return clips

    @contextlib.contextmanager
    def _playing(
        self, candidate: Bundle | None, number: int, count: int, clip_steps: int, is_filmed: bool
    ) -> Iterator[Callable[[], list[tuple[int, Clip]]]]:
        """It gives a function that plays on, and returns the new clips with their environments.
        Before any `candidate`, the policy is untrained."""
        config = self._config
        rng = np.random.default_rng([config.seed, 8, number, self._start])
        cutter = ClipCutter(count, clip_steps, rng)
        if candidate:
            self._policy.load(candidate.group("policy"))

        def film(some: slice, begin: np.ndarray) -> np.ndarray:
            return cutter.follow(1.0, some, begin) & is_filmed

        def play() -> list[tuple[int, Clip]]:
            played = player.play(self._policy.act, config.clip_steps, film)
            return cutter.cut_by_env(*played, self._actors.step)

        how = int(rng.integers(2**30)), is_filmed, config.env_timeout
        with contextlib.closing(envs.make(self._spec, count, *how, check=self._check)) as env:
            player = Player([env], self._check)
            yield play
