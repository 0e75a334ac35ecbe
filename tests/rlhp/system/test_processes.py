import os
import subprocess
import sys
from unittest import mock

from rlhp.system.processes import usable_cores
from tests.commands import ROOT

PROGRAM = """
from rlhp.system.processes import Worker
worker = Worker(lambda: abs, "The worker", 60)
worker.receive()
raise SystemExit(7)
"""


def test_a_program_can_end_without_closing_its_worker():
    assert subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, timeout=180).returncode == 7


def test_a_containers_cpu_limit_counts(monkeypatch):
    exists, limit = os.path.exists, "/sys/fs/cgroup/cpu.max"
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(32)), raising=False)
    monkeypatch.setattr("os.path.exists", lambda path: path == limit or exists(path))
    with mock.patch("builtins.open", mock.mock_open(read_data="250000 100000")):
        assert usable_cores() == 3
