"""MuJoCo environments as programs saw them through mujoco-py.

With its version 0.5, for gym 0.9, the state is in `env.model.data`, and each vector is a column.
With later versions it is in `env.sim.data`, as flat as today.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np
from gymnasium.envs.mujoco import mujoco_env

from tf1compat.legacy.gym import spaces
from tf1compat.legacy.gym.envs.adapted import Adapted

_RENAMED = {"com_subtree": "subtree_com"}


class _Columns:
    """Views of the simulator's data, through which it can be written too."""

    def __init__(self, data: Any) -> None:
        vars(self)["_data"] = data

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._data, _RENAMED.get(name, name))
        return value[:, None] if np.ndim(value) == 1 else value

    def __setattr__(self, name: str, value: Any) -> None:
        held = getattr(self, name)
        if isinstance(held, np.ndarray):
            held[...] = np.reshape(value, held.shape)
        else:
            setattr(self._data, name, value)


class _Model:
    """Today's model, with the data and the methods that it once held."""

    def __init__(self, model: Any, data: Any) -> None:
        vars(self).update(_model=model, _data=data, data=_Columns(data))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._model, name, value)

    def forward(self) -> None:
        mujoco.mj_forward(self._model, self._data)

    def step(self) -> None:
        mujoco.mj_step(self._model, self._data)


class _Camera:
    """What `_get_viewer()` gave, as far as programs used it to film."""

    def __init__(self, env: Robot) -> None:
        self._env = env

    def render(self) -> None:
        self._picture = self._env._draw("rgb_array")

    def get_image(self) -> tuple[bytes, int, int]:
        """The rows run from the bottom up."""
        height, width, _ = self._picture.shape
        return self._picture[::-1].tobytes(), width, height


class Robot(Adapted):
    """gymnasium's own methods hand `self.model` to the simulator, so those that do are replaced."""

    model: Any
    data: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._simulator = self.model, self.data
        self.model, self._camera = _Model(*self._simulator), _Camera(self)
        self.sim = SimpleNamespace(
            model=self.model, data=self.data, forward=self.model.forward, step=self.model.step
        )

    def _reset(self) -> Any:
        mujoco.mj_resetData(*self._simulator)
        return self.reset_model()  # type: ignore[attr-defined]

    def set_state(self, qpos: Any, qvel: Any) -> None:
        self.model.data.qpos, self.model.data.qvel = qpos, qvel
        self.model.forward()

    def do_simulation(self, ctrl: Any, n_frames: int) -> None:
        self.model.data.ctrl = ctrl
        mujoco.mj_step(*self._simulator, nstep=n_frames)
        mujoco.mj_rnePostConstraint(*self._simulator)  # It fills in the forces of contacts.

    def _get_viewer(self) -> _Camera:
        return self._camera


class _Plain(mujoco_env.MujocoEnv):
    def __init__(self, model_path: str, frame_skip: int) -> None:
        self.metadata = {"render_modes": ["human", "rgb_array"]}
        super().__init__(model_path, frame_skip, None)
        rate = round(1 / self.dt)
        self.metadata = {"render.modes": ["human", "rgb_array"], "video.frames_per_second": rate}


class MujocoEnv(Robot, _Plain):  # type: ignore[misc]
    """The base of a program's own robot, which writes `step` or `_step`, and `reset_model`."""

    successor = _Plain

    def __init__(self, model_path: str, frame_skip: int) -> None:
        super().__init__(model_path, frame_skip)
        observation = self.step(np.zeros(self.model.nu))[0]
        self.obs_dim = observation.size
        self.observation_space = spaces.Box(-np.inf, np.inf, observation.shape, observation.dtype)
