"""Atari games as the paper sees them: small and grey, four frames a step, the score blanked."""

from __future__ import annotations

import functools
import importlib.util
import math
import re
from typing import Any

import numpy as np

from rlhp.core.specs import EnvSpec, Frames
from rlhp.envs.atari.score_regions import (
    HIDDEN_BY_THE_ORIGINAL,
    SCORE_REGIONS,
    TWO_PLAYER_ONLY,
)
from rlhp.envs.base import Outcome, SingleEnv

HAS_ALE_PY = importlib.util.find_spec("ale_py") is not None
SIDE, WIDTH = 84, 160
FRAMES_PER_STEP = 4
MAX_NOOPS = 30
MAX_FRAMES = 108_000  # of a game: 30 minutes, the usual limit
STICKINESS = 0.25  # the chance that a frame repeats the last action (Machado et al. 2018)
NOOP, FIRE = 0, 1


@functools.lru_cache(maxsize=None)
def games() -> dict[str, str]:
    """The ROM id of each installed game, by environment id."""
    if HAS_ALE_PY:
        roms = importlib.import_module("ale_py.roms").get_all_rom_ids()
    else:
        roms = importlib.import_module("atari_py").list_games()
    return {
        "".join(word.capitalize() for word in rom.split("_")) + "NoFrameskip-v4": rom
        for rom in sorted(set(roms) - TWO_PLAYER_ONLY)
    }


def rom_of(name: str) -> str:
    """Of a canonical name."""
    return games()[re.sub(r"^ALE/|(NoFrameskip)?-v\d$", "", name) + "NoFrameskip-v4"]


def canonical_name(name: str) -> str | None:
    """Every id of a game means its NoFrameskip form here: v0 with sticky actions, v4 without.
    `ALE/Pong-v5` has them, and keeps its name."""
    match = re.fullmatch(r"(?:ALE/)?(\w+?)(?:NoFrameskip|Deterministic)?-v([045])", name)
    plain = match and _games_in_any_case().get(f"{match[1].lower()}noframeskip-v4")
    if not match or not plain:
        return None
    game = plain[: -len("NoFrameskip-v4")]
    return f"ALE/{game}-v5" if match[2] == "5" else f"{game}NoFrameskip-v{match[2]}"


@functools.lru_cache(maxsize=None)
def _games_in_any_case() -> dict[str, str]:
    return {name.lower(): name for name in games()}  # ale-py writes TicTacToe3D for tic_tac_toe_3d


def _hidden_region(rom: str, shows_score: bool) -> tuple[int, int, int, int]:
    hides = rom in SCORE_REGIONS and (rom in HIDDEN_BY_THE_ORIGINAL or not shows_score)
    return SCORE_REGIONS[rom] if hides else (0, 0, 0, 0)


def _score_box(region: tuple[int, int, int, int], height: int, side: int) -> tuple[slice, slice]:
    """The rows and columns of a shrunk frame that any part of the score falls on."""
    top, bottom, left, right = region
    return (
        slice(top * side // height, math.ceil(bottom * side / height)),
        slice(left * side // WIDTH, math.ceil(right * side / WIDTH)),
    )


def area_weights(size: int, side: int) -> np.ndarray:
    """`[side, size]`: the share of each source pixel in each target pixel (OpenCV's INTER_AREA)."""
    edges, pixels = np.linspace(0, size, side + 1)[:, None], np.arange(size)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return (np.maximum(overlap, 0) * side / size).astype(np.float32)


def _repeating(size: int, side: int) -> np.ndarray:
    """The block that `area_weights` repeats. Products with it alone are several times less work."""
    blocks = math.gcd(size, side)
    return area_weights(size // blocks, side // blocks)


def _emulator(rom: str, seed: int, sticky: bool) -> Any:
    text: Any = str if HAS_ALE_PY else str.encode
    package = importlib.import_module("ale_py" if HAS_ALE_PY else "atari_py")
    if HAS_ALE_PY:
        package.ALEInterface.setLoggerMode(package.LoggerMode.Error)
        path = str(package.roms.get_rom_path(rom))
    else:
        path = package.get_game_path(rom)
    ale = package.ALEInterface()
    ale.setInt(text("random_seed"), seed)
    ale.setFloat(text("repeat_action_probability"), STICKINESS * sticky)
    ale.loadROM(path)
    return ale


class AtariGame(SingleEnv):
    """On the plain emulator of ale-py or atari-py. `like` says how the screen is to be read."""

    usual_steps, opening_steps = 750, 300  # or a person's first clips all show the same opening

    def __init__(self, name: str, seed: int, like: EnvSpec | None = None) -> None:
        rom = rom_of(name)
        self._name = name
        self.reseed(seed)
        self._actions = self._ale.getMinimalActionSet()
        spec = EnvSpec(name, "atari", len(self._actions), (SIDE, SIDE, 1), signs_only=True)
        self.spec = spec.seen_as(like) if like else spec
        self._hidden = _hidden_region(rom, self.spec.shows_score)
        height, (side, _, channels) = len(self._screen()), self.spec.image_shape
        self._rows = _repeating(height, side)
        self._columns = np.kron(_repeating(WIDTH, side).T, np.eye(channels, dtype=np.float32))
        self.score_box = _score_box(self._hidden, height, side)

    def reseed(self, seed: int) -> None:
        self._ale = _emulator(rom_of(self._name), seed, sticky=not self._name.endswith("-v4"))
        self._rng = np.random.default_rng(seed)

    def own_observation(self) -> np.ndarray:
        return self.picture()

    def reset(self) -> Frames:
        self._ale.reset_game()
        fires = any(getattr(action, "value", action) == FIRE for action in self._actions)
        if fires:
            self._ale.act(FIRE)
        for _ in range(self._rng.integers(MAX_NOOPS) - fires):
            self._ale.act(NOOP)
            if self._ale.game_over():
                self._ale.reset_game()
        self._frames = 0
        return self._shrink(self._screen())

    def step(self, action: np.ndarray) -> Outcome:
        score = sum(self._ale.act(self._actions[action]) for _ in range(FRAMES_PER_STEP - 1))
        # Some sprites are drawn only on every other frame.
        before = self._screen()
        score += self._ale.act(self._actions[action])
        self._frames += FRAMES_PER_STEP
        frame = self._shrink(np.maximum(before, self._screen()))
        over = bool(self._ale.game_over())
        out_of_time = not over and self._frames >= MAX_FRAMES
        return Outcome(frame, score, over, out_of_time)

    def picture(self) -> np.ndarray:
        picture = self._colours()
        # A person should not judge by something that the predictors cannot see.
        top, bottom, left, right = self._hidden
        picture[top:bottom, left:right] = 0
        return picture

    def _colours(self) -> np.ndarray:
        return self._ale.getScreenRGB() if HAS_ALE_PY else self._ale.getScreenRGB2()

    def _screen(self) -> np.ndarray:
        """A row's channels follow each other."""
        screen = self._colours() if self.spec.image_shape[2] > 1 else self._ale.getScreenGrayscale()
        return screen.reshape(len(screen), -1)

    def _shrink(self, screen: np.ndarray) -> Frames:
        rows = self._rows @ screen.reshape(-1, self._rows.shape[1], screen.shape[1]).astype(
            np.float32
        )
        image = np.rint(rows.reshape(-1, len(self._columns)) @ self._columns).astype(np.uint8)
        image = image.reshape(self.spec.image_shape)
        image[self.score_box] = 0
        return {"image": image}
