"""A quick stand-in for the process that makes a report."""

import json
import sys

from rlhp.web import reports

SCRIPT = """
import pathlib, sys, time
page, digest, folder = sys.argv[1], sys.argv[2], pathlib.Path(sys.argv[3])
print("Scoring clip 1 of 2.", file=sys.stderr, flush=True)
while (folder / "hold").exists():
    time.sleep(0.01)
(folder / "report.html").write_text(page)
print(digest)
"""


def report_that_says(monkeypatch, page, words=(), cards=()):
    """It waits for as long as the run's folder has a file `hold`."""
    digest = json.dumps({"words": words, "cards": cards})
    monkeypatch.setattr(reports, "CHILD", (sys.executable, "-c", SCRIPT, page, digest))
