import subprocess
import sys

from tests.commands import ROOT

PROGRAM = """
from rlhp.system.processes import Worker
worker = Worker(lambda: abs, "The worker", 60)
worker.receive()
raise SystemExit(7)
"""


def test_a_program_can_end_without_closing_its_worker():
    assert subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, timeout=180).returncode == 7
