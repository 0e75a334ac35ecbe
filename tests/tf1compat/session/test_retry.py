import threading

import numpy as np
import pytest

import tf1compat
from tests.tf1compat.rig import PS, WORKER, fresh_name
from tf1compat import Fault, RetryPolicy, Session, classify, tf
from tf1compat.session.effects import first_write


class Counter:
    """A variable on the ps that the worker reads, and adds to."""

    def __init__(self):
        with tf.device(PS):
            self.variable = tf.Variable(3.0, name=fresh_name(), use_resource=True)
        with tf.device(WORKER):
            self.factor = tf.placeholder_with_default(2.0, [])
            self.read = self.variable.read_value() * self.factor
        with tf.device(PS):
            self.add = self.variable.assign_add(self.read)

    def session(self, rig, make=Session, **options):
        session = make(rig.direct.target("worker"), **options)
        session.run(self.variable.initializer)
        return session


@pytest.fixture
def counter(graph):
    return Counter()


@pytest.mark.parametrize("method", ["RecvTensor", "RunGraph"])
def test_the_proxy_recipe_aborts_a_plain_session_but_not_ours(rig, counter, method):
    with counter.session(rig, tf.Session) as plain:
        rig.to_ps.inject("duplicate", method)
        with pytest.raises(tf.errors.OpError) as raised:
            plain.run(counter.read)
    assert f"The same {method}" in raised.value.message
    assert "request was received twice" in raised.value.message
    assert classify(raised.value) is Fault.DUPLICATE

    before = tf1compat.retry_count()
    with counter.session(rig) as session:
        rig.to_ps.inject("duplicate", method)
        assert session.run(counter.read) == 6
    assert session.retries == tf1compat.retry_count() - before == 1


def test_every_way_to_run_a_step_is_retried(rig, counter, tmp_path):
    saver, path = tf.train.Saver([counter.variable]), str(tmp_path / "model")
    with counter.session(rig) as session:
        ways = [
            lambda: session.run({"a": [counter.read]})["a"][0],
            counter.read.eval,
            session.make_callable(counter.read),
            lambda: session.make_callable([counter.read], accept_options=True)(tf.RunOptions())[0],
            lambda: session.make_callable(counter.read, [counter.factor])(2.0),
            lambda: 2 * tf.train.load_variable(saver.save(session, path), counter.variable.op.name),
        ]
        for done, way in enumerate(ways, 1):
            rig.to_ps.inject()
            assert (way(), session.retries) == (6, done)
        session.run(counter.add)
        saver.restore(session, path)
        assert counter.read.eval() == 6


def test_a_retried_step_returns_its_metadata(rig, counter):
    options, metadata = tf.RunOptions(output_partition_graphs=True), tf.RunMetadata()
    with counter.session(rig, device="cpu") as session:
        rig.to_ps.inject()
        assert session.run(counter.read, None, options, metadata) == 6
    assert (len(metadata.partition_graphs), session.retries) == (2, 1)


def test_a_long_run_of_duplicates_is_outlasted(rig, counter):
    with counter.session(rig) as session:
        rig.to_ps.inject("duplicate", "RecvTensor", times=25)
        assert (session.run(counter.read), session.retries) == (6, 25)


def test_attempts_are_bounded(rig, counter):
    with counter.session(rig, retry=RetryPolicy(attempts=3)) as session:
        rig.to_ps.inject("duplicate", "RecvTensor", times=50)
        with pytest.raises(tf.errors.OpError, match=r"Gave up after 3 attempts.*protect_forks"):
            session.run(counter.read)
        rig.clear()
        assert (session.run(counter.read), session.retries) == (6, 2)


def test_a_write_is_not_retried_by_default(rig, counter):
    with counter.session(rig) as session:
        rig.to_ps.inject("duplicate", "RunGraph")
        with pytest.raises(tf.errors.OpError, match=r"not retried: use ExactlyOnce") as raised:
            session.run(counter.add)
        assert (session.run(counter.variable), session.retries) == (9, 0)
    assert classify(raised.value) is Fault.DUPLICATE


def test_a_write_is_retried_on_request_with_a_warning(rig, counter, warnings_logged):
    with counter.session(rig, retry=RetryPolicy(writes="retry")) as session:
        rig.to_ps.inject("duplicate", "RunGraph")
        assert session.run(counter.add) == 27, "the warning is no idle one"
    assert any("received twice" in m and "partly or twice" in m for m in warnings_logged)


def test_a_stalled_step_times_out_and_is_retried(rig, counter):
    with counter.session(rig, retry=RetryPolicy(step_timeout=1)) as session:
        rig.to_ps.inject("stall", "RunGraph")
        assert session.run(counter.read) == 6 and session.retries >= 1


def test_the_callers_own_timeout_is_not_retried(rig, graph):
    with tf.device(PS):
        blocked = tf.FIFOQueue(1, tf.int32).dequeue()
    with rig.direct.session("ps", retry=RetryPolicy(writes="retry")) as session:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(blocked, options=tf.RunOptions(timeout_in_ms=100))
        assert session.retries == 0


def test_errors_that_no_retry_mends(rig, graph):
    x, shape = tf.placeholder(tf.float32), tf.placeholder(tf.int64, [2])
    with Session() as local, pytest.raises(tf.errors.InvalidArgumentError, match="No retry mends"):
        local.run(tf.matmul(x, x), {x: np.ones((2, 3))})
    with Session(rig.direct.target("ps")) as session:
        with pytest.raises(tf.errors.InvalidArgumentError, match="No retry mends") as bad:
            session.run(tf.matmul(x, x), {x: np.ones((2, 3))})
        with pytest.raises(tf.errors.ResourceExhaustedError, match="smaller batch") as large:
            session.run(tf.fill(shape, 1.0), {shape: [2**25, 2**25]})
        with pytest.raises(tf.errors.FailedPreconditionError) as other:
            session.run(tf.Variable(1.0, name=fresh_name()))
    faults = [classify(raised.value) for raised in (bad, large, other)]
    assert faults == [Fault.BAD_INPUT, Fault.OUT_OF_MEMORY, Fault.OTHER]
    assert session.retries == 0


@pytest.mark.parametrize(
    ("kind", "text", "fault"),
    [
        ("Cancelled", "The same RunGraph (Worker) request was received twice.", Fault.DUPLICATE),
        ("Internal", "CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access", Fault.CUDA),
        ("Internal", "Blas GEMM launch failed", Fault.CUDA),
        ("Internal", "CUDA_ERROR_OUT_OF_MEMORY: out of memory", Fault.OUT_OF_MEMORY),
        # As they stand in TensorFlow 2.22's libraries, bare and as a session wraps them.
        ("NotFound", "No algorithm worked!  Error messages:", Fault.CUDA),
        ("NotFound", "2 root error(s) found.\n  (0) NOT_FOUND: No algorithm worked!", Fault.CUDA),
        (
            "NotFound",
            "No algorithm worked!\n  RESOURCE_EXHAUSTED: Out of memory",
            Fault.OUT_OF_MEMORY,
        ),
        ("Unknown", "JIT compilation failed.\n\t [[{{node Sqrt}}]]", Fault.CUDA),
        ("FailedPrecondition", "DNN library initialization failed. Look at the", Fault.CUDA),
        ("Internal", "Dst tensor is not initialized.", Fault.OUT_OF_MEMORY),
        ("InvalidArgument", "Graph execution error:\n\nNo DNN in stream executor.", Fault.CUDA),
        ("InvalidArgument", "{{function_node f}} No DNN in stream executor.", Fault.CUDA),
        ("Internal", "No blas support for stream", Fault.CUDA),
        ("InvalidArgument", "assertion failed: [No algorithm worked!]", Fault.BAD_INPUT),
        ("NotFound", "Key dense/bias not found in checkpoint", Fault.OTHER),
        ("Unknown", "Stream removed", Fault.PEER_LOST),
        (
            "Cancelled",
            "From /job:ps/replica:0/task:1:\nRecvFromRemoteAsync is cancelled.",
            Fault.PEER_LOST,
        ),
        (
            "Cancelled",
            "Enqueue operation was cancelled\nAdditional GRPC error information",
            Fault.OTHER,
        ),
        ("InvalidArgument", "assertion failed: [request was received twice]", Fault.BAD_INPUT),
        ("Aborted", "by the program itself", Fault.OTHER),
    ],
)
def test_the_text_outranks_the_class(kind, text, fault):
    assert classify(getattr(tf.errors, f"{kind}Error")(None, None, text)) is fault


@pytest.mark.parametrize("use_resource", [False, True])
def test_reads_are_told_from_writes(graph, use_resource):
    variable = tf.Variable([1.0, 2.0], use_resource=use_resource)
    loss = tf.reduce_sum(tf.nn.dropout(tf.gather(variable, [0]), rate=0.5))
    looped = tf.map_fn(lambda x: x * loss, variable)
    assigned = tf.identity(variable.assign([0.0, 0.0]))
    with tf.control_dependencies([assigned]):
        after = tf.identity(loss)
    reads = [loss, *tf.gradients(looped, variable), tf.report_uninitialized_variables()]
    assert first_write(tf.convert_to_tensor(read) for read in reads) is None
    assert first_write([assigned * 2], feeds=[assigned]) is None
    for write in (
        after,
        variable.initializer,
        tf.train.AdamOptimizer().minimize(loss),
        tf.cond(loss > 0, lambda: variable.assign_add([1.0, 1.0]), lambda: tf.zeros(2)),
        tf.FIFOQueue(1, tf.int32).dequeue(),
        tf.py_func(lambda: 1, [], tf.int64),
    ):
        assert first_write([write]) is not None, write


def test_threads_share_a_session_and_its_count(rig, counter):
    results = []
    with counter.session(rig) as session:
        before = rig.injected
        rig.to_ps.inject("duplicate", "RecvTensor", times=12)
        threads = [
            threading.Thread(target=lambda: results.append(session.run(counter.read)))
            for _ in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(60)
    assert results == [6] * 4 and session.retries == rig.injected - before == 12


@pytest.mark.parametrize(
    "bad", [{"writes": "yes"}, {"attempts": 0}, {"seconds": float("inf")}, {"step_timeout": 0}]
)
def test_bad_policies(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        RetryPolicy(**bad)


@pytest.mark.parametrize("kind", ["duplicate", "drop_reply"])
def test_a_write_that_reaches_its_master_twice_is_applied_once(rig, counter, kind):
    with Session(rig.proxied.target("worker")) as session:
        session.run(counter.variable.initializer)
        rig.to_worker.inject(kind, "RunStep")
        with pytest.raises(
            (tf.errors.AbortedError, tf.errors.UnavailableError), match="not retried"
        ):
            session.run(counter.add)
        assert session.run(counter.variable) == 9


def test_a_step_that_met_an_outage_at_its_first_run_is_not_lost_for_good(rig, counter):
    with Session(rig.direct.target("worker"), retry=RetryPolicy(seconds=10)) as session:
        session.run(counter.variable.initializer)
        before = session.run(counter.variable)
        rig.to_ps.inject("drop_request", "RegisterGraph", times=12)
        assert session.run(counter.variable + 1) == before + 1 and session.retries > 0
