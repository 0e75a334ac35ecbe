"""One program on the real gym 0.15.7 and under the launcher: both must see the same."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import ROOT
from tests.forked import PROGRAMS
from tf1compat import legacy

PROGRAM = PROGRAMS / "old" / "old_gym_program.py"
OLD_PYTHON = Path(ROOT, ".venv-legacy", "bin", "python")
PARTS = re.findall(r"\w+", " ".join(re.findall(r"PARTS \+?= \[(.*)\]", PROGRAM.read_text())))

pytestmark = [
    pytest.mark.skipif(not legacy.is_needed(), reason="this runtime has the real gym"),
    pytest.mark.skipif(not OLD_PYTHON.exists(), reason="needs scripts/setup --legacy"),
]


def observe(*command):
    done = subprocess.run([*command, PROGRAM], cwd=ROOT, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def seen():
    return observe(OLD_PYTHON), observe(sys.executable, "-m", "tf1compat", "run")


def leaves(value, path=""):
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {p: leaf for key, item in items for p, leaf in leaves(item, f"{path}/{key}").items()}


def same(old, new):
    # gymnasium rounds observations to float32.
    return old == new or (type(old) is type(new) is float and abs(old - new) < 1e-5)


@pytest.mark.parametrize("part", PARTS)
def test_same_as_real_gym(seen, part):
    old, new = (leaves(runtime[part]) for runtime in seen)
    assert old
    pairs = {path: (old.get(path), new.get(path)) for path in {**old, **new}}
    assert not {path: pair for path, pair in pairs.items() if not same(*pair)}
