"""`python -m tf1compat COMMAND`. Nothing here imports TensorFlow."""

from __future__ import annotations

import argparse
import sys

from tf1compat.launcher import command as run
from tf1compat.tools import doctor, secret
from tf1compat.tools.check import command as check

# A command is a module with `SUMMARY`, `add_arguments(parser)` and `main(parser, arguments)`.
COMMANDS = {"run": run, "check": check, "doctor": doctor, "secret": secret}


def main(argv: list[str] | None = None) -> int:
    # Without `allow_abbrev=False`, a program's own flag could pass for the start of one of ours.
    parser = argparse.ArgumentParser(
        prog="python -m tf1compat",
        description="TensorFlow 1 programs on any TensorFlow.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        summary = command.SUMMARY
        command.add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    arguments = parser.parse_args(argv)
    return COMMANDS[arguments.command].main(commands.choices[arguments.command], arguments)


if __name__ == "__main__":
    sys.exit(main())
