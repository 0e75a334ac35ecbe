"""What an environment shows and accepts, in the form that every other part relies on."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Dict

import numpy as np

from rlhp.system.errors import UsageError

# Observations by part: "image" (uint8) and/or "vector" (float32), with equal leading axes.
# Beside a vector there may be a "memory", and what the step to the frame "paid" (float32).
# What a policy acts on may have a "mask" (bool), which
# marks the legal options of each choice.
Frames = Dict[str, np.ndarray]
DTYPES = {"image": np.uint8, "vector": np.float32, "memory": np.float32, "paid": np.float32}


@dataclass(frozen=True)
class ActionSpec:
    """An action picks one option of each of `choices`, then gives `reals` numbers.

    -1 to 1 spans the numbers' bounds, unless some are `unbounded`. A lone choice is a scalar.
    """

    choices: tuple[int, ...] = ()
    reals: int = 0
    unbounded: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        is_lone_choice = len(self.choices) == 1 and not self.reals
        return () if is_lone_choice else (len(self.choices) + self.reals,)

    @property
    def dtype(self) -> Any:
        return np.int64 if self.choices and not self.reals else np.float32

    @property
    def width(self) -> int:
        """How many outputs a policy needs: one for each option and each number."""
        return sum(self.choices) + self.reals

    def join(self, picks: list[np.ndarray], numbers: np.ndarray) -> np.ndarray:
        """`[n, *shape]` actions from an `[n]` array for each choice, and `[n, reals]` numbers."""
        if not self.shape:
            return picks[0]
        return np.column_stack([*picks, numbers]).astype(self.dtype)

    def split(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """`[n, options]` one-hot picks for each choice, and the `[n, reals]` numbers."""
        columns = actions if self.shape else actions[:, None]
        picks = [columns[:, [index]] == np.arange(n) for index, n in enumerate(self.choices)]
        return picks, columns[:, len(picks) :].astype(np.float32)

    def as_columns(self, actions: np.ndarray) -> np.ndarray:
        """`[n, width]`: the picks, then the numbers. Environments clip bounded numbers, so this does too."""
        picks, numbers = self.split(actions)
        return np.concatenate([*picks, numbers if self.unbounded else numbers.clip(-1, 1)], 1)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        picks = [rng.integers(options, size=count) for options in self.choices]
        return self.join(picks, rng.uniform(-1, 1, (count, self.reals)))

    def made_legal(self, actions: np.ndarray, seen: Frames, rng: np.random.Generator) -> np.ndarray:
        """For `[n, stack, ...]` observations. A random legal pick replaces each that their mask rules out."""
        if "mask" not in seen:
            return actions
        columns = np.array(actions).reshape(len(actions), -1)
        masks = np.split(seen["mask"][:, -1], np.cumsum(self.choices)[:-1], 1)
        for picks, mask in zip(columns.T, masks):
            wrong = ~mask[np.arange(len(mask)), picks.astype(int)]
            picks[wrong] = np.where(mask[wrong], rng.random(mask[wrong].shape), -1).argmax(axis=1)
        return columns.reshape(np.shape(actions))

    def __str__(self) -> str:
        kinds = [f"{' x '.join(map(str, self.choices))} discrete"] * bool(self.choices)
        kinds += [f"{self.reals} continuous"] * bool(self.reals)
        return f"{' and '.join(kinds) or 'no'} actions"


@dataclass(frozen=True)
class EnvSpec:
    """What a run stores about its environment.

    An observation is the last `stack` frames, oldest first: one image shows no motion.
    `kind` is the row of `envs.FAMILIES` that can make it. `fps` is agent steps per second at real
    speed. `n_actions` is `action.width`, and `choices` is set only for an action of several parts.
    `shows_score` is for Atari runs that build on the original's, which did not blank the score.
    With `signs_only`, learners and teachers get the sign of the true reward. `kwargs` are the
    environment's arguments, and `spaces` describes its own observations and actions, by part.
    `memory` is the layout of a `Memory`, if its frames have one. A `masked` environment says which actions
    are legal. One that is a vector environment has so many `copies` of its own. Only if it `pays` do its
    frames hold its own reward, which the user has then named as the base reward.
    """

    name: str
    kind: str
    n_actions: int
    image_shape: tuple[int, ...] = ()
    vector_size: int = 0
    continuous: bool = False
    fps: float = 15.0
    shows_score: bool = False
    stack: int = 0
    choices: tuple[int, ...] = ()
    unbounded: bool = False
    signs_only: bool = False
    kwargs: dict[str, Any] = field(default_factory=dict, compare=False)
    spaces: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    memory: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    masked: bool = field(default=False, compare=False)
    copies: int = field(default=0, compare=False)
    pays: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("image_shape", "choices"):  # JSON has made lists of them
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "stack", self.stack or (4 if self.image_shape else 1))

    @property
    def _observation(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("image_shape", "vector_size", "stack")}

    @property
    def action(self) -> ActionSpec:
        if self.choices or self.continuous or not self.n_actions:
            return ActionSpec(self.choices, self.n_actions - sum(self.choices), self.unbounded)
        return ActionSpec((self.n_actions,))

    @property
    def mask_size(self) -> int:
        return sum(self.action.choices) * self.masked

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one frame, by part. A mask is no part of what is observed."""
        parts = {"image": self.image_shape, "vector": (self.vector_size,)}
        parts.update(memory=(self.memory.get("size", 0),), paid=(int(self.pays),))
        return {part: shape for part, shape in parts.items() if shape and all(shape)}

    @property
    def bare(self) -> EnvSpec:
        """With only the parts that the environment itself shows."""
        return dataclasses.replace(self, memory={}, pays=False)

    def empty_frames(self, *leading: int) -> Frames:
        return {part: np.zeros(leading + x, DTYPES[part]) for part, x in self.shapes.items()}

    def with_frames(self, side: int, stack: int) -> EnvSpec:
        """The same environment, with its images shrunk to `side` and stacked `stack` deep."""
        if not self.image_shape:
            return self
        return dataclasses.replace(self, image_shape=(side, side, self.image_shape[2]), stack=stack)

    @property
    def is_game(self) -> bool:
        """Whether it is one of Atari's."""
        return self.kind == "atari"

    def coloured(self, has_colours: bool) -> EnvSpec:
        """Only an Atari game can be seen either way."""
        if not self.is_game:
            return self
        return dataclasses.replace(
            self, image_shape=(*self.image_shape[:2], 3 if has_colours else 1)
        )

    def seen_as(self, stored: EnvSpec) -> EnvSpec:
        """The same environment, read in the way that stored data was."""
        spec = self.with_frames(stored.image_shape[0], stored.stack) if stored.image_shape else self
        spec = spec.coloured(stored.image_shape[2:] == (3,))
        if self.vector_size < stored.vector_size and _layout(self) == _layout(stored) != []:
            # Format 2 read a stack of colour images as a vector.
            spaces = {**self.spaces, "observation": stored.spaces["observation"]}
            spec = dataclasses.replace(spec, **stored._observation, spaces=spaces)
        if "observation" in spec.spaces:
            parts = [_with_levels_of(stored, part) for part in spec.spaces["observation"]]
            spec = dataclasses.replace(spec, spaces={**spec.spaces, "observation": parts})
        all_discrete = self.choices and not self.action.reals
        if all_discrete and stored.action == ActionSpec((int(np.prod(self.choices, dtype=float)),)):
            spec = dataclasses.replace(spec, choices=(), n_actions=stored.n_actions)
        shows_score = self.shows_score or stored.shows_score
        return dataclasses.replace(
            spec, shows_score=shows_score, memory=stored.memory, pays=stored.pays
        )

    def describe(self) -> str:
        shapes = self.bare.shapes
        seen = " and ".join(f"{part} {list(shape)}" for part, shape in shapes.items())
        seen += f" in stacks of {self.stack}" * (self.stack > 1)
        return f"{self.name} (observation: {seen}; {self.action})"

    def require_fit(self, stored: EnvSpec, what: str) -> None:
        """Refuse data that would otherwise fail much later, inside a kernel."""
        ours, theirs = ((s._observation, s.action.choices, s.action.reals) for s in (self, stored))
        if ours != theirs:
            raise UsageError(
                f"{what} came from {stored.describe()}, which does not fit {self.describe()}. "
                f"Use the environment that it came from, or load something made for this one."
            )


def _layout(spec: EnvSpec) -> list[Any]:
    names = ("path", "shape", "sizes")
    return [[part.get(name) for name in names] for part in spec.spaces.get("observation", ())]


def _with_levels_of(stored: EnvSpec, part: dict[str, Any]) -> dict[str, Any]:
    """An image that has not changed keeps its black and white. Format 1 described no parts."""
    names, levels = ("path", "shape", "dtype", "low", "high"), ("levels", "levels_from")
    for old in stored.spaces.get("observation", [{name: part.get(name) for name in names}]):
        if all(old.get(name) == part.get(name) for name in names):
            kept = {name: old[name] for name in levels if name in old}
            return {**{name: x for name, x in part.items() if name not in levels}, **kept}
    return part


def select(frames: Frames, index: Any) -> Frames:
    """Index every part alike."""
    return {part: array[index] for part, array in frames.items()}


def unmasked(frames: Frames) -> Frames:
    return {part: array for part, array in frames.items() if part != "mask"}


def join(frames: list[Frames], axis: int = 0) -> Frames:
    return {part: np.concatenate([some[part] for some in frames], axis) for part in frames[0]}
