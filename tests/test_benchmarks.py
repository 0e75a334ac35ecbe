"""The benchmarks are too slow to run here, but they must load, and the docs must cover them."""

import subprocess
import sys

import pytest

from benchmarks.harness import source_digest
from tests.commands import ROOT

pytestmark = pytest.mark.slow


def test_the_docs_name_every_benchmark():
    listed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks", "--list"], cwd=str(ROOT), text=True
    )
    names, docs = (
        [line.split()[0] for line in listed.splitlines()],
        (ROOT / "docs/benchmarks.md").read_text(),
    )
    assert "pong" in names and [name for name in names if f"`{name}`" not in docs] == []


def test_runs_are_kept_apart_once_the_code_or_its_defaults_change(tmp_path):
    (tmp_path / "rlhp/config").mkdir(parents=True)
    digests = set()
    for name in ("rlhp/config/presets.py", "rlhp/config/whole.py", "Pipfile.lock", "README.md"):
        (tmp_path / name).write_text("new")
        digests.add(source_digest(tmp_path))
    assert len(digests) == 3
