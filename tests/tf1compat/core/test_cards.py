"""What scripts/setup asks of pip for a card, in a checkout whose pins are already installed."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tests.tf1compat.cards import nvidia_smi

pytestmark = pytest.mark.skipif(sys.version_info < (3, 10), reason="only .venv gets CUDA")
# The real interpreter, with a pip that only takes notes.
PYTHON = f"""#!/bin/sh
[ "$2" = pip ] || PYTHONPATH='{ROOT}' exec '{sys.executable}' "$@"
cat > asked
test ! -e offline
"""


@pytest.fixture
def set_up(tmp_path):
    for folder in ("scripts", ".venv/bin"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "scripts/setup", tmp_path / "scripts")
    for name in ("Pipfile.lock", ".venv/installed-pins"):
        (tmp_path / name).touch()
    (tmp_path / ".venv/bin/python").write_text(PYTHON)
    (tmp_path / ".venv/bin/python").chmod(0o755)

    def set_up(capabilities, *flags):
        nvidia_smi(tmp_path, "".join(f"echo 'Card, 570.86, {c}'\n" for c in capabilities.split()))
        (tmp_path / "asked").write_text("")
        environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        subprocess.run([tmp_path / "scripts/setup", *flags], env=environment, check=True)
        return [line.partition("==")[0] for line in (tmp_path / "asked").read_text().split()]

    return set_up


CUDA, OLDER_CUDNN = "tensorflow[and-cuda]", "nvidia-cudnn-cu12<=9.10.2.21"


def test_each_card_gets_what_fits_it_once(set_up):
    assert set_up("") == set_up("3.7 12.0") == []
    assert set_up("7.5") == [CUDA]
    assert set_up("9.0") == []
    assert set_up("8.6 6.1") == [CUDA, OLDER_CUDNN]
    assert set_up("7.0") == set_up("8.0") == []


def test_a_refusal_is_remembered_and_a_failure_is_not(set_up, tmp_path):
    assert set_up("8.0", "--no-cuda") == set_up("8.0") == []
    (tmp_path / "offline").touch()
    assert set_up("8.0", "--cuda") == set_up("8.0") == [CUDA]
