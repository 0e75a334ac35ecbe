"""`python -m tf1compat run`: become a plain `python` that installs the launcher as it starts."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
from dataclasses import fields
from typing import NoReturn

from tf1compat.access.errors import ClusterError
from tf1compat.launcher.options import Options

SUMMARY = "Run an unmodified TensorFlow 1 program on any TensorFlow, with retries and fork safety."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the program and its arguments"
    )
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    for option in fields(Options):
        flag, text = f"--{option.name}", option.metadata["help"]
        if isinstance(option.default, bool):
            parser.add_argument(flag, action="store_true", help=text)
        elif isinstance(option.default, tuple):
            choices = option.metadata["choices"]
            parser.add_argument(flag, action="append", choices=choices, default=[], help=text)
        elif option.metadata["choices"]:
            text += " (default: %(default)s)"
            choices = option.metadata["choices"]
            parser.add_argument(flag, choices=choices, default=option.default, help=text)
        elif isinstance(option.default, str):
            parser.add_argument(flag, metavar="FILE", default=option.default, help=text)
        else:
            text += " (default: %(default)g)"
            parser.add_argument(
                flag, type=float, metavar="SECONDS", default=option.default, help=text
            )


def main(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> NoReturn:
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        parser.error("name a script, or a module after -m")
    if sys.flags.ignore_environment or sys.flags.no_site:
        parser.error("the launcher starts through PYTHONPATH, which python -E, -I and -S turn off")
    try:
        options = Options(**{o.name: getattr(arguments, o.name) for o in fields(Options)})
        if options.secret:
            options.access.require()
    except ClusterError as error:
        parser.error(str(error))
    except ValueError as error:
        parser.error(f"--{error}")
    options.export()
    # With no process and no stack frame of ours left, `__main__`, sys.path, signals, tracebacks
    # and the exit status cannot differ from those of `python SCRIPT`.
    command = [sys.executable, *_interpreter_flags(), "-m" if arguments.m else "--", *program]
    if os.name == "posix":
        os.execv(sys.executable, command)
    # Windows's execv neither waits nor quotes. Ctrl-C reaches the program too, which answers it.
    with subprocess.Popen(command) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(child.returncode)


def _interpreter_flags() -> list[str]:
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return [*flags, "-u"] if getattr(sys.stdout, "write_through", False) else flags
