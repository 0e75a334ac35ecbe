"""`python -m tf1compat secret FILE`."""

from __future__ import annotations

import argparse

from tf1compat.access.errors import ClusterError
from tf1compat.access.secret import make_secret

SUMMARY = "Make the secret by which the tasks of a cluster on several hosts know each other."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a new file, which only you will be able to read"
    )


def main(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    try:
        make_secret(arguments.file)
    except ClusterError as error:
        parser.error(str(error))
    print(f"Wrote {arguments.file}. Copy it to each host with `scp -p`, and give it as --secret.")
    return 0
