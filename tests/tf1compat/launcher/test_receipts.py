"""An unmodified program's update counts once, or the program is told. `soak` does this at length."""

import functools

import numpy as np
import pytest

from tests.tf1compat.rig import PS, WORKER
from tests.tf1compat.tally import tally
from tf1compat import tf
from tf1compat.core.internals import BaseSession
from tf1compat.launcher.receipts import receipt_for

# Longer than TensorFlow sends a request again.
OUTAGE = ["drop_request"] * 11


@pytest.fixture
def count(fork, tmp_path):
    def count(way, steps, spoil, launcher):
        return tally(
            functools.partial(fork, "counting.py", launcher=launcher), way, steps, tmp_path, spoil
        )

    return count


def test_repeated_and_lost_requests_are_absorbed(count):
    def spoil(links):
        faults = ["duplicate", "drop_reply", None, "drop_request", None, "hold", None]
        links.to_ps.follow(faults * 4, ("RunGraph", "RecvTensor"))
        links.to_chief.follow(faults * 4, "RecvTensor")

    found = count("loop", 21, spoil, {})
    assert (found.faults, found.errors, found.wrong) == (32, [], [])
    assert "was complete and counts once" in found.output


def repeat_steps(links):
    links.to_chief.follow(["duplicate", "drop_reply", None] * 2, "RunStep")


def test_plain_tensorflow_aborts_a_step_that_reaches_its_master_twice(count):
    found = count("client", 5, repeat_steps, None)
    assert ["RunStep (Master) request was received twice" in e for _, e in found.errors] == [
        True
    ] * 4


def test_the_launcher_absorbs_that(count):
    found = count("client", 5, repeat_steps, {})
    assert (found.faults, found.errors, found.wrong) == (4, [], [])


def cut_off_one_ps(links):
    links.to_other_ps.follow([None, None, *OUTAGE], "RunGraph")


def test_a_plain_loop_is_told_what_happened_and_what_to_do(count):
    found = count("loop", 5, cut_off_one_ps, {})
    ((attempt, said),) = found.errors
    assert (attempt, found.wrong) == (3, [])
    assert "in whole or in part, so it was not retried: restore the last checkpoint" in said


@pytest.mark.parametrize("way", ["monitored", "synchronous", "estimator"])
@pytest.mark.slow
def test_tensorflows_own_loops_recover(count, way):
    found = count(way, 6, cut_off_one_ps, {})
    assert found.errors and found.wrong == []
    assert "A step on /job:chief/task:0 failed: a task cannot be reached" in found.output


def test_a_retry_on_request_warns(count):
    found = count("loop", 5, cut_off_one_ps, {"writes": "retry"})
    assert found.errors == [] and "may have been applied partly or twice" in found.output


def test_a_receipt_gives_back_what_the_step_fetched_and_only_for_that_step(rig, graph):
    with tf.device(PS):
        total = tf.Variable(np.eye(2), use_resource=True)
        added = tf.cond(tf.constant(True), lambda: total.assign_add(np.eye(2)), total.read_value)
    with tf.device(WORKER):
        fetches = [added * 1, tf.constant(["a", "é"]), tf.constant(True), tf.zeros([0, 3], tf.int8)]
    graph.finalize()
    assert receipt_for(graph, [], fetches[1:]) is None, "it only reads"
    receipt = receipt_for(graph, [], fetches)
    assert graph.finalized and receipt is receipt_for(graph, [], fetches)
    with tf.Session(rig.direct.target("worker")) as session:
        session.run(total.initializer)
        run = functools.partial(BaseSession._do_run, session, None)
        with receipt.ticket() as ticket, receipt.ticket() as concurrent:
            assert receipt.values(run([], receipt.reads, ticket, None, None), ticket) is None
            fetched = run(receipt.writes, fetches, ticket, None, None)
            run(receipt.writes, fetches, concurrent, None, None)
            kept = receipt.values(run([], receipt.reads, ticket, None, None), ticket)
        with receipt.ticket() as later:
            assert receipt.values(run([], receipt.reads, later, None, None), later) is None
    assert repr(kept) == repr(fetched) and kept[0].tolist() == [[2, 0], [0, 2]]


def test_a_program_that_assigns_its_variables_one_by_one_does_not_grow_its_graph(graph):
    assignments = [tf.Variable(0).initializer for _ in range(40)]
    first = [receipt_for(graph, [op], []) for op in assignments]
    assert first[0] and not any(first[20:]) and receipt_for(graph, assignments[-1:], [])
