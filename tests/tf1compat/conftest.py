import logging

import pytest

from tests.forked import Forked
from tests.tf1compat.rig import Rig, fresh_name
from tf1compat import make_secret, tf


@pytest.fixture(scope="session")
def shared_rig():
    """Servers cannot be stopped, so a process makes one pair."""
    rig = Rig()
    yield rig
    rig.close()


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    shared_rig.clear()
    shared_rig.release(1)


@pytest.fixture
def graph():
    """A default graph whose variables are no other test's, although the ps is shared."""
    with tf.Graph().as_default() as graph, graph.container(fresh_name()):
        yield graph


@pytest.fixture(scope="session")
def secret(tmp_path_factory):
    path = tmp_path_factory.mktemp("secret") / "cluster.pem"
    make_secret(path)
    return str(path)


@pytest.fixture
def fork():
    """Start one of `programs/`; whatever is left of it is ended after the test."""
    started = []

    def fork(*arguments, **options):
        started.append(Forked(*arguments, **options))
        return started[-1]

    yield fork
    for program in started:
        program.kill()


@pytest.fixture
def start_ps(fork, tmp_path):
    """Start a cluster's ps in a process of its own."""

    def start_ps(cluster):
        (tmp_path / "cluster.json").write_text(cluster.to_json())
        ps = fork("ps.py", tmp_path / "cluster.json")
        cluster.wait_until_ready(["ps"], 120)
        return ps

    return start_ps


@pytest.fixture
def warnings_logged():
    """Unlike caplog, this works after a program has stopped the logger from propagating."""
    messages, handler = [], logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())
    logging.getLogger("tf1compat").addHandler(handler)
    yield messages
    logging.getLogger("tf1compat").removeHandler(handler)
