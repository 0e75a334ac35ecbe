"""Each line of released.txt is a module of the first release, followed by its public names."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import ROOT
from tf1compat import legacy

ROWS = [line.split() for line in Path(__file__).with_name("released.txt").read_text().splitlines()]
RELEASED = {module: names for module, *names in ROWS}
# These need the launcher, and are tested under it with the other old names.
CONTRIB = [path for path in RELEASED if path.startswith("tf1compat.legacy.contrib.")]


@pytest.mark.parametrize("path", [path for path in RELEASED if path not in CONTRIB])
def test_a_released_module_still_has_its_names(path):
    if path.startswith("tf1compat.legacy.gym.") and not legacy.is_needed():
        pytest.skip("never used on this runtime")
    module = importlib.import_module(path)
    assert [name for name in RELEASED[path] if not hasattr(module, name)] == []


def test_an_old_path_gives_the_module_itself_so_that_patches_hold():
    import tf1compat.check.source as old_nested

    from tf1compat import devices as old
    from tf1compat.session import devices
    from tf1compat.tools.check import source

    assert old is devices and old_nested is source
    assert devices.__spec__.name == "tf1compat.session.devices"


def test_an_old_path_runs_as_a_program():
    done = subprocess.run(
        [sys.executable, "-m", "tf1compat.probe", "cpu"], cwd=ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
