"""`gym.spaces`: gymnasium's spaces with the old seeding, types and leniency."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

import numpy as np
from gymnasium import spaces as new

from tf1compat.legacy.gym import seeding


class Space(new.Space):
    # The earliest spaces had no constructor to call.
    _shape: Any = None
    _np_random: Any = None
    dtype: Any = None
    shared_generator: Any = None  # set by `prng`

    @property
    def shape(self) -> Any:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = shape

    @property
    def np_random(self) -> Any:
        if self._np_random is None and self.shared_generator is None:
            Space.seed(self)
        return self.shared_generator if self._np_random is None else self._np_random

    @np_random.setter
    def np_random(self, generator: Any) -> None:
        self._np_random = generator

    def seed(self, seed: Any = None) -> Any:
        self._np_random, seed = seeding.np_random(seed)
        return [seed]


class Box(Space, new.Box):
    def __init__(self, low: Any, high: Any, shape: Any = None, dtype: Any = np.float32) -> None:
        if shape is None:
            shape = np.broadcast(low, high).shape
        # Old gym cast the bounds whatever they were; gymnasium warns or refuses.
        with np.errstate(invalid="ignore", over="ignore"):
            self.low, self.high = (np.full(shape, bound).astype(dtype) for bound in (low, high))
        self.bounded_below = np.full(shape, low) > -np.inf
        self.bounded_above = np.full(shape, high) < np.inf
        new.Space.__init__(self, self.low.shape, dtype)

    def contains(self, x: Any) -> bool:
        x = np.asarray(x)
        return bool(x.shape == self.shape and np.all(x >= self.low) and np.all(x <= self.high))

    def __repr__(self) -> str:
        return f"Box{self.shape}"


class Discrete(Space, new.Discrete):
    def __init__(self, n: int) -> None:
        super().__init__(max(int(n), 1))  # Old gym allowed an empty space.
        self.n: Any = int(n)

    def sample(self, *masks: Any, **named_masks: Any) -> Any:
        return int(self.np_random.randint(self.n))


class MultiDiscrete(Space, new.MultiDiscrete):
    """Takes the number of each part's values or, as gym 0.9 did, each part's least and greatest."""

    def __init__(self, nvec: Any, *args: Any, **kwargs: Any) -> None:
        given = np.asarray(nvec)
        if given.shape[1:] == (2,) and given.min() <= 0:  # No part can have no values.
            self.low, self.high = given.T
            self.num_discrete_space = len(given)
            nvec, kwargs = self.high - self.low + 1, {"start": self.low}
        super().__init__(nvec, *args, **kwargs)


# Old gym flattened it to its values; gymnasium makes each of them one-hot.
new.flatdim.register(MultiDiscrete, lambda space: int(space.nvec.size))
new.flatten.register(MultiDiscrete, lambda space, x: np.ravel(x))
new.unflatten.register(MultiDiscrete, lambda space, x: np.reshape(x, space.shape))


class MultiBinary(Space, new.MultiBinary):
    pass


class Tuple(Space, new.Tuple):
    def seed(self, seed: Any = None) -> Any:
        for space in self.spaces:
            space.seed(seed)


class Dict(Space, new.Dict):
    def __init__(self, spaces: Any = None, **named: Any) -> None:
        spaces = named if spaces is None else spaces
        if isinstance(spaces, dict) and not isinstance(spaces, OrderedDict):
            spaces = sorted(spaces.items())
        ordered = OrderedDict(spaces)
        super().__init__(ordered)
        self.spaces = ordered

    def seed(self, seed: Any = None) -> Any:
        for space in self.spaces.values():
            space.seed(seed)

    def sample(self, *masks: Any, **named_masks: Any) -> Any:
        return OrderedDict((key, space.sample()) for key, space in self.spaces.items())


def from_gymnasium(space: Any) -> Any:
    """The old counterpart of the kinds of space that gymnasium's own environments have."""
    if isinstance(space, new.Box):
        return Box(space.low, space.high, dtype=space.dtype)
    if isinstance(space, new.Discrete):
        return Discrete(int(space.n))
    if isinstance(space, new.Tuple):
        return Tuple([from_gymnasium(part) for part in space.spaces])
    return space
