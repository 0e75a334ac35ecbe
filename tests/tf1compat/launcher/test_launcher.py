import json
import os
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tests.forked import PROGRAMS
from tests.tf1compat.proxy import Proxy
from tests.tf1compat.rig import plain_server
from tf1compat import Cluster, tf
from tf1compat.core.runtime import is_tf1
from tf1compat.launcher import graphs, install

PLAIN = [sys.executable]
LAUNCHER = [sys.executable, "-m", "tf1compat", "run"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
KINDS = ["Session", "Interactive", "Monitored", "Supervisor", "Keras"]
TWICE = "request was received twice"


@pytest.fixture
def ports():
    with Cluster.local({"task": 3}) as cluster:
        yield [address.rpartition(":")[2] for address in cluster.jobs["task"]]


@pytest.mark.skipif(not is_tf1(), reason="TensorFlow 2 takes request ids from another generator")
def test_forked_workers_abort_without_the_launcher(fork, ports):
    assert TWICE in fork("forked_workers.py", *ports).finish(1)


def test_forked_workers_finish_with_no_need_to_retry(fork, ports):
    output = fork("forked_workers.py", *ports, launcher={}).finish()
    assert "first got 120.0" in output and "second got 120.0" in output
    assert TWICE not in output


class TestBehindTheFaultProxy:
    @pytest.fixture
    def work(self, fork):
        """Start the worker, and have a request to a ps with no cache arrive twice in these steps."""
        with Cluster.local({"ps": 1, "worker": 1}) as cluster, Proxy(*cluster.jobs["ps"]) as proxy:
            plain_server(cluster.jobs, "ps")

            def work(launcher, steps, spoilt):
                flags = ["--ps", proxy.address, "--workers", *cluster.jobs["worker"]]
                command = fork("ps_and_worker.py", *flags, launcher=launcher)
                for step in steps:
                    command.until_it_says(f"next: {step}")
                    if step in spoilt:
                        proxy.inject("duplicate", "RecvTensor")
                    command.press_enter()
                return command

            yield work

    def test_the_program_aborts_without_the_launcher(self, work):
        assert TWICE in work(None, ["Session"], ["Session"]).finish(1)

    def test_every_kind_of_session_retries_a_read_and_no_write(self, work):
        steps = [*KINDS, "write"]
        *reads, write = work({}, steps, steps).finish(1).split("next: ")[1:]
        for kind, said in zip(KINDS, reads):
            assert "Retrying a step" in said and f"{kind} reached 0.000" in said, kind
        assert "Retrying" not in write and "so it was not retried" in write


def test_in_process_runs_the_worker_with_no_ps_and_no_socket(fork, ports):
    ps, *workers = (f"localhost:{port}" for port in ports)
    flags = ["--ps", ps, "--workers", *workers]
    command = fork("ps_and_worker.py", *flags, launcher={"in_process": True})
    for step in [*KINDS, "write"]:
        command.until_it_says(f"next: {step}")
        assert command.process.net_connections("inet") == []
        command.press_enter()
    output = command.finish()
    assert all(f"{kind} reached 0.000" in output for kind in KINDS)


def test_in_process_does_not_wait_for_a_chief(fork, ports):
    ps, *workers = (f"localhost:{port}" for port in ports)
    flags = ["--ps", ps, "--workers", *workers, "--task", 1]
    command = fork("ps_and_worker.py", *flags, launcher={"in_process": True})
    command.press_enter()
    command.press_enter()
    assert "/job:worker/task:1 waits for a chief" in command.finish(1)


def test_the_limits_on_a_cluster_when_installed_from_inside(fork):
    output = fork("cluster_limits.py").finish()
    seen = json.loads(output.split("seen ")[-1].splitlines()[0])
    assert seen["guarded"] and not seen["guarded if exposed"]
    assert "not ready after 1 s: /job:ps/task:0 at 127.0.0.1:" in seen["nobody else"]
    assert "/job:worker/task:1" in seen["nobody else"]
    assert "/job:worker/task:0" not in seen["nobody else"]
    assert seen["cards"] == [0, "all", 1, "all"], "a ps, a worker, a ps that asks, --ps_on_gpu"
    assert seen["late ps"] == 4
    assert seen["slow dequeue"] == 7
    assert seen["stalled ps"].startswith("DeadlineExceededError")
    assert "--step_timeout" in seen["stalled ps"]
    assert seen["ps in process"].startswith("SystemExit")


def test_children_inherit_the_launcher_and_its_options(start):
    program = [*LAUNCHER, "--retry_seconds", "12"]
    output = start(PROGRAMS / "children.py", program=program, env=ENVIRONMENT).finish()
    assert "spawned child: writes=raise seconds=12" in output
    assert "subprocess child: writes=raise seconds=12" in output


TASKS = {("ps", 0), ("ps", 1), ("worker", 0), ("worker", 1), ("worker", 2)}


@pytest.mark.parametrize(
    ("variable_on", "sum_on", "finalize", "unused"),
    [
        ("/job:ps/task:1", "/job:worker/task:1", True, {("worker", 0), ("worker", 2)}),
        ("/job:ps/task:0", "/job:worker", True, {("ps", 1)}),
        ("/job:ps/task:0", "/job:worker/task:1", False, set()),
        ("", "/job:worker/task:1", True, set()),
        ("/job:ps/task:0", "/task:2", True, set()),
        ("/job:ps/task:0", "/gpu:0", True, set()),
    ],
)
def test_a_task_is_filtered_out_only_if_that_moves_nothing(variable_on, sum_on, finalize, unused):
    with tf.Graph().as_default() as graph:
        with tf.device(variable_on):
            weight = tf.Variable(1.0)
        with tf.device(sum_on):
            tf.add(weight, weight)
    if finalize:
        graph.finalize()
    assert TASKS - graphs.tasks_in_use(graph, TASKS) == unused


def test_steps_that_wait_for_others_are_told_from_those_that_compute():
    with tf.Graph().as_default():
        loss = tf.square(tf.Variable(1.0))
        plain = tf.train.AdamOptimizer()
        together = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), 2)
        step = tf.train.get_or_create_global_step()
        assert not graphs.waits_by_design([loss, plain.minimize(loss)])
        assert graphs.waits_by_design([together.minimize(loss, step)])
        together.ready_for_local_init_op.mark_used()  # or TensorFlow complains at exit
        assert graphs.waits_by_design([loss + tf.py_func(float, [], tf.float32)])


def outcome(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("flags", "program", "status"),
    [
        ([], ["introspect.py", "exit", "--help", "--writes", "-m", "--", "", "--in"], 7),
        (["-u", "-O", "-Werror::ImportWarning"], ["introspect.py", "raise"], 1),
        ([], ["introspect.py", "signal"], -15),
        ([], ["-m", "introspect", "raise", "--", "-h"], 1),
        ([], ["absent.py"], 2),
    ],
)
def test_the_program_cannot_tell_the_launcher_from_python(tmp_path, flags, program, status):
    (tmp_path / "sitecustomize.py").write_text("import os; os.environ['SITE_WAS_CUSTOMISED'] = '1'")
    environment = {**os.environ, "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    options = {"cwd": PROGRAMS, "env": environment, "input": "typed"}
    plain = outcome([*PLAIN, *flags, *program], **options)
    assert plain[0] == status
    assert outcome([*PLAIN, *flags, *LAUNCHER[1:], *program], **options) == plain


def test_a_tensorflow_that_cannot_be_patched_is_reported_and_still_runs(tmp_path):
    (tmp_path / "tensorflow.py").write_text("VERSION = '0.12'")
    (tmp_path / "show.py").write_text("import tensorflow; print(tensorflow.VERSION)")
    status, printed, warned = outcome([*LAUNCHER, tmp_path / "show.py"], cwd=ROOT)
    assert (status, printed) == (0, "0.12\n")
    assert "tf1compat is off" in warned


def test_a_sitecustomize_that_ours_hides_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 'theirs'")
    (tmp_path / "show.py").write_text("import sitecustomize; print(sitecustomize.MARK)")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert outcome([*LAUNCHER, tmp_path / "show.py"], cwd=ROOT, env=environment)[1] == "theirs\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--help"], 0, "--in_process"),
        ([], 2, "name a script"),
        (["-m"], 2, "name a script"),
        (["--writes", "maybe", "x.py"], 2, "invalid choice"),
        (["--step_timeout", "nan", "x.py"], 2, "--step_timeout must be a number of seconds"),
    ],
)
def test_help_and_bad_usage_need_no_tensorflow(tmp_path, arguments, status, message):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    got, *output = outcome([*LAUNCHER, *arguments], cwd=ROOT, env=environment)
    assert got == status
    assert message in "".join(output)


def test_install_refuses_a_bad_option_before_it_changes_anything():
    before = dict(os.environ)
    with pytest.raises(ValueError, match="ready_timeout must be"):
        install(ready_timeout=-1)
    assert dict(os.environ) == before
