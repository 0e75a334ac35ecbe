"""Give an unmodified TensorFlow 1 program its old APIs, retries, fork safety and safer clusters.

`python -m tf1compat run` does it from outside, and `install` from inside. Nothing is patched until
the program imports TensorFlow.
"""

from __future__ import annotations

import sys
from typing import Any

from tf1compat import legacy
from tf1compat.access import proof
from tf1compat.core.imports import after_import
from tf1compat.launcher.options import Options, adopt, current_options


def install(**options: Any) -> None:
    """Do for this process and its children what `python -m tf1compat run` does.

    The keywords are the fields of `Options`. Call it before the first session or server is made.
    If the launcher is already installed, the options that are named change and the others stay.
    """
    chosen = Options(**{**vars(current_options()), **options})
    _activate(chosen)
    chosen.export()


def inherit() -> None:
    """Install the launcher as the process that started this one asked."""
    _activate(Options.inherited())


def _activate(options: Options) -> None:
    legacy.install(options.without)
    proof.adopt(options.access)
    if adopt(options):
        after_import("tensorflow", _patch_tensorflow)


def _patch_tensorflow() -> None:
    try:
        from tf1compat.launcher import servers, sessions
        from tf1compat.launcher.waiting import between_steps, rounds
        from tf1compat.session.forks import protect_forks
    except (ImportError, AttributeError) as error:
        # A program may start a Python from another environment, which lacks our dependencies or
        # has an older TensorFlow. That must work as it did.
        print(f"tf1compat is off in {sys.executable}: {error}", file=sys.stderr)
        return
    protect_forks()
    for part in (servers, between_steps, sessions, rounds):
        part.patch()
