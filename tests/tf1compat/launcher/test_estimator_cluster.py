import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.commands import wait_for
from tests.tf1compat.launcher.waiting.test_endings import run_tasks
from tests.tf1compat.proxy import Proxy
from tf1compat import Cluster, tf

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("estimator")


@pytest.fixture(scope="module")
def ended(folder):
    with Cluster.local({"chief": 1, "worker": 1, "ps": 1}) as cluster:
        (ps,) = cluster.jobs["ps"]
        with Proxy(ps) as proxy, ThreadPoolExecutor(1) as pool:
            jobs = json.dumps({**cluster.jobs, "ps": [proxy.address]})
            run = pool.submit(run_tasks, "estimator_cluster", folder, jobs, ps)
            wait_for(lambda: run.done() or (folder / "worker is ready").exists())
            proxy.inject("duplicate", "RecvTensor")
            (folder / "fault is set").touch()
            ended = run.result()
        assert proxy.injected == 1
        return ended


@pytest.mark.parametrize("task", ["chief", "worker", "ps", "evaluator", "alone"])
def test_every_task_ends_well(ended, task):
    assert ended[task][0] == 0, ended[task][1]


def test_the_evaluator_sees_the_steps_of_both_trainers(ended, folder):
    (events,) = (folder / "model/eval").glob("events*")
    records = tf.train.summary_iterator(str(events))
    losses = [(e.step, v.simple_value) for e in records for v in e.summary.value if v.tag == "loss"]
    step, loss = losses[-1]
    # Each trainer's ten steps halve the distance to 1.
    assert (step, loss) == (20, 0.25**20)
    assert "/job:evaluator/task:0 has no worker: /job:chief/task:0" in ended["evaluator"][1]


def test_the_servers_are_confined_and_a_duplicate_is_cured(ended):
    assert "guarded: True" in ended["chief"][1] and "guarded: True" in ended["worker"][1]
    assert "received twice" not in ended["worker"][1]


def test_in_process_the_chief_trains_alone_without_a_socket(ended, folder):
    assert "sockets 0" in ended["alone"][1]
    assert tf.train.load_variable(str(folder / "alone"), "w") == 1 - 0.5**10
