"""What a single environment of the user's and a vector environment have in common."""

from __future__ import annotations

import abc
import contextlib
import ctypes.util
import dataclasses
import os
import random
import sys
from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.envs import exposure, spaces
from rlhp.envs.gyms.adapter import Adapter
from rlhp.envs.info import InfoReader
from rlhp.media.pictures import as_picture
from rlhp.system import user_code
from rlhp.system.errors import RunError, UsageError

KIND = "other"
LOOKS, STEPS_PER_LOOK = 3, 8  # of random play, from which the range of its images is found
ASSUMED_LIMIT = 200  # steps, for staggering an environment that declares no time limit


def prepare_to_render() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if has_display:
        return
    # SDL complains while it looks for a driver, and under "dummy" some libraries draw nothing.
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
    if "MUJOCO_GL" in os.environ:
        return
    for library in ("EGL_nvidia", "OSMesa", "EGL"):
        if ctypes.util.find_library(library):
            os.environ["MUJOCO_GL"] = library.split("_")[0].lower()
            return


class Generators:
    """A state of Python's and numpy's global generators, which is theirs inside a `with`. Copies share
    a process, and what one draws must not depend on which others are in it."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._states = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()

    def __enter__(self) -> None:
        random.setstate(self._states[0])
        np.random.set_state(self._states[1])

    def __exit__(self, *_: Any) -> None:
        self._states = random.getstate(), np.random.get_state()


class Simulator(abc.ABC):
    """`like` says how its observations and actions are to be read. Without that it is on trial, and
    its `spec` takes in what play shows."""

    SPACES = "observation_space", "action_space"

    def __init__(
        self,
        env: Any,
        name: str,
        kwargs: dict[str, Any],
        keys: Sequence[str],
        like: EnvSpec | None,
        generators: Generators,
    ) -> None:
        for needed in (*self.SPACES, "reset", "step"):
            if getattr(env, needed, None) is None:
                raise UsageError(f"{name} gave a {type(env).__name__}, which has no {needed}.")
        self._env, self._generators, self._is_on_trial = Adapter(env), generators, not like
        self.usual_steps = self._env.time_limit or ASSUMED_LIMIT
        seen, done = (getattr(env, space) for space in self.SPACES)
        described, masked = spaces.describe(seen, done, keys), bool(like and like.masked)
        spec = spaces.spec_of(
            name, KIND, described, fps=self._env.fps, kwargs=kwargs, masked=masked
        )
        self.spec = spec.seen_as(like) if like else spec
        self._actions, self._numbers = spaces.Actions.of(self.spec), InfoReader()
        self._is_seeded, self._steps_in_all = False, 0
        self._prepare()
        if self.spec.image_shape and not like:
            self._set_levels(generators.seed)
        self._observations = spaces.Observations.of(self.spec)

    @abc.abstractmethod
    def _prepare(self) -> None: ...

    @abc.abstractmethod
    def _random_play(self, seed: int, steps: int, rng: np.random.Generator) -> Iterator[Any]:
        """One copy's own observations, over at most so many steps of a new episode."""

    @abc.abstractmethod
    def _place(self) -> str:
        """The present step, in words."""

    def _set_levels(self, seed: int) -> None:
        seen: list[Any] = []
        rng = np.random.default_rng(seed)
        with self._generators:
            for look in range(LOOKS):
                seen += self._random_play(seed + look, STEPS_PER_LOOK, rng)
        for leaf in (x for x in spaces.Observations.of(self.spec).leaves if x.is_image):
            images = [leaf.inside(observation) for observation in seen]
            for image in images:
                leaf.check(image[None])
            planes = leaf.by_channel(np.array(images))
            leaf.part["levels"] = [*map(list, exposure.for_simulator(planes, leaf.levels))]
            if planes.min() < planes.max():
                leaf.part["levels_from"] = exposure.PLAY

    @contextlib.contextmanager
    def _naming_the_step(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            raise RunError(f"{error} That was at {self._place()}.") from None

    def reseed(self, seed: int) -> None:
        self._generators, self._is_seeded = Generators(seed), False

    def _next_seed(self) -> int | None:
        """Only the first reset gets one."""
        was_seeded, self._is_seeded = self._is_seeded, True
        return None if was_seeded else self._generators.seed

    def _takes_masks(self, is_given: bool) -> bool:
        """Whether its frames have masks. On trial they do, since one may yet come."""
        if is_given and self._actions.sizes and not self.spec.masked:
            if not self._is_on_trial:
                raise RunError(
                    "It gave an action mask, though it had none when it was checked. Give one from "
                    "reset() on, even while every action is legal."
                )
            self.spec = dataclasses.replace(self.spec, masked=True)
        return self.spec.masked or (self._is_on_trial and bool(self._actions.sizes))

    def close(self) -> None:
        if hasattr(self._env.env, "close"):
            self._env.env.close()
        # Gymnasium's first MuJoCo task is never collected, and at exit its viewer prints a traceback.
        task: Any = getattr(self._env.env, "unwrapped", None)
        if hasattr(task, "mujoco_renderer"):
            task.mujoco_renderer = None

    def _rendered(self) -> Any:
        try:
            return self._env.render()
        except Exception as error:
            raise self._no_picture(f"render() raised {user_code.last_words(error)}") from None

    def _as_picture(self, picture: Any) -> np.ndarray:
        shape = np.shape(picture)
        if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4)):
            return as_picture(np.asarray(picture))
        what = f"an array of shape {shape}" if shape else repr(picture)[:60]
        raise self._no_picture(f"render() gave {what}")

    @staticmethod
    def _no_picture(cause: str) -> RunError:
        return RunError(
            f"It gives no picture for people to see: {cause}. For that it must render RGB arrays (a factory "
            "can take render_mode; MuJoCo without a display needs the system's OSMesa or EGL "
            "library, such as libosmesa6)."
        )
