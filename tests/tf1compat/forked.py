"""Run a program in a fork of a process that has imported TensorFlow, and done nothing else.

The import takes most of a short program's time. What happens before it, and at the interpreter's
exit, is tested with real processes.
"""

import contextlib
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

import psutil

import tf1compat
from tests.commands import wait_for

PROGRAMS = Path(__file__).parent / "programs"
_CONTEXT = multiprocessing.get_context("forkserver")


def _enter(script, arguments, launcher, log, typed, prepare):
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout = sys.stderr = open(1, "w", buffering=1)  # noqa: SIM115
    sys.stdin = open(os.dup(typed.fileno()))  # noqa: SIM115
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(script))
    multiprocessing.set_start_method(None, force=True)
    if prepare:
        prepare()
    if launcher is not None:
        tf1compat.install(**launcher)
    runpy.run_path(script, run_name="__main__")


class Forked:
    """`launcher` holds the launcher's options, and is None for a plain Python."""

    def __init__(self, script, *arguments, launcher=None, prepare=None):
        _CONTEXT.set_forkserver_preload(["tests.tf1compat.programs.preloaded"])
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        typed, self._keys = _CONTEXT.Pipe(duplex=False)
        words = [str(argument) for argument in arguments]
        self._child = _CONTEXT.Process(
            target=_enter,
            args=(str(PROGRAMS / script), words, launcher, self._log.name, typed, prepare),
        )
        self._child.start()
        self.process = psutil.Process(self._child.pid)

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def until_it_says(self, text):
        wait_for(lambda: not self._child.is_alive() or text in self.output, 120)
        assert text in self.output, self.output

    def press_enter(self):
        os.write(self._keys.fileno(), b"\n")

    def finish(self, expected=0, seconds=180):
        self._child.join(seconds)
        assert self._child.exitcode == expected, f"status {self._child.exitcode}:\n{self.output}"
        return self.output

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(recursive=True), self.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        self._child.join(10)
