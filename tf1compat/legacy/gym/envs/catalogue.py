"""A class for each of `names.ENVIRONMENTS`: gymnasium's environment with the old interface."""

from __future__ import annotations

import importlib

from tf1compat.legacy.gym import names
from tf1compat.legacy.gym.envs.adapted import Adapted


def __getattr__(name: str) -> type:
    """Make a class when it is first asked for, since Box2D and MuJoCo are optional."""
    if name not in names.ENVIRONMENTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = importlib.import_module(f"gymnasium.envs.{names.ENVIRONMENTS[name][0]}")
    successor = getattr(home, name)
    metadata = {
        **successor.metadata,
        "render.modes": successor.metadata["render_modes"],
        "video.frames_per_second": successor.metadata.get("render_fps"),
    }
    members = {"successor": successor, "metadata": metadata, "__module__": __name__}
    base: type = Adapted
    if ".mujoco." in home.__name__:
        from tf1compat.legacy.gym.envs.robots import Robot

        base = Robot
    return globals().setdefault(name, type(successor)(name, (base, successor), members))
