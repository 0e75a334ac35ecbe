import functools
import gc
import logging
import os

import hypothesis
import pytest

import tf1compat

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Tests run side by side, so each sizes its threads and its environments' processes for one core.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")
tf1compat.load(quiet=True, keras=False)
hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Files with whole runs go first, so that no core is left to wait for one at the end."""
    long = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in long)
    gc.freeze()  # what has been imported never dies, so later sweeps may skip it
    gc.set_threshold(50_000)  # a graph under construction is many objects, and little garbage


@pytest.fixture(autouse=True)
def plain_logging():
    """The command takes these loggers over, and a test may have run it in this process."""
    for logger in map(logging.getLogger, ("rlhp", "tf1compat")):
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)


@pytest.fixture
def start():
    """Start `run.py` in a child process; whatever is left of it is ended after the test.

    It is forked, with TensorFlow imported, unless it is to be `fresh` or is another `program`.
    """
    from tests.commands import ROOT, Command
    from tests.forked import Forked

    commands = []

    def start(*args, fresh=False, **options):
        is_fresh = fresh or "program" in options
        kind = Command if is_fresh else functools.partial(Forked, ROOT / "run.py")
        commands.append(kind(*args, **options))
        return commands[-1]

    yield start
    for command in commands:
        command.kill()
