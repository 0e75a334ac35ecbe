"""Run a check in a child process, which may crash or hang without harm to its parent."""

from __future__ import annotations

import signal
import subprocess
import sys
from pathlib import Path

REMINDER_SECONDS = 10.0


class ChildError(Exception):
    """A child process failed. The message holds its last words."""


def run_module(module: list[str], what: str, seconds: float) -> str:
    """Return the last line that the module prints: an import may print others before it."""
    return run([sys.executable, "-m", *module], what, seconds).rpartition("\n")[2]


def run(command: list[str], what: str, seconds: float) -> str:
    try:
        child = subprocess.Popen(
            command,
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )
    except OSError as error:
        raise ChildError(f"{what} could not start: {error}") from None
    try:
        output, errors = _wait(child, what, seconds)
    finally:
        child.kill()
    if child.returncode == 0:
        return output.strip()
    names = {-number: f"killed by {number.name}" for number in signal.Signals}
    ending = names.get(child.returncode, f"exit status {child.returncode}")
    raise ChildError("\n".join([f"{what} failed ({ending})", *_last_words(output, errors)]))


def _last_words(output: str, errors: str) -> list[str]:
    """The child's own report, else the start of its last exception, else the end of its log."""
    _, traceback, rest = errors.rpartition("Traceback (most recent call last):")
    lines = [line for line in rest.splitlines() if line.strip() and not line.startswith("  ")]
    words = output.strip().splitlines()[-4:] or (lines[:3] if traceback else lines[-3:])
    return [line[:1000] for line in words]


def _wait(child: subprocess.Popen[str], what: str, seconds: float) -> tuple[str, str]:
    left = seconds
    while True:
        try:
            return child.communicate(timeout=min(left, REMINDER_SECONDS))
        except subprocess.TimeoutExpired:
            left -= REMINDER_SECONDS
            if left <= 0:
                raise ChildError(f"{what} did not finish in {seconds:g} s") from None
            print(f"Waiting up to {left:.0f} s more for {what}.", file=sys.stderr, flush=True)
