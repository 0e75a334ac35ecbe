"""One vector-environment interface over every kind of environment."""

from rlhp.envs.base import VecEnv
from rlhp.envs.families import FAMILIES, RECORDED, find, make, reader, redraw, with_memory

__all__ = ["FAMILIES", "RECORDED", "VecEnv", "find", "make", "reader", "redraw", "with_memory"]
