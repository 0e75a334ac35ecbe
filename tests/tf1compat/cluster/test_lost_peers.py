"""A ps in a process of its own is absent, frozen, killed and started again."""

import time

import pytest

from tests.tf1compat.rig import PS
from tf1compat import Cluster, ClusterError, ExactlyOnce, Fault, RetryPolicy, Session, classify, tf

IMPATIENT = RetryPolicy(seconds=0.3, step_timeout=0.7)
# Far above the bound of 1 s, and far below the default timeout that would apply if it were ignored.
SLACK = 20


def fault_of(action):
    started = time.monotonic()
    with pytest.raises(tf.errors.OpError, match="tf1compat: ") as raised:
        action()
    assert time.monotonic() - started < SLACK
    return classify(raised.value)


def test_an_absent_target_is_named(graph, warnings_logged):
    with Cluster.local({"ps": 1}) as cluster:
        target = cluster.target("ps")
        assert fault_of(lambda: cluster.session("ps", retry=IMPATIENT)) is Fault.PEER_LOST
        with Session(target, retry=RetryPolicy(seconds=0.3)) as session:
            with pytest.raises(tf.errors.UnavailableError, match=f"{target}: connection refused"):
                session.run(tf.Variable(1).initializer)
            assert session.retries > 0, "a write that was never sent is safe to retry"
    assert any(target in message for message in warnings_logged)


def test_a_worker_does_not_wait_for_ever_for_an_absent_ps(graph):
    with Cluster.local({"ps": 1, "worker": 1}) as cluster:
        server = cluster.start_server("worker")
        with tf.device(PS):
            value = tf.constant(1)
        with Session(server.target, retry=IMPATIENT) as session:
            assert fault_of(lambda: session.run(value)) in (Fault.TIMEOUT, Fault.PEER_LOST)


def test_the_life_and_death_of_a_ps(start_ps, graph):
    with tf.device(PS):
        total = tf.Variable(0, use_resource=True)
        writer = ExactlyOnce("writer", lambda: total.assign_add(1))
    doubled = 2 * total
    with Cluster.local({"ps": 1, "worker": 1, "never_started": 1}) as cluster:
        ps = start_ps(cluster)
        patient = Session(cluster.target("ps"))
        patient.run(total.initializer)
        assert writer.commit(patient) == 1

        cluster.start_server("worker")
        through_worker = cluster.session("worker")
        assert through_worker.run(doubled) == 2
        hasty = [Session(cluster.target(job), retry=IMPATIENT) for job in ("ps", "worker")]
        for session in hasty:
            session.retry = RetryPolicy(step_timeout=0.7)
            assert session.run(total) == 1
            session.retry = IMPATIENT

        ps.process.suspend()
        for session in hasty:
            assert fault_of(lambda s=session: s.run(total)) in (Fault.TIMEOUT, Fault.PEER_LOST)
        assert fault_of(lambda: cluster.session("ps", retry=IMPATIENT)) is Fault.PEER_LOST
        with pytest.raises(ClusterError, match=r"ps:0 at \S+ \(no answer\)"):
            cluster.wait_until_ready(["ps"], 0.2)
        started = time.monotonic()
        hasty[1].close()
        assert time.monotonic() - started < SLACK
        ps.process.resume()
        assert (writer.commit(patient), through_worker.run(doubled)) == (2, 4)

        ps.kill()
        assert fault_of(lambda: hasty[0].run(total)) in (Fault.TIMEOUT, Fault.PEER_LOST)
        hasty[0].close()

        start_ps(cluster)
        for session in (patient, through_worker):
            # MonitoredSession recovers from this class.
            with pytest.raises(tf.errors.AbortedError, match="Make a new session") as raised:
                session.run(total)
            assert classify(raised.value) is Fault.RESTARTED
            session.close()
        with cluster.session("worker") as session:
            session.run(total.initializer)
            assert (writer.commit(session), session.run(doubled)) == (1, 2)
