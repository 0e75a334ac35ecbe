import pytest

from rlhp import cli


@pytest.fixture
def rlhp(capsys):
    """Run the command in this process, which saves importing TensorFlow; return what it printed."""

    def run(*words, status=0):
        got = cli.main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert got == status, printed
        return printed

    return run
