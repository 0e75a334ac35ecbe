"""Compare clips of unlike lengths fairly, and pick the best and the worst to show."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from rlhp.feedback.clips import Clip

SHOWN = 4  # of the best, and of the worst
# In usual lengths: the least of a clip that terminates, the least of any other, and the most.
SHORTEST_ENDED, SHORTEST, LONGEST = 0.5, 0.9, 2.0
STRETCHES, FEWEST = 12, 8  # of a run's course; and clips, for one to be drawn


class Scored(NamedTuple):
    """A clip's `total` predicted reward, and its mean `true` one or NaN. `step` is the policy's then."""

    clip: int
    steps: int
    has_ended: bool
    step: int
    total: float
    true: float

    def per_step(self, usual: int) -> float:
        """Nothing follows a termination, so a clip that ends early is spread over the `usual` length."""
        return self.total / (max(self.steps, usual) if self.has_ended else self.steps)


def usual_length(scored: Sequence[Scored], clip_steps: int) -> int:
    """The run's own, unless hardly any episode lasts so long or only whole ones are stored."""
    lengths = np.array([x.steps for x in scored])
    is_usual = (lengths >= SHORTEST * clip_steps) & (lengths <= LONGEST * clip_steps)
    return (
        clip_steps
        if is_usual.sum() >= min(2 * SHOWN, len(lengths))
        else int(np.sort(lengths)[len(lengths) // 2])
    )


def comparable(scored: Sequence[Scored], usual: int) -> list[Scored]:
    """Without stubs and long episodes."""
    return [
        x
        for x in scored
        if (SHORTEST_ENDED if x.has_ended else SHORTEST) * usual <= x.steps <= LONGEST * usual
    ]


def cut_alike(clips: Sequence[Clip], usual: int) -> list[Clip]:
    """Clips whose returns can be compared: each has the usual length, or terminates before that."""
    rng, alike = np.random.default_rng(0), []
    for clip in clips:
        spare = len(clip) - usual
        if clip.terminated[-1]:
            alike.append(clip.part(spare, usual) if spare > 0 else clip)
        elif spare >= 0:
            alike.append(clip.part(int(rng.integers(spare + 1)), usual))
    return alike


def course(scored: Sequence[Scored], usual: int) -> list[tuple[float, float]]:
    """The mean reward for a step in the clips from each stretch of the training, by its middle step."""
    steps = np.array([x.step for x in scored])
    rewards = np.array([x.per_step(usual) for x in scored])
    stretches = np.ceil(STRETCHES * steps / max(1, steps.max()))
    each = (stretches == number for number in np.unique(stretches))
    points = [(float(steps[x].mean()), float(rewards[x].mean())) for x in each if x.sum() >= FEWEST]
    return points if len(points) > 1 else []


def best_and_worst(
    scored: Sequence[Scored], usual: int, read: Callable[[int], Clip]
) -> tuple[list[Scored], list[Scored]]:
    """Each from the most extreme on. No two repeat one another."""
    ranked = sorted(scored, key=lambda x: -x.per_step(usual))
    half = (len(ranked) + 1) // 2
    shown: list[Clip] = []
    ends: tuple[list[Scored], list[Scored]] = ([], [])
    for chosen, rows in zip(ends, (ranked[:half], ranked[half:][::-1])):
        for row in rows:
            clip = read(row.clip)
            if not any(_repeats(clip, other) for other in shown):
                shown.append(clip)
                chosen.append(row)
            if len(chosen) == SHOWN:
                break
    return ends


def _repeats(clip: Clip, other: Clip) -> bool:
    """Whether they share steps of one recorded episode, or show the very same."""
    if clip.episode is not None and clip.episode == other.episode:
        return clip.start < other.start + len(other) and other.start < clip.start + len(clip)
    seen = (part for part in clip.frames if part != "memory")
    return all(np.array_equal(clip.frames[part], other.frames[part]) for part in seen)
