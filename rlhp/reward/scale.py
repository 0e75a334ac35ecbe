"""Bring rewards to the size that the learners are tuned for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.parts import Part

_TINY = 1e-12


@dataclass(frozen=True)
class Scale:
    """Preferences fix neither a predictor's offset nor its size, so each member has a gain and an
    offset, `[members]`. They belong to the weights that they were measured on."""

    gains: np.ndarray
    offsets: np.ndarray

    @classmethod
    def measured(cls, raw: np.ndarray, std: float, centred: bool) -> Scale:
        """From `[members, steps]`. Members get one root mean square, and their mean gets `std`."""
        zeros = raw.mean(axis=1, dtype=float) * centred
        raw = raw - zeros[:, None]
        gains = 1 / np.sqrt(np.square(raw).mean(axis=1) + _TINY)
        gains *= std / np.sqrt(np.square((gains[:, None] * raw).mean(axis=0)).mean() + _TINY)
        return cls(gains, -gains * zeros)

    @classmethod
    def shared(cls, std: float, size: float, zeros: np.ndarray) -> Scale:
        """One gain for all the members, which brings a raw `size` to `std`."""
        gains = np.full(len(zeros), std / size)
        return cls(gains, -gains * zeros)

    @classmethod
    def stored_in(cls, checkpoint: Bundle, std: float) -> Scale | None:
        arrays = checkpoint.group("scale")
        ratio = std / checkpoint.meta["reward_std"]
        return cls(**{name: array * ratio for name, array in arrays.items()}) if arrays else None

    def of_columns(self, raw: Any) -> Any:
        """Each member's scaled rewards, from an array or a tensor `[..., members]`."""
        return raw * self.gains.astype(np.float32) + self.offsets.astype(np.float32)

    def of_returns(self, raw: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
        """From `[members, clips]` sums over so many steps each."""
        return self.gains[:, None] * raw + np.outer(self.offsets, lengths)

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """As `of_columns`, from `[members, ...]`. The reward is their mean."""
        return self.of_columns(raw.T).T


class TrueRewardScale(Part):
    """An environment's own rewards can be of any size, and their zero has a meaning.

    Their root mean square is brought to `std`, unless that would make one of them more than
    `RAREST` times that: a sparse reward has a tiny mean square, however large it is.
    """

    HORIZON = 20_000  # steps; older true rewards came from another policy
    RAREST, RAREST_REPLAYED = 10.0, 100.0  # a replayed one must stand out against novelty

    def __init__(self, std: float, holds_still: bool = False) -> None:
        self._std, self._holds_still = std, holds_still
        self._rarest = self.RAREST_REPLAYED if holds_still else self.RAREST
        self._steps = self._mean_square = self._largest = 0.0

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        if not (self._holds_still and self._largest):
            share = rewards.size / (self._steps + rewards.size)
            self._mean_square += share * (
                np.square(rewards, dtype=float).mean() - self._mean_square
            )
            self._steps = min(self._steps + rewards.size, self.HORIZON)
            self._largest = max(self._largest, float(np.abs(rewards).max()))
        size = max(np.sqrt(self._mean_square), self._largest / self._rarest) / self._std
        return rewards / np.float32(size or 1)

    def state(self) -> Arrays:
        return {"moments": np.array([self._steps, self._mean_square, self._largest])}

    def load(self, state: Arrays) -> None:
        self._steps, self._mean_square, self._largest = state["moments"].tolist()
