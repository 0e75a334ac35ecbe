import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

import rlhp


@pytest.fixture(scope="module")
def unpacked(request, tmp_path_factory):
    """The runs in the archive that the test module names."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name(request.module.ARCHIVE)) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def old(unpacked, tmp_path):
    """A copy of a stored run, and what the commit that wrote it read from it."""

    def copy(name):
        folder = shutil.copytree(unpacked / name, Path(tempfile.mkdtemp(dir=tmp_path), name))
        return rlhp.Run(folder), json.loads((folder / "expected.json").read_text())

    return copy
