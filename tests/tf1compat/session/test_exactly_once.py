import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.tf1compat.proxy import STEP_METHODS
from tests.tf1compat.rig import PS, WORKER, Regression, fresh_name
from tf1compat import ExactlyOnce, RetryPolicy, SupersededError, read_between_commits, tf


class Ledger:
    """A writer that sets `last` and adds to `total`, so that a late commit and a repeat both show."""

    def __init__(self, name=None, shared=None):
        self.name, self.graph = name or fresh_name(), tf.Graph()
        with self.graph.as_default(), self.graph.container(shared or self.name), tf.device(PS):
            last, total = (tf.Variable(0, name=n, use_resource=True) for n in ("last", "total"))
            self.value = tf.placeholder(tf.int32, [])
            self.writer = ExactlyOnce(
                self.name,
                # Not assign_add: only the lock makes this safe between writers.
                lambda: [last.assign(self.value), total.assign(total + self.value)],
            )
            self.read = read_between_commits([last, total])
            self.initialise = tf.global_variables_initializer()

    def connect(self, cluster, initialise=True, **policy):
        self.session = cluster.session("ps", graph=self.graph, retry=RetryPolicy(**policy))
        if initialise:
            self.session.run(self.initialise)
        return self

    def commit(self, value):
        return self.writer.commit(self.session, {self.value: value})

    def state(self):
        return self.session.run(self.read)


def calls_of_a_step(proxy, step):
    before = len(proxy.calls)
    step()
    return sum(call in STEP_METHODS for call in proxy.calls[before:])


@pytest.mark.parametrize("use_resource", [True, False])
def test_weights_are_bit_identical_under_a_fault_at_every_transfer(rig, use_resource):
    policy = RetryPolicy(step_timeout=3)
    clean, faulty = Regression(rig.direct, use_resource), Regression(rig.direct, use_resource)
    with rig.direct.session("worker", graph=clean.graph) as reference:  # noqa: SIM117
        with rig.proxied.session("worker", graph=faulty.graph, retry=policy) as session:
            reference.run(clean.initialise)
            session.run(faulty.initialise)

            def step(number=0):
                expected = clean.step(reference, number), clean.state(reference)
                return expected, lambda: faulty.step(session, number)

            step()[1]()
            before, faults = rig.injected, 0
            for proxy in (rig.to_ps, rig.to_worker):
                for skip in range(calls_of_a_step(proxy, step()[1])):
                    for kind in ("duplicate", "drop_reply", "drop_request", "hold"):
                        faults += 1
                        expected, run = step(faults)
                        proxy.inject(kind, skip=skip)
                        loss = run()
                        rig.release(1)
                        assert (loss, faulty.state(session)) == expected, (kind, skip)
    assert rig.injected - before == faults >= 24


def test_it_trains_like_the_optimiser_itself_whereas_a_blind_retry_does_not(rig):
    model, states = Regression(rig.direct), []
    policy = RetryPolicy(writes="retry")
    with rig.direct.session("worker", graph=model.graph, retry=policy) as session:
        for guarded, faults in ((True, 0), (False, 0), (False, 1)):
            session.run(model.initialise)
            rig.to_ps.inject("duplicate", "RunGraph", times=faults)
            if guarded:
                model.step(session, 0)
            else:
                session.run(model.plain_update, model.feed(0))
            states.append(model.state(session))
    assert states[0] == states[1] != states[2]


def test_a_commit_whose_answer_never_comes_lands_once(rig):
    ledger = Ledger().connect(rig.proxied, step_timeout=1)
    ledger.commit(1)
    rig.to_ps.inject("stall", "RunStep")
    assert (ledger.commit(10), ledger.state()) == (2, [10, 11])
    assert ledger.session.retries >= 1


def fail_to_commit(rig, ledger, value, kind):
    """Make a commit raise. TensorFlow's own resends are spoiled too."""
    rig.to_ps.inject(kind, "RunStep", times=100)
    with pytest.raises(tf.errors.OpError):
        ledger.commit(value)
    rig.clear()


@pytest.mark.parametrize("restart", [False, True])
def test_a_late_commit_never_overwrites_a_newer_one(rig, restart):
    old = Ledger().connect(rig.proxied, attempts=1, step_timeout=1)
    old.commit(1)
    fail_to_commit(rig, old, 10, "hold")
    new = Ledger(old.name).connect(rig.direct, initialise=False) if restart else old
    assert new.commit(100) == 2
    assert rig.release() >= 1, "the late commit must really reach the graph"
    assert new.state() == [100, 101]


@pytest.mark.parametrize(("kind", "landed"), [("hold", 0), ("stall", 1)])
def test_committed_settles_a_commit_that_raised(rig, kind, landed):
    ledger = Ledger().connect(rig.proxied, attempts=1, step_timeout=1)
    ledger.commit(0)
    fail_to_commit(rig, ledger, 5, kind)
    assert ledger.writer.committed(ledger.session) == 1 + landed
    rig.release()
    assert ledger.state() == [5 * landed] * 2


def test_a_replaced_writer_is_refused_for_good(rig):
    old = Ledger().connect(rig.direct)
    old.commit(1)
    new = Ledger(old.name).connect(rig.direct, initialise=False)
    assert new.commit(2) == 2
    for _ in range(2):
        with pytest.raises(SupersededError, match="its own name"):
            old.commit(100)
    assert (new.commit(4), new.state()) == (3, [4, 7])


def test_several_writers_lose_no_update(rig):
    shared = fresh_name()
    ledgers = [Ledger(shared=shared).connect(rig.proxied) for _ in range(4)]
    rig.to_ps.inject("duplicate", "RunStep", skip=20, times=30)
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda ledger: [ledger.commit(1) for _ in range(40)][-1], ledgers)
    assert list(counts) == [40] * 4 and ledgers[0].state() == [1, 160]


def test_a_reader_never_sees_half_of_a_large_commit(rig, graph):
    with tf.device(PS):
        blob = tf.Variable(b"", use_resource=True)
        version = tf.Variable(0, dtype=tf.int64, use_resource=True)
        new = tf.placeholder(tf.string, [])
        writer = ExactlyOnce(fresh_name(), lambda: (blob.assign(new), version.assign_add(1)))
    read = read_between_commits({"blob": blob, "version": version})
    with rig.proxied.session("ps") as session, ThreadPoolExecutor(1) as pool:
        session.run(tf.global_variables_initializer())
        writer.commit(session, {new: bytes([1]) * 30_000_000})
        rig.to_ps.inject("drop_reply", "RunStep", times=2)
        commits = pool.submit(
            lambda: [writer.commit(session, {new: bytes([n]) * 30_000_000}) for n in (2, 3)]
        )
        done = False
        while not done:
            done, seen = commits.done(), session.run(read)
            assert seen["blob"].count(bytes([seen["version"]])) == 30_000_000
    assert commits.result() == [2, 3] and seen["version"] == 3


def test_a_session_that_could_split_a_commit_is_refused(rig):
    ledger = Ledger()
    with tf.Session(rig.direct.target("worker"), ledger.graph) as ledger.session:
        ledger.session.run(ledger.initialise)
        with pytest.raises(ValueError, match="whose target is that task"):
            ledger.commit(1)
        assert ledger.state() == [0, 0]


def test_writes_that_cannot_be_guarded_are_refused(graph):
    with tf.device(PS):
        here = tf.Variable(0, use_resource=True)
    with tf.device(WORKER):
        there = tf.Variable(0, use_resource=True)
    early = here.assign_add(1)
    for build, cause in (
        (lambda: early, "made beforehand"),
        (lambda: [early, here.assign(2)], "made beforehand"),
        (lambda: None, "return them"),
        (lambda: [here.assign(1), there.assign(1)], "one task only"),
    ):
        with pytest.raises(ValueError, match=cause):
            ExactlyOnce("writer", build, device=PS)


def test_a_writer_leaves_the_eager_runtime_unstarted_since_that_would_take_every_card():
    program = """
from tests.tf1compat.session.test_exactly_once import Ledger
Ledger()
from tensorflow.python.eager import context
print(context.context()._context_handle)
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert said.stdout == "None\n", said.stderr
