"""Keep the contrast of image observations as they become bytes, or refuse them.

An image's part has `levels`: for each channel, the values that stand for black and for white. A run
chooses them when it starts, and keeps them. Parts that were stored without them go by their bounds.
`levels_from` says what they were measured on, unless they are only what the space declares.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from rlhp.media import levels
from rlhp.media.levels import Range
from rlhp.system.errors import RunError

# The first frames of a simulator may well be dull, so a plausible range is left for less.
LEAST_COLOUR_SPAN = 1 / 32
PLAY, RECORDINGS = "play", "recordings"
PATIENCE = 25  # looks in a row that find the picture erased
LOOK_EVERY = 20  # frames, once one has been sound


def groups(ranges: Sequence[Range]) -> list[list[int]]:
    """The channels that share a range: a view's, unless they were given different ones."""
    found = []
    for view in levels.views(len(ranges)):
        is_shared = len({tuple(ranges[channel]) for channel in view}) == 1
        found += [view] if is_shared else [[channel] for channel in view]
    return found


def _is_sound(planes: np.ndarray, ranges: Range) -> bool:
    """Of one group's `[frames, channels, height, width]`. Bytes lose nothing, unless they are so
    dark that shrinking rounds them away, as a mask of 0 and 1 is."""
    used = levels.used_by(planes)
    if planes.dtype == np.uint8 and tuple(ranges) == levels.BYTES:
        return used[1] >= levels.FEW_LEVELS or not np.ptp(planes, axis=(2, 3)).any()
    return levels.holds(ranges, used) and not levels.is_dim(ranges, used, _least_span(planes))


def _least_span(planes: np.ndarray) -> float:
    return LEAST_COLOUR_SPAN if planes.shape[1] == 3 else levels.LEAST_SPAN


def for_simulator(planes: np.ndarray, declared: Sequence[Range]) -> list[Range]:
    """The levels for `[frames, channels, height, width]` of early play, with room for what follows."""
    chosen = list(declared)
    for group in groups(declared):
        values, bounds = planes[:, group], declared[group[0]]
        if not _is_sound(values, bounds):
            used = levels.used_by(values)
            is_mask = values.dtype == np.uint8 and used[1] < levels.FEW_LEVELS
            usual = None if is_mask else levels.fitting(used, least_span=_least_span(values))
            for channel in group:
                chosen[channel] = usual or _with_room(used, bounds)
    return chosen


def _with_room(used: Range, bounds: Range) -> Range:
    room = (used[1] - used[0] or abs(used[1])) / 2
    black, white = used[0] - room, used[1] + room
    if levels.holds(bounds, used):
        return max(black, bounds[0]), min(white, bounds[1])
    return black, white


class Watch:
    """Refuses frames that keep coming out blank. A picture may be dim for a while, such as a view of
    a wall, so after a sound one only values beyond the range count."""

    def __init__(self, name: str, ranges: Sequence[Range], was_sound: bool) -> None:
        self._name, self._ranges, self._groups = name, ranges, groups(ranges)
        self._erased, self._was_sound = [0] * len(self._groups), [was_sound] * len(self._groups)
        self._frames = 0

    def see(self, planes: np.ndarray) -> None:
        """One frame's `[stack, channels, height, width]`."""
        self._frames += 1
        for index, group in enumerate(self._groups):
            is_early = not self._was_sound[index] and self._frames <= PATIENCE
            if is_early or self._frames % LOOK_EVERY == 0:
                self._look(index, planes[-1:, group])

    def _look(self, index: int, values: np.ndarray) -> None:
        ranges, used = self._ranges[self._groups[index][0]], levels.used_by(values)
        if used[0] == used[1]:
            return
        kept = len(np.unique(levels.as_bytes(values, *ranges)))
        is_sound = _is_sound(values, ranges) or kept >= levels.FEW_LEVELS
        self._was_sound[index] |= is_sound
        is_passing = self._was_sound[index] and levels.holds(ranges, used)
        self._erased[index] = 0 if is_sound or is_passing else self._erased[index] + 1
        if self._erased[index] >= PATIENCE:
            channels = ", ".join(map(str, self._groups[index]))
            raise RunError(
                f"The {self._name} would lose its picture: its values run from {used[0]:g} to "
                f"{used[1]:g} in channel {channels}, which is read from {ranges[0]:g} (black) to "
                f"{ranges[1]:g} (white). Give its space the bounds that each channel really uses, "
                "or give the image as bytes from 0 to 255, and start a new run."
            )
