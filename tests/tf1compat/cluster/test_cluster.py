import json
import socket
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from tests.commands import ROOT
from tests.tf1compat.rig import PS, Regression
from tf1compat import Cluster, ClusterError, DeviceError, Session, local_graph, tf
from tf1compat.cluster import in_process, servers
from tf1compat.session import devices

JOBS = {"ps": ["alpha:2222"], "a2c": ["beta:2222", "[::1]:2223"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("document", [JOBS, {"cluster": JOBS}])
def test_files_of_either_shape_from_any_system(tmp_path, encoding, document):
    text = json.dumps(document, indent=2).replace("\n", "\r\n")
    (tmp_path / "c.json").write_bytes(text.encode(encoding))
    assert Cluster.from_file(tmp_path / "c.json") == Cluster(JOBS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "not JSON"),
        (b'{"ps": ["a:1"],}', "line 1"),
        (b'{"\xe9": 1}', "not text"),
        (b"[]", "JSON object"),
        (b"{}", "at least one job"),
        (b'{"cluster": []}', "at least one job"),
        (b'{"ps": "a:1"}', "list of addresses"),
        (b'{"ps": []}', "list of addresses"),
        (b'{"my ps": ["a:1"]}', "not a job name"),
        (b'{"ps": ["a:1"], "ps": ["b:1"]}', "appears twice"),
        (b'{"ps": ["localhost:1"], "w": ["127.0.0.1:1"]}', "ps:0 and w:0 share"),
        *(
            (b'{"ps": [%s]}' % address, "not host:port")
            for address in (b'"a"', b'"a:0"', b'"a:65536"', b'"grpc://a:1"', b'"a:1 "', b"2222")
        ),
        (b'{"cluster": {"ps": ["a:1"]}, "device": {}}', "Unknown key 'device'"),
        (b'{"cluster": {"ps": ["a:1"]}, "devices": []}', "must be an object"),
        (b'{"cluster": {"ps": ["a:1"]}, "devices": {"ps:1": "cpu"}}', "names 'ps:1'"),
        (b'{"cluster": {"ps": ["a:1"]}, "devices": {"ps": "tpu"}}', "not a device"),
    ],
)
def test_a_malformed_file_is_refused_with_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "c.json").write_bytes(content)
    with pytest.raises(ClusterError, match=f"c.json: .*{cause}"):
        Cluster.from_file(tmp_path / "c.json")


def test_tf_config(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    assert Cluster.from_tf_config() is None
    task = {"type": "a2c", "index": 1}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": JOBS, "task": task}))
    assert Cluster.from_tf_config() == (Cluster(JOBS), "a2c", 1)
    for bad, cause in (
        (None, "needs"),
        ({"type": "chief"}, "no job 'chief'"),
        ({"type": "a2c", "index": 2}, "from 0 to 1"),
        ({"type": "a2c", "index": "1"}, "no task '1'"),
    ):
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": JOBS, "task": bad}))
        with pytest.raises(ClusterError, match=f"TF_CONFIG: .*{cause}"):
            Cluster.from_tf_config()


def test_pins_and_targets(tmp_path):
    cluster = Cluster(JOBS, {"a2c": "gpu:0", "a2c:1": "GPU:1"})
    tasks = [("ps", 0), ("a2c", 0), ("a2c", 1)]
    assert [cluster.device_of(*task) for task in tasks] == ["cpu", "gpu:0", "gpu:1"]
    assert Cluster(JOBS).device_of("a2c", 0) is None
    assert cluster.target("a2c", 1) == "grpc://[::1]:2223"
    assert not cluster.is_local and Cluster({"ps": ["localhost:1", "[::1]:2"]}).is_local
    (tmp_path / "c.json").write_text(cluster.to_json())
    assert Cluster.from_file(tmp_path / "c.json") == cluster


def test_describing_a_cluster_imports_no_tensorflow():
    code = (
        "import sys; from tf1compat import Cluster, ClusterError, RetryPolicy\n"
        "with Cluster.local({'ps': 1}) as c: c.to_json(), c.target('ps', 0), c.is_local\n"
        "assert 'tensorflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def port_of(cluster, job):
    return int(cluster.jobs[job][0].rpartition(":")[2])


def test_local_ports_are_held_until_the_block_ends():
    with socket.socket() as other:
        with Cluster.local({"ps": 1}) as cluster, pytest.raises(OSError, match="in use"):
            other.bind(("127.0.0.1", port_of(cluster, "ps")))
        other.bind(("127.0.0.1", port_of(cluster, "ps")))


def test_a_busy_port_is_an_error(rig):
    with pytest.raises(ClusterError, match=r"Cannot start ps:0 at .*in use"):
        rig.direct.start_server("ps")


def test_readiness_names_only_what_is_missing(rig, warnings_logged):
    with Cluster.local({"train": 1}) as absent:
        cluster = Cluster({**rig.direct.jobs, **absent.jobs})
        cluster.wait_until_ready(["ps", "worker"])
        with pytest.raises(ClusterError, match=f"s: train:0 at {absent.jobs['train'][0]} "):
            cluster.wait_until_ready(seconds=2.3)
    assert any("Waiting" in message and "train:0" in message for message in warnings_logged)


@pytest.fixture(scope="module", params=["servers", "in_process"])
def cluster(request):
    """The tests that take this run the same code in both modes."""
    with Cluster.local({"ps": 2, "worker": 2}, {"worker:1": "cpu:1"}) as cluster:
        cluster = cluster.in_process() if request.param == "in_process" else cluster
        for job in cluster.jobs:
            for index in range(2):
                cluster.start_server(job, index)
        cluster.wait_until_ready()
        yield cluster


def test_workers_with_their_own_graphs_share_the_variables_of_each_ps(cluster):
    seen = []
    for index in range(2):
        with tf.Graph().as_default(), tf.device(cluster.device_setter("worker", index)):
            both = [tf.Variable(0, name=f"shared{r}", use_resource=r) for r in (False, True)]
            own = tf.Variable(0, name="own", use_resource=True)
            with cluster.session("worker", index) as session:
                if index == 0:
                    session.run(tf.global_variables_initializer())
                seen.append(session.run([v.assign_add(1) for v in (*both, own)]))
    assert seen == [[1, 1, 1], [2, 2, 2]]
    assert [v.device[:14] for v in both] == [PS, "/job:ps/task:1"]


def test_a_graph_may_grow_after_its_first_step(cluster, graph):
    with tf.device(cluster.device_setter("worker")), Session(cluster.target("worker")) as session:
        variable = tf.Variable(2.0, use_resource=True)
        session.run(variable.initializer)
        with tf.control_dependencies([variable.initializer]):
            factor = 1 * variable
            power = tf.while_loop(lambda x: x < 10, lambda x: x * factor, [1.0])
        assert session.run(power) == 16
        assert session.run(tf.gradients(power, variable)[0]) == 32


def test_each_tasks_pin_is_checked_against_the_real_placement(cluster, graph):
    x = tf.placeholder(tf.float32, [2, 2])
    with tf.device(cluster.device_setter("worker", 1)):
        pinned = tf.matmul(x, x)
        with tf.device(PS):
            on_ps = tf.matmul(x, x)
        with tf.device("/cpu:0"):
            astray = tf.matmul(x, x + 1)
    metadata, feed = tf.RunMetadata(), {x: np.eye(2)}
    with cluster.session("worker", 1) as session:
        session.run(pinned, feed, tf.RunOptions(output_partition_graphs=True), metadata)
        assert session.run(on_ps, feed).trace() == 2
        with pytest.raises(DeviceError, match="CPU:0, not on cpu:1"):
            session.run(astray, feed)
    ran_on = [n.device for g in metadata.partition_graphs for n in g.node if "MatMul" in n.op]
    assert len(ran_on) == 1 and ran_on[0].endswith("CPU:1")


@pytest.mark.skipif(devices.count_gpus() > 0, reason="needs a machine without a GPU")
def test_a_missing_gpu_is_an_error_not_a_fall_back(cluster, graph):
    with pytest.raises(DeviceError, match="has no gpu:0"):
        cluster.session("worker", device="gpu")
    wishful = Cluster(cluster.jobs, {"worker": "gpu:0"})
    with pytest.raises(DeviceError, match="sees no GPU"):
        wishful.start_server("worker")
    with pytest.raises(DeviceError, match="has no gpu:0"):
        wishful.in_process()


@pytest.fixture
def three_cards(monkeypatch):
    monkeypatch.setattr(devices, "_kept", [])
    for module in (servers, in_process):
        monkeypatch.setattr(module, "count_gpus", lambda: 3)


def test_a_server_opens_only_its_card_and_every_task_knows_its_name(
    three_cards, monkeypatch, graph
):
    monkeypatch.setattr(servers, "_new_server", lambda definition, _: mock.Mock(of=definition))
    monkeypatch.setattr(Session, "_can_run_on", lambda self, path: not asked.append(path))
    asked = []
    with Cluster.local(
        {"ps": 1, "worker": 2}, {"worker:0": "gpu:2", "worker:1": "gpu:1"}
    ) as cluster:
        with tf.device(cluster.device_setter("worker", 1)):
            assert tf.no_op().device == "/job:worker/task:1/device:GPU:0"
        ps, worker = (cluster.start_server(job).of.default_session_config for job in cluster.jobs)
        assert ps.device_count["GPU"] == 0 and "GPU" in ps.device_count
        assert worker.gpu_options.visible_device_list == "2" and "GPU" not in worker.device_count
        cluster.session("worker", 1).close()
        assert asked == ["/job:worker/task:1/device:GPU:0"]
        with pytest.raises(DeviceError, match="a process of its own"):
            cluster.start_server("worker", 1)


def test_in_process_only_the_pinned_cards_are_opened(three_cards, monkeypatch, graph):
    session = mock.Mock()
    session.return_value.list_devices.return_value = [
        SimpleNamespace(name=f"/device:GPU:{number}") for number in range(2)
    ]
    monkeypatch.setattr(in_process, "Retrying", session)
    pins = {"worker:0": "gpu:2", "worker:1": "gpu:1"}
    with Cluster.local({"worker": 2}, pins, in_process=True) as cluster:
        assert session.call_args[0][2].gpu_options.visible_device_list == "1,2"
        with tf.device(cluster.device_setter("worker", 0)):
            assert tf.no_op().device == "/job:worker/task:0/device:GPU:1"


def test_in_process_mode_trains_to_the_same_bits(rig):
    states = []
    for cluster in (rig.direct, rig.direct.in_process()):
        model = Regression(cluster)
        with cluster.session("worker", graph=model.graph) as session:
            session.run(model.initialise)
            for step in range(5):
                model.step(session, step)
            states.append(model.state(session))
    assert states[0] == states[1]


def test_a_local_graph_runs_job_devices_in_a_plain_session():
    with local_graph().as_default(), tf.device(tf.train.replica_device_setter(ps_tasks=1)):
        variable = tf.Variable(3)
        with tf.device("/job:worker/task:1/cpu:0"), tf.Session() as session:
            doubled = variable * 2
            session.run(variable.initializer)
            assert (session.run(doubled), doubled.device) == (6, "/device:CPU:0")


@pytest.mark.parametrize(
    "text", ["{", "[]", "{}", '{"cluster": 1}', '{"ps": ["a:1"], "a2c": ["a:2"], "devices": []}']
)
def test_an_error_shows_the_callers_own_jobs(text, tmp_path, monkeypatch):
    (tmp_path / "cluster.json").write_text(text)
    monkeypatch.setenv("TF_CONFIG", text.replace("{}", '{"cluster": {}}'))
    with pytest.raises(ClusterError, match=r'like \{.*"a2c": ') as of_file:
        Cluster.from_file(tmp_path / "cluster.json", example_jobs=["ps", "a2c"])
    with pytest.raises(ClusterError) as of_variable:
        Cluster.from_tf_config(example_jobs=["ps", "a2c"])
    assert '"worker"' not in f"{of_file.value} {of_variable.value}"
