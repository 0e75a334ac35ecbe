"""The base that gives one of gymnasium's environments the old interface.

Each is a subclass and not a wrapper, because old programs set `env.unwrapped.state` or
`env.gravity`, and derive their own environments from these classes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tf1compat.legacy.gym import seeding, spaces
from tf1compat.legacy.gym.core import Env
from tf1compat.legacy.gym.envs.viewer import SimpleImageViewer
from tf1compat.legacy.gym.errors import UnsupportedMode


class Adapted(Env):
    successor: Any
    viewer: Any = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.successor.__init__(self, *args, **kwargs)
        self.observation_space = spaces.from_gymnasium(self.observation_space)
        self.action_space = spaces.from_gymnasium(self.action_space)
        if hasattr(self, "P"):  # The tabular environments, whose sizes planning programs read.
            self.nS, self.nA = self.observation_space.n, self.action_space.n
        Adapted._seed(self)

    def _seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def _reset(self) -> Any:
        return self._as_before(self.successor.reset(self)[0])

    def _step(self, action: Any) -> Any:
        observation, reward, ended, cut_short, info = self.successor.step(self, action)
        info.pop("action_mask", None)
        return self._as_before(observation), reward, bool(ended or cut_short), info

    def _as_before(self, observation: Any) -> Any:
        # These declared float32 and returned float64, which programs came to rely on.
        widen = ".classic_control." in self.successor.__module__
        return observation.astype(np.float64) if widen else observation

    def _render(self, mode: str = "human", close: bool = False) -> Any:
        if close:
            return self._close_viewer()
        if mode not in self.metadata["render.modes"]:
            raise UnsupportedMode(f"{self} renders as {self.metadata['render.modes']}: {mode!r}")
        if mode != "human":
            return self._draw(mode)
        if "ansi" in self.metadata["render.modes"]:
            return print(self._draw("ansi"), end="")
        self.viewer = self.viewer or SimpleImageViewer()
        self.viewer.imshow(self._draw("rgb_array"))
        return self.viewer.isopen

    def _draw(self, mode: str) -> Any:
        # gymnasium fixes the mode at construction, and with one set may draw at every step.
        self.render_mode: str | None = mode
        try:
            if hasattr(self.successor, "_render"):  # Its `render` would call ours of that name.
                return self.successor._render(self, mode)
            return self.successor.render(self)
        finally:
            self.render_mode = None

    def _close(self) -> None:
        self._close_viewer()
        self.successor.close(self)

    def _close_viewer(self) -> None:
        if self.viewer is not None:
            self.viewer.close()
