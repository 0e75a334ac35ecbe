"""Commands for messages, written so that they can be pasted as they are."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

VARIABLE = "RLHP_COMMAND"  # how to call the program, if a script or a supervisor started it
_RUN_PY = Path(__file__).resolve().parents[2] / "run.py"


def _quote(*words: object) -> str:
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else " ".join(map(shlex.quote, texts))


def program() -> str:
    if VARIABLE in os.environ:
        return os.environ[VARIABLE]
    script = sys.argv[0] if sys.argv else ""
    if Path(script).stem == "rlhp" and shutil.which("rlhp"):
        return "rlhp"
    return _quote(
        sys.executable, *([script] if Path(script).resolve() == _RUN_PY else ["-m", "rlhp"])
    )


def child_environment() -> dict[str, str]:
    """For a child that is to find the same modules, and to write the same commands."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return {**os.environ, "PYTHONPATH": path, VARIABLE: program()}


def command(*words: object) -> str:
    """`command("resume", folder)` gives the whole line."""
    return f"{program()} {_quote(*words)}"
