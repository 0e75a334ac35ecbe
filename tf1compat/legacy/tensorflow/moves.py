"""The private names that TensorFlow 2 has only moved. `tf1compat.tools.trees` finds them."""

from __future__ import annotations

import functools
import json
from pathlib import Path

FILE = Path(__file__).with_suffix(".json")


@functools.lru_cache(maxsize=None)
def table() -> dict[str, dict[str, str]]:
    """Old module -> new module -> the names that went there, or `*` if the module itself did."""
    return json.loads(FILE.read_text())


def new_name(module: str, name: str) -> str | None:
    """Where `name` of the old `module` would be today."""
    row = table().get(module, {})
    homes = (home for wanted in (name, "*") for home in row if wanted in row[home].split())
    return next((f"{home}.{name}" for home in homes), None)


def had_moves(module: str) -> bool:
    """Whether names have moved out of `module`, or out of a module in it."""
    return any(f"{old}.".startswith(f"{module}.") for old in table())
