import shutil

import pytest

from rlhp import Run, import_episodes
from tests.rlhp.importers.recordings import write_walks


@pytest.fixture(scope="package")
def walks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walks")
    worths = write_walks(folder / "episodes")
    return import_episodes(folder / "episodes", folder / "run").folder, worths


@pytest.fixture
def run(walks, tmp_path):
    return Run(shutil.copytree(walks[0], tmp_path / "run"))
