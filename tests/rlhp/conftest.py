import shutil

import pytest

from rlhp import cli
from tests.commands import MAIN_JOB


@pytest.fixture
def rlhp(capsys):
    """Run the command in this process, which saves importing TensorFlow; return what it printed."""

    def run(*words, status=0):
        got = cli.main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert got == status, printed
        return printed

    return run


@pytest.fixture(scope="session")
def _finished_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    words = [MAIN_JOB, "--synthetic_prefs", "--test_mode", "--policy_ckpt_interval", "20"]
    assert cli.main([*words, "--log_dir", str(folder)]) == 0
    return folder


@pytest.fixture
def dot_run(_finished_run, tmp_path_factory):
    """A copy of a short run on MovingDot, with 16 synthetic labels."""
    return shutil.copytree(_finished_run, tmp_path_factory.mktemp("copy") / "dot")
