"""One of Gymnasium's vector environments, which steps several copies at once and resets them itself."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any, Iterator, Mapping

import numpy as np

from rlhp.core.specs import EnvSpec, Frames, join, select
from rlhp.core.trajectory import Info
from rlhp.envs.base import Launch, Pictures, Share, Stepped
from rlhp.envs.gyms import masks
from rlhp.envs.gyms.simulator import Simulator
from rlhp.envs.spaces import require_numbers
from rlhp.system.errors import RunError, UsageError

NEXT_STEP, SAME_STEP, DISABLED = "NextStep", "SameStep", "Disabled"


def is_vector(env: Any) -> bool:
    return any(base.__name__ == "VectorEnv" for base in type(env).__mro__)


def autoreset_mode(env: Any) -> str:
    if getattr(env.unwrapped, "batch_size", env.num_envs) != env.num_envs:
        raise UsageError(
            "A step must be one of every copy. Make the environment without batch_size."
        )
    # In some releases all instances share one `metadata`, which has the mode of the last one made.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return str(getattr(mode, "value", mode or NEXT_STEP))


def _of_copy(batch: Any, index: int) -> Any:
    """In an `info`, `_key` says which copies have `key`."""
    if isinstance(batch, Mapping):
        marks = {f"_{key}" for key in batch}
        return {key: _of_copy(inner, index) for key, inner in batch.items() if key not in marks}
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(_of_copy(inner, index) for inner in batch)
    return None if batch is None else batch[index]


class GymVector(Simulator, Share):
    """Its first copies are used, as many as `use` says. Any others are stepped along, unseen."""

    SPACES = "single_observation_space", "single_action_space"

    def _prepare(self) -> None:
        env = self._vector = self._env.env
        if not any(base.__module__.startswith("gymnasium") for base in type(env).__mro__):
            raise UsageError(
                "Old gym's vector environments hide an episode's last observation. Name a function "
                "that makes one copy instead."
            )
        self._mode = autoreset_mode(env)
        if self._mode not in (NEXT_STEP, SAME_STEP, DISABLED):
            raise UsageError(
                f"The autoreset_mode is {self._mode!r}. Give one of gymnasium.vector.AutoresetMode."
            )
        self._copies = self._used = int(env.num_envs)
        self.spec = dataclasses.replace(self.spec, copies=self._copies)
        self._rng, self._steps_to_cut = np.random.default_rng(0), np.zeros(self._copies, int)
        self._ask_for_masks = masks.method_of(env)
        call = getattr(env.unwrapped, "call", None)
        if call and not self._ask_for_masks and all(call("has_wrapper_attr", masks.METHOD)):
            self._ask_for_masks = lambda: list(call(masks.METHOD))

    def found(self) -> EnvSpec:
        return self.spec

    def use(self, seeds: list[int], launch: Launch) -> None:
        """Only where the resets are left to us can one copy's episode be cut short."""
        self._used = len(seeds)
        if launch.stagger and self._mode == DISABLED:
            rng = np.random.default_rng(seeds[0])
            self._steps_to_cut[:] = 1 + rng.integers(self.usual_steps, size=self._copies)

    def _random_play(self, seed: int, steps: int, rng: np.random.Generator) -> Iterator[Any]:
        seen, info = self._vector.reset(seed=seed)
        yield copy.deepcopy(_of_copy(seen, 0))  # it may reuse its buffer
        for _ in range(steps):
            self._legal = self._masks(info)
            seen, _, *ends, info = self._played(self.spec.action.sample(rng, 0))
            yield copy.deepcopy(_of_copy(seen, 0))
            if np.any(ends):
                return

    def _place(self) -> str:
        return f"step {self._steps_in_all} of the vector environment"

    def _masks(self, info: Any, may_ask: bool = True) -> Frames:
        """Of every copy."""
        if not isinstance(info, Mapping):
            raise RunError("Its info must be one dictionary of arrays, not one for each copy.")
        given = masks.given_by(info, self._ask_for_masks if may_ask else None)
        if not self._takes_masks(given is not None):
            return {}
        has_one = np.asarray(info.get(f"_{masks.KEY}", [given is not None] * self._copies))
        rows = np.ones((self._copies, sum(self._actions.sizes)), np.float32)
        if hasattr(given, "dtype") and given.dtype.kind != "O":
            rows[has_one] = masks.checked(
                np.reshape(given, (len(rows), -1))[has_one], self._actions
            )
        else:
            for index in np.flatnonzero(has_one).tolist():
                rows[index] = masks.flattened(_of_copy(given, index), self._actions)
        return {"mask": self._actions.options(rows) > 0}

    def _frames(self, rows: np.ndarray) -> Frames:
        """Of the newest observations."""
        return {**self._observations.encode_copies(self._seen, rows), **select(self._legal, rows)}

    def _played(self, actions: np.ndarray) -> Any:
        """The copies beyond those of `actions` act at random."""
        every = self.spec.action.sample(self._rng, self._copies)
        every = self.spec.action.made_legal(every, select(self._legal, np.s_[:, None]), self._rng)
        every[: len(actions)] = actions
        return self._vector.step(self._actions.decode(every))

    def reset(self, seeds: list[int] | None = None) -> Frames:
        if seeds:
            self.reseed(seeds[0])
        with self._generators, self._naming_the_step():
            self._seen, info = self._vector.reset(seed=self._next_seed())
            self._legal, self._is_idle = self._masks(info), np.zeros(self._copies, bool)
            self._last = self._frames(np.arange(self._used))
        self._pictures: Pictures = {}
        return self._last

    def step(self, actions: np.ndarray, film: list[bool]) -> Stepped:
        self._steps_in_all += 1
        with self._generators, self._naming_the_step():
            return self._step(actions, np.flatnonzero(film).tolist())

    def _step(self, actions: np.ndarray, filmed: list[int]) -> Stepped:
        used, is_idle = np.arange(self._used), self._is_idle
        self._seen, *results, info = self._played(actions)
        rewards, terminated, truncated = (
            np.array(x, kind).reshape(self._copies) for x, kind in zip(results, (float, bool, bool))
        )
        require_numbers(rewards[None], "reward")
        self._steps_to_cut -= 1
        truncated |= is_idle | ((self._steps_to_cut == 0) & ~terminated)
        ends = terminated | truncated
        self._steps_to_cut[ends] = 0
        self._legal, numbers = self._masks(info), self._numbers.columns(info, self._copies)
        pictures, ended = self._filmed(filmed, ends), used[ends[used]]
        frames = self._frames(used)
        final = select(frames, ended)
        if self._mode == NEXT_STEP:
            for part, array in final.items():  # an idle step ends where it began
                array[is_idle[ended]] = self._last[part][is_idle[used]]
            numbers = {key: np.where(is_idle, np.nan, x) for key, x in numbers.items()}
            rewards[is_idle], self._is_idle = 0, ends & ~is_idle
        elif self._mode == SAME_STEP and len(ended):
            final, numbers = (
                self._final_frames(info, ended),
                self._final_numbers(info, numbers, ends),
            )
        elif self._mode == DISABLED and ends.any():
            frames = self._restarted(ends, frames)
        self._last = frames
        return Stepped(
            join([frames, final]),
            [x[used].tolist() for x in (rewards, terminated, truncated)],
            {key: x[used].tolist() for key, x in numbers.items()},
            pictures,
            is_idle[used] if self._mode == NEXT_STEP else None,
        )

    def _final_frames(self, info: Any, ended: np.ndarray) -> Frames:
        last = info.get("final_obs", info.get("final_observation"))
        if last is None:
            raise RunError(
                "It resets a copy in the step that ends its episode, but does not give that "
                'episode\'s last observation. Put that in info["final_obs"].'
            )
        each = [select(self._observations.encode(_of_copy(last, index)), None) for index in ended]
        return {**join(each), **select(self._masks(info.get("final_info", {}), False), ended)}

    def _final_numbers(self, info: Any, numbers: Info, ends: np.ndarray) -> Info:
        """For a copy that has been reset, `info` itself is of the reset."""
        if "final_info" not in info:
            return numbers
        last = self._numbers.columns(info["final_info"], self._copies)
        return {
            key: np.where(ends, last.get(key, np.nan), numbers.get(key, np.nan))
            for key in {**numbers, **last}
        }

    def _restarted(self, ends: np.ndarray, before: Frames) -> Frames:
        self._seen, info = self._vector.reset(options={"reset_mask": ends.copy()})
        for part, legal in self._masks(info).items():
            self._legal[part][ends] = legal[ends]
        frames, goes_on = self._frames(np.arange(self._used)), ~ends[: self._used]
        for part, array in frames.items():  # it may have drawn their noise anew
            array[goes_on] = before[part][goes_on]
        return frames

    def _filmed(self, copies: list[int], ends: np.ndarray) -> Pictures:
        """A copy that has been reset already shows its last picture again."""
        rendered: Any = self._rendered() if copies else None
        has_all = hasattr(rendered, "__len__") and len(rendered) == self._copies
        if copies and not has_all:
            raise self._no_picture("render() did not give one for each copy")
        for index in copies:
            if not (self._mode == SAME_STEP and ends[index] and index in self._pictures):
                self._pictures[index] = self._as_picture(rendered[index])
        pictures = {index: self._pictures[index] for index in copies}
        self._pictures = {index: x for index, x in self._pictures.items() if not ends[index]}
        return pictures

    def own_observations(self) -> list[Any]:
        return [_of_copy(self._seen, index) for index in range(self._used)]
