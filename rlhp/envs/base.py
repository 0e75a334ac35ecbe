"""The interface that every environment is brought to."""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import Any, Callable, Dict, Mapping, NamedTuple, Sequence

import numpy as np

from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Info, Trajectory
from rlhp.envs.seeds import SharedSeeds

Pictures = Dict[int, np.ndarray]  # RGB images, by environment


@dataclass(frozen=True)
class Launch:
    """How to start some copies of an environment. Only with `pictures` may they be asked to film.

    `stagger` cuts their first episodes short. Copies that run in step would show a learner one phase
    of the task at a time, and it would forget the others. `check` may raise to abandon a wait.
    The machine's cores are shared among `groups` such launches. With `shared` seeds, each
    episode starts from one of those.
    """

    n_envs: int = 1
    seed: int = 0
    pictures: bool = False
    timeout: float = 60.0
    stagger: bool = False
    check: Callable[[], None] = lambda: None
    groups: int = 1
    shared: SharedSeeds | None = None


class VecEnv(abc.ABC):
    """Several copies of an environment. The caller may work between `send` and `receive`.

    An environment that ends is reset at once. `observations` is `[envs, stack, ...]`; a stack runs
    on across an episode's end, so that it does not give the end away.
    """

    spec: EnvSpec
    n_envs: int
    observations: Frames

    @abc.abstractmethod
    def reset(self) -> Frames:
        """Start every episode, and return `observations`. Call it once."""

    def restart(self, seed: int) -> Frames:
        """Start every episode anew, in a way that depends on the seed alone."""
        raise NotImplementedError

    def own_observations(self) -> list[Any]:
        """Each copy's newest, as the environment itself gave it."""
        raise NotImplementedError

    @abc.abstractmethod
    def send(self, actions: np.ndarray, film: np.ndarray) -> None:
        """Begin a step. `film` marks the environments whose picture is wanted after it."""

    @abc.abstractmethod
    def receive(self) -> tuple[Trajectory, Pictures]:
        """Finish the step."""

    def close(self) -> None:  # noqa: B027
        """Release processes and threads."""

    def _begin(self, frames: Frames) -> Frames:
        self.observations = {
            k: np.repeat(x[:, None], self.spec.stack, 1) for k, x in frames.items()
        }
        return self.observations

    def _advance(
        self,
        actions: np.ndarray,
        frames: Frames,
        final: Frames,
        *results: np.ndarray,
        info: Info | None = None,
        idle: np.ndarray | None = None,
    ) -> Trajectory:
        """`results` are the rewards, terminated and truncated. They and the rest are `[envs]`."""
        rewards, terminated, truncated = (array[:, None] for array in results)
        info = select(info or {}, np.s_[:, None])
        idle = None if idle is None else idle[:, None]
        frames = {
            part: np.concatenate([self.observations[part], frame[:, None]], 1)
            for part, frame in frames.items()
        }
        self.observations = select(frames, np.s_[:, 1:])
        return Trajectory(
            frames, actions[:, None], terminated, truncated, final, rewards, info, idle
        )


class Outcome(NamedTuple):
    """One step of a single environment, with the numbers in its `info`."""

    frame: Frames
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, float] = {}


class SingleEnv(abc.ABC):
    """One environment, as `workers.WorkerEnv` runs it in a child process."""

    spec: EnvSpec
    usual_steps: int  # of an episode, for staggering
    opening_steps = 0  # at most so many are played at random first, if it is staggered

    @abc.abstractmethod
    def reset(self) -> Frames: ...

    @abc.abstractmethod
    def step(self, action: np.ndarray) -> Outcome: ...

    @abc.abstractmethod
    def reseed(self, seed: int) -> None:
        """From the next `reset` on, play depends on this seed alone."""

    @abc.abstractmethod
    def own_observation(self) -> Any:
        """The newest, before it was made a frame."""

    @abc.abstractmethod
    def picture(self) -> np.ndarray: ...

    def close(self) -> None:  # noqa: B027
        """Give back whatever the process's end would not."""


class Stepped(NamedTuple):
    """One step of a `Share`, mostly in lists, which are quicker to send than small arrays.

    The `frames` are those to act on next, followed by those that episodes ended on. `results` are
    the rewards, terminated and truncated.
    """

    frames: Frames
    results: Sequence[Sequence[Any]]
    info: Mapping[str, Sequence[float]]
    pictures: Pictures
    idle: np.ndarray | None = None


class Share(abc.ABC):
    """The copies that one child process of a `workers.WorkerEnv` steps."""

    def __call__(self, request: tuple[Any, ...]) -> Any:
        """A request is the name of a method, and its arguments."""
        return getattr(self, request[0])(*request[1:])

    @abc.abstractmethod
    def found(self) -> EnvSpec:
        """Its spec, with whatever play has shown of it so far."""

    @abc.abstractmethod
    def use(self, seeds: list[int], launch: Launch) -> None:
        """Call it first, with a seed for each copy."""

    @abc.abstractmethod
    def reset(self, seeds: list[int] | None = None) -> Frames: ...

    @abc.abstractmethod
    def step(self, actions: np.ndarray, film: list[bool]) -> Stepped: ...

    @abc.abstractmethod
    def own_observations(self) -> list[Any]: ...
