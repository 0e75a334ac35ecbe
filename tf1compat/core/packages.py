"""What is installed, read without importing it, and the commands that change it."""

from __future__ import annotations

import re
import shlex
import sys
from typing import Tuple

TENSORFLOWS = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "nvidia-tensorflow", "tf-nightly")
CUDNN = "nvidia-cudnn-cu12"
_COMPANIONS = ("numpy", "protobuf", "h5py", "tf-keras", "tf-slim", CUDNN)

Release = Tuple[int, ...]


def installed_versions() -> dict[str, str]:
    """Read the packages' metadata, which works even where importing them does not."""
    if sys.version_info >= (3, 8):
        from importlib.metadata import distributions

        found = [(each.metadata["Name"] or "", each.version) for each in distributions()]
    else:
        from pkg_resources import working_set

        found = [(each.project_name, each.version) for each in working_set]
    # Reversed, so that the first on the path wins, as it does on import.
    versions = {name.lower().replace("_", "-"): version for name, version in reversed(found)}
    return {name: versions[name] for name in TENSORFLOWS + _COMPANIONS if name in versions}


def by_nvidia(versions: dict[str, str]) -> bool:
    return "nvidia-tensorflow" in versions or "+nv" in versions.get("tensorflow", "")


def release(version: str) -> Release:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def python_command(*words: str) -> str:
    """`python -m WORDS` for this interpreter, ready to paste."""
    return " ".join(map(_quoted, (sys.executable, "-m", *words)))


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./:\\-]+", word):
        return word
    # Windows's shell knows only double quotes.
    return shlex.quote(word) if re.search(r'["$`!]', word) else f'"{word}"'
