"""Run the chosen benchmarks, print a table and write JSON. Exit 1 if a target is missed."""

from __future__ import annotations

import argparse
import dataclasses
import json
import platform
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import (
    cluster,
    faults,
    footage,
    games,
    gpu,
    knowledge,
    labelling,
    learning,
    live,
    memory,
    people,
    pixels,
    speed,
    suite,
)
from benchmarks.harness import KEPT, Benchmark
from rlhp.system.processes import usable_cores

BENCHMARKS: dict[str, Benchmark] = {
    function.__name__: function
    for module in (
        suite,
        knowledge,
        pixels,
        games,
        learning,
        people,
        footage,
        live,
        memory,
        faults,
        cluster,
        labelling,
        speed,
        gpu,
    )
    for function in module.ALL
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all of them")
    parser.add_argument("--json", type=Path, default=Path("benchmark.json"), metavar="FILE")
    parser.add_argument("--list", action="store_true", help="name the benchmarks and stop")
    args = parser.parse_args()
    if args.list:
        print("\n".join(f"{name:19} {function.__doc__}" for name, function in BENCHMARKS.items()))
        return 0
    unknown = set(args.names) - set(BENCHMARKS)
    if unknown:
        parser.error(f"unknown: {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}")

    table, rows = Table("benchmark", "figure", "measured", "target", "met"), []
    machine = f"{platform.machine()}, {usable_cores()} cores"
    for name in args.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Path(scratch)):
                print(f"{name}: {figure.name}: {figure.text}", file=sys.stderr, flush=True)
                verdict = {True: "yes", False: "NO", None: ""}[figure.met]
                table.add_row(name, figure.name, figure.text, figure.target, verdict)
                rows.append({"benchmark": name, **dataclasses.asdict(figure), "met": figure.met})
                found = {"machine": machine, "source": KEPT.name, "figures": rows}
                args.json.write_text(json.dumps(found, indent=2))
    Console(width=None if sys.stdout.isatty() else 140).print(table)
    return int(any(row["met"] is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
