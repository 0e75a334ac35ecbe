"""`gym.envs.atari`, and the twelve ids that old gym had for each game."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import ale_py
import numpy as np
from gymnasium.utils import EzPickle

from tf1compat.legacy.gym import seeding, spaces
from tf1compat.legacy.gym.core import Env
from tf1compat.legacy.gym.envs import atari_py
from tf1compat.legacy.gym.envs.viewer import SimpleImageViewer
from tf1compat.legacy.gym.errors import Error, UnsupportedMode

ACTION_MEANING = {action.value: name for name, action in ale_py.Action.__members__.items()}
TWO_PLAYER_ONLY = {"combat", "joust", "maze_craze", "warlords"}  # Loading one ends the process.


class AtariEnv(Env, EzPickle):
    """`frameskip` is a number of frames, or a range that each step draws one from."""

    metadata = {"render.modes": ["human", "rgb_array"]}

    def __init__(
        self,
        game: str = "pong",
        mode: int | None = None,
        difficulty: int | None = None,
        obs_type: str = "ram",
        frameskip: Any = (2, 5),
        repeat_action_probability: float = 0.0,
        full_action_space: bool = False,
    ) -> None:
        if obs_type not in ("ram", "image"):
            raise Error(f"obs_type must be 'ram' or 'image', not {obs_type!r}")
        settings = obs_type, frameskip, repeat_action_probability, full_action_space
        EzPickle.__init__(self, game, mode, difficulty, *settings)
        self.game, self.game_mode, self.game_difficulty = game, mode, difficulty
        self.game_path = atari_py.get_game_path(game)
        self._obs_type, self.frameskip = obs_type, frameskip
        self.viewer: Any = None
        self.ale = atari_py.ALEInterface()
        self.ale.setFloat("repeat_action_probability", repeat_action_probability)
        AtariEnv._seed(self)
        actions = self.ale.getLegalActionSet if full_action_space else self.ale.getMinimalActionSet
        self._action_set = actions()
        self.action_space = spaces.Discrete(len(self._action_set))
        self.observation_space = spaces.Box(0, 255, AtariEnv._get_obs(self).shape, np.uint8)

    def _seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        emulator_seed = seeding.hash_seed(seed + 1) % 2**31
        self.ale.setInt("random_seed", emulator_seed)
        self.ale.loadROM(self.game_path)  # The emulator reads its settings only here.
        if self.game_mode is not None:
            self.ale.setMode(self.game_mode)
        if self.game_difficulty is not None:
            self.ale.setDifficulty(self.game_difficulty)
        return [seed, emulator_seed]

    def _reset(self) -> np.ndarray:
        self.ale.reset_game()
        return self._get_obs()

    def _step(self, action: Any) -> Any:
        frames = self.frameskip
        if not isinstance(frames, int):
            frames = self.np_random.randint(*frames)
        pressed = self._action_set[action].item()
        reward = float(sum(self.ale.act(pressed) for _ in range(frames)))
        return self._get_obs(), reward, self.ale.game_over(), {"ale.lives": self.ale.lives()}

    def _get_image(self) -> np.ndarray:
        return self.ale.getScreenRGB2()

    def _get_ram(self) -> np.ndarray:
        return self.ale.getRAM()

    def _get_obs(self) -> np.ndarray:
        return self._get_ram() if self._obs_type == "ram" else self._get_image()

    def _render(self, mode: str = "human", close: bool = False) -> Any:
        if close:
            return AtariEnv._close(self)
        if mode == "rgb_array":
            return self._get_image()
        if mode != "human":
            raise UnsupportedMode(f"{self} renders as {self.metadata['render.modes']}: {mode!r}")
        self.viewer = self.viewer or SimpleImageViewer()
        self.viewer.imshow(self._get_image())
        return self.viewer.isopen

    def _close(self) -> None:
        if self.viewer is not None:
            self.viewer.close()

    def get_action_meanings(self) -> list[str]:
        return [ACTION_MEANING[action] for action in self._action_set]

    def clone_state(self) -> Any:
        return self.ale.cloneState()

    def clone_full_state(self) -> Any:
        """The state with the emulator's random generator."""
        return self.ale.cloneSystemState()

    def restore_state(self, state: Any) -> None:
        self.ale.restoreState(state)

    restore_full_state = restore_state


def old_ids() -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Each id, with its time limit in steps and the arguments of its `AtariEnv`."""
    games = sorted(set(atari_py.list_games()) - TWO_PLAYER_ONLY)
    for game, obs_type, version in itertools.product(games, ("image", "ram"), (0, 4)):
        name = game.title().replace("_", "") + ("-ram" if obs_type == "ram" else "")
        common: dict[str, Any] = {"game": game, "obs_type": obs_type}
        if version == 0:
            common["repeat_action_probability"] = 0.25
        skip = 3 if game == "space_invaders" else 4  # At 4, its blinking lasers are never seen.
        yield f"{name}-v{version}", 100_000 if version else 10_000, common
        yield f"{name}Deterministic-v{version}", 100_000, {**common, "frameskip": skip}
        yield f"{name}NoFrameskip-v{version}", skip * 100_000, {**common, "frameskip": 1}
