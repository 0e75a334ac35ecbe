"""Any Gymnasium or old gym environment."""

from __future__ import annotations

import contextlib
import copy
import ctypes.util
import os
import random
import sys
from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.core.specs import EnvSpec, Frames
from rlhp.envs import exposure, registry, spaces
from rlhp.envs.adapter import Adapter
from rlhp.envs.base import Outcome, SingleEnv
from rlhp.envs.info import InfoReader
from rlhp.media.pictures import as_picture
from rlhp.system import user_code
from rlhp.system.errors import RunError, UsageError

KIND = "other"
LOOKS, STEPS_PER_LOOK = 3, 8  # of random play, from which the range of its images is found
ASSUMED_LIMIT = 200  # steps, for staggering an environment that declares no time limit


def _prepare_to_render() -> None:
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


class GymEnv(SingleEnv):
    """`like` says how its observations and actions are to be read."""

    def __init__(
        self,
        name: str,
        factory: Any,
        kwargs: dict[str, Any],
        keys: Sequence[str],
        like: EnvSpec | None,
        pictures: bool,
        seed: int,
    ) -> None:
        if pictures:
            _prepare_to_render()
        self._seed: int | None = seed
        self._generators = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()
        with self._own_generators():
            env = registry.make(name, factory, kwargs, pictures)
        for needed in ("observation_space", "action_space", "reset", "step"):
            if getattr(env, needed, None) is None:
                raise UsageError(f"{name} gave a {type(env).__name__}, which has no {needed}.")
        self._env = Adapter(env)
        self.usual_steps = self._env.time_limit or ASSUMED_LIMIT
        described = spaces.describe(env.observation_space, env.action_space, keys)
        spec = spaces.spec_of(name, KIND, described, fps=self._env.fps, kwargs=kwargs)
        self.spec = spec.seen_as(like) if like else spec
        self._actions = spaces.Actions.of(self.spec)
        self._numbers = InfoReader()
        self._episode = self._step = self._steps_in_all = 0
        if self.spec.image_shape and not like:
            self._set_levels(seed)
        self._observations = spaces.Observations.of(self.spec)

    def _set_levels(self, seed: int) -> None:
        seen, rng = [], np.random.default_rng(seed)
        with self._own_generators():
            for look in range(LOOKS):
                seen.append(copy.deepcopy(self._env.reset(seed + look)[0]))
                for action in self.spec.action.sample(rng, STEPS_PER_LOOK):
                    observation, _, *ends, _ = self._env.step(self._actions.decode(action))
                    seen.append(copy.deepcopy(observation))  # it may reuse its buffer
                    if any(ends):
                        break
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
            raise RunError(
                f"{error} That was at step {self._step} of this copy's episode {self._episode}, "
                f"and its step {self._steps_in_all} in all."
            ) from None

    @contextlib.contextmanager
    def _own_generators(self) -> Iterator[None]:
        """Copies share a process, and what one draws must not depend on which others are in it."""
        random.setstate(self._generators[0])
        np.random.set_state(self._generators[1])
        yield
        self._generators = random.getstate(), np.random.get_state()

    def reset(self) -> Frames:
        seed, self._seed = self._seed, None
        self._episode, self._step = self._episode + 1, 0
        with self._own_generators(), self._naming_the_step():
            return self._observations.encode(self._env.reset(seed)[0])

    def step(self, action: np.ndarray) -> Outcome:
        self._step, self._steps_in_all = self._step + 1, self._steps_in_all + 1
        with self._own_generators(), self._naming_the_step():
            observation, reward, terminated, truncated, info = self._env.step(
                self._actions.decode(action)
            )
            frame = self._observations.encode(observation)
        return Outcome(frame, reward, terminated, truncated, self._numbers(info))

    def close(self) -> None:
        if hasattr(self._env.env, "close"):
            self._env.env.close()
        # Gymnasium's first MuJoCo task is never collected, and at exit its viewer prints a traceback.
        task: Any = getattr(self._env.env, "unwrapped", None)
        if hasattr(task, "mujoco_renderer"):
            task.mujoco_renderer = None

    def picture(self) -> np.ndarray:
        try:
            picture = self._env.render()
        except Exception as error:
            cause = f"render() raised {user_code.last_words(error)}"
        else:
            shape = np.shape(picture)
            if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4)):
                return as_picture(np.asarray(picture))
            cause = f"render() gave {f'an array of shape {shape}' if shape else repr(picture)[:60]}"
        raise RunError(
            f"It gives no picture for people to see: {cause}. For that it must render RGB arrays (a factory "
            "can take render_mode; MuJoCo without a display needs the system's OSMesa or EGL "
            "library, such as libosmesa6)."
        )
