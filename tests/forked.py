"""Run a program in a fork of a process that has imported TensorFlow, and done nothing else.

The import takes most of a short program's time. What happens before it, and at the interpreter's
exit, is tested with real processes.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

import psutil

import tf1compat
from tests.commands import Command

PROGRAMS = Path(__file__).parent / "tf1compat/programs"
_CONTEXT = multiprocessing.get_context("forkserver")


def _enter(argv, launcher, log, typed, prepare, cwd, env):
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout = sys.stderr = open(1, "w", buffering=1)  # noqa: SIM115
    sys.stdin = open(os.dup(typed.fileno()))  # noqa: SIM115
    sys.argv = argv
    sys.path.insert(0, os.path.dirname(argv[0]))
    multiprocessing.set_start_method(None, force=True)
    os.chdir(cwd)
    os.environ.update(env)
    if prepare:
        prepare()
    if launcher is not None:
        tf1compat.install(**launcher)
    runpy.run_path(argv[0], run_name="__main__")


class Forked(Command):
    """`launcher` holds the launcher's options, and is None for a plain Python. `env` adds variables."""

    def __init__(self, script, *arguments, launcher=None, prepare=None, cwd=".", env=()):
        _CONTEXT.set_forkserver_preload(["tests.preloaded"])
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        typed, self._keys = _CONTEXT.Pipe(duplex=False)
        argv = [str(word) for word in (PROGRAMS / script, *arguments)]
        how = launcher, self._log.name, typed, prepare, cwd, env
        self._child = _CONTEXT.Process(target=_enter, args=(argv, *how))
        self._child.start()
        self.process = psutil.Process(self._child.pid)

    def _status(self, seconds):
        self._child.join(seconds)
        return self._child.exitcode

    def press_enter(self):
        os.write(self._keys.fileno(), b"\n")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
