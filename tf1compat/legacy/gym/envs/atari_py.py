"""`atari_py` on top of ale-py."""

from __future__ import annotations

import os
from typing import Any

import ale_py
import numpy as np
from ale_py import roms


def list_games() -> list[str]:
    return list(roms.get_all_rom_ids())


def get_game_path(game_name: str) -> str:
    if game_name not in list_games():
        raise OSError(f"ale-py has no ROM for {game_name!r}")
    return str(roms.get_rom_path(game_name))


class ALEInterface:
    """ale-py's emulator, taking bytes for strings and plain integers for actions."""

    def __init__(self) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale_py.ALEInterface()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self._ale, name)
        return lambda *args: method(*(os.fsdecode(a) if isinstance(a, bytes) else a for a in args))

    def act(self, action: int) -> int:
        return self._ale.act(int(action))

    def getLegalActionSet(self) -> np.ndarray:
        return np.array([action.value for action in self._ale.getLegalActionSet()], np.int32)

    def getMinimalActionSet(self) -> np.ndarray:
        return np.array([action.value for action in self._ale.getMinimalActionSet()], np.int32)

    def getScreenDims(self) -> tuple[int, int]:
        """Width, then height; ale-py has them the other way round."""
        height, width = self._ale.getScreenDims()
        return width, height

    def getScreen(self, screen_data: Any = None) -> np.ndarray:
        """Palette indices, `[height * width]`."""
        return _into(screen_data, self._ale.getScreen().ravel())

    def getScreenRGB2(self, screen_data: Any = None) -> np.ndarray:
        """`[height, width, 3]`."""
        return _into(screen_data, self._ale.getScreenRGB())

    def getScreenRGB(self, screen_data: Any = None) -> np.ndarray:
        """`[height, width, 3]`. A buffer of four channels gets early atari-py's BGR and a zero."""
        screen = self._ale.getScreenRGB()
        if screen_data is not None and screen_data.size != screen.size:
            screen = np.pad(screen[..., ::-1], [(0, 0), (0, 0), (0, 1)])
        return _into(screen_data, screen)

    def getScreenGrayscale(self, screen_data: Any = None) -> np.ndarray:
        """`[height, width, 1]`."""
        return _into(screen_data, self._ale.getScreenGrayscale()[..., None])

    def getRAM(self, ram: Any = None) -> np.ndarray:
        return _into(ram, self._ale.getRAM())


def _into(buffer: Any, values: np.ndarray) -> np.ndarray:
    if buffer is None:
        return values
    buffer[...] = values.reshape(buffer.shape)
    return buffer
