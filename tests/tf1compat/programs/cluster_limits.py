"""Install the launcher from inside, meet each of its limits, and print what happened as JSON."""

import json
import threading

from tests.tf1compat.programs.forked_tasks import is_behind_a_gate
from tests.tf1compat.proxy import Proxy
from tf1compat import Cluster, ClusterError
from tf1compat.launcher import install

install(ready_timeout=1)

from tf1compat import tf  # noqa: E402

seen = {}


def outcome(call, *args):
    try:
        return float(call(*args))
    except (ClusterError, tf.errors.OpError, SystemExit) as error:
        return f"{type(error).__name__}: {error}"


def build():
    tf.reset_default_graph()
    with tf.device("/job:ps"):
        weight = tf.Variable(2.0)
    with tf.device("/job:worker/task:0"):
        return weight.initializer, weight * 2


with Cluster.local({"ps": 1, "worker": 2, "proxy": 1}) as ports:
    (ps,), workers, (proxy,) = ports.jobs.values()
    jobs = {"ps": [proxy], "worker": workers}
    worker = tf.train.Server(jobs, "worker", 0)
    seen["guarded"] = is_behind_a_gate(workers[0])
    initialise, doubled = build()
    seen["nobody else"] = outcome(tf.Session(worker.target).run, doubled)

    # The ps starts late, and the other worker never does.
    install(ready_timeout=120)
    late = []

    def start_ps():
        late.append(tf.train.Server({"ps": [ps], "worker": workers}, "ps"))
        late.append(Proxy(ps, proxy.rpartition(":")[2]))

    threading.Timer(1, start_ps).start()
    with tf.train.MonitoredTrainingSession(worker.target) as session:
        seen["late ps"] = outcome(session.run, doubled)

    install(step_timeout=1)
    initialise, doubled = build()
    with tf.device("/job:ps"):
        queue = tf.FIFOQueue(1, tf.float32)
        put, take = queue.enqueue(7.0), queue.dequeue()
    tf.get_default_graph().finalize()
    session = tf.Session(worker.target)
    threading.Timer(2, session.run, [put]).start()
    seen["slow dequeue"] = outcome(session.run, take)
    late[1].inject("stall", ("RunGraph", "RecvTensor"), times=2)
    seen["stalled ps"] = outcome(session.run, doubled)
    late[1].close()


def cards_of(server):
    return dict(server.server_def.default_session_config.device_count).get("GPU", "all")


def lone_ps(**config):
    return tf.train.Server({"ps": ["localhost:0"]}, config=tf.ConfigProto(**config), start=False)


install(expose=True)
seen["cards"] = [*map(cards_of, (late[0], worker, lone_ps(device_count={"GPU": 1})))]
install(ps_on_gpu=True)
seen["cards"].append(cards_of(lone_ps()))
exposed = tf.train.Server.create_local_server()
seen["guarded if exposed"] = is_behind_a_gate(tf.compat.as_str(exposed.target)[len("grpc://") :])

install(in_process=True)
alone = {"ps": ["127.0.0.1:1"], "worker": ["127.0.0.1:2", "127.0.0.1:3"]}
seen["ps in process"] = outcome(tf.train.Server(alone, "ps").join)
print("seen", json.dumps(seen))
