"""What old programs use and today's libraries have removed, in groups that can be switched off."""

from __future__ import annotations

import importlib
import sys
from typing import Collection

# Each module has `install()`, which imports no library: it acts when the program does.
GROUPS = {
    "python": "python_names",
    "numpy": "numpy_names",
    "scipy": "scipy_names",
    "gym": "gym",
    "protobuf": "protobuf_files",
    "tensorflow": "tensorflow.api",
}

_installed: set[str] = set()


def is_needed() -> bool:
    """Whether this is the current runtime, told without the cost of importing TensorFlow."""
    # TensorFlow 1.15 ends at Python 3.8, and 2.17 starts at 3.9.
    return sys.version_info >= (3, 9)


def install(without: Collection[str] = ()) -> None:
    """Install the groups that are not in `without`, each once. None can be taken out again."""
    late = sorted(_installed.intersection(without))
    if late:
        raise ValueError(f"without cannot name what is already installed: {', '.join(late)}")
    for group, module in GROUPS.items():
        if is_needed() and group not in without and group not in _installed:
            _installed.add(group)
            importlib.import_module(f"{__name__}.{module}").install()
