"""`inspect` as a run's page starts it. Its last line is the page's part of the report."""

from __future__ import annotations

import json
import os
import pickle
import sys
from pathlib import Path

from rlhp.cli.outcome import report
from rlhp.system import runtime, threads, user_code


def _exit_with_page() -> None:
    os.read(0, 1)
    os._exit(1)


def _write(folder: Path) -> int:
    from rlhp.analysis.inspection import write_report

    print(f"\n{json.dumps(write_report(folder)[1])}")
    return 0


if __name__ == "__main__":
    user_code.know(pickle.load(sys.stdin.buffer))
    threads.started("watcher", _exit_with_page)
    runtime.owns_process = True
    sys.exit(report(lambda: _write(Path(sys.argv[1])), debug=False, keep_stdout_clear=True))
