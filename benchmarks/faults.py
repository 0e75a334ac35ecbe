"""Training under injected faults, and the cost of being ready for them.

Each measurement runs in a child process, `python -m benchmarks.faults NAME`, on both runtimes.
"""

from __future__ import annotations

import functools
import json
import logging
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

import tf1compat
from benchmarks.harness import Figure, measure, python

RUNS, STEPS = 20, 60
ROUNDS = 3000
LAUNCHED_STEPS, CACHED_STEPS = 100, 3000


def soak(scratch: Path) -> Iterator[Figure]:
    """Training through a ps under random faults: with `ExactlyOnce`, and as unmodified programs."""
    yield from _exactly_once()
    yield from _unmodified()


def _exactly_once() -> Iterator[Figure]:
    """Adam, a random fault in every step; the weights against a fault-free run's."""
    for runtime, found in _on_both_runtimes("soak"):
        yield Figure(f"{runtime}: faults injected", found["faults"], at_least=1000)
        yield Figure(f"{runtime}: retries", found["retries"])
        yield Figure(f"{runtime}: failed runs", found["failed"], at_most=0)
        yield Figure(f"{runtime}: steps with a wrong weight", found["wrong"], at_most=0)


def _unmodified() -> Iterator[Figure]:
    """Unmodified programs under the launcher's defaults, with faults on every link."""
    for runtime, found in _on_both_runtimes("launched"):
        for way, (faults, absorbed, raised, wrong) in found.items():
            yield Figure(f"{runtime}, {way}: faults injected", faults, at_least=LAUNCHED_STEPS)
            yield Figure(f"{runtime}, {way}: faults absorbed", absorbed)
            yield Figure(f"{runtime}, {way}: faults raised", raised)
            yield Figure(f"{runtime}, {way}: wrong updates with no error", wrong, at_most=0)


def cache_memory(scratch: Path) -> Iterator[Figure]:
    """The growth of a ps and a worker that cache their responses, and send 1 MB each way a step."""
    for runtime, found in _on_both_runtimes("memory"):
        yield Figure(f"{runtime}: growth in {CACHED_STEPS:,} steps, MB", found["MB"], at_most=100)


def retry_overhead(scratch: Path) -> Iterator[Figure]:
    """A small training step in a retrying session against a plain one, when nothing fails."""
    for runtime, found in _on_both_runtimes("overhead"):
        for place, (plain, ratio) in found.items():
            yield Figure(f"{runtime}, {place}: plain step, microseconds", 1e6 * plain)
            yield Figure(f"{runtime}, {place}: overhead, %", 100 * (ratio - 1), at_most=3)


def _on_both_runtimes(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for runtime, legacy in (("current", False), ("legacy", True)):
        yield runtime, json.loads(measure(python(legacy), "-m", __name__, name).output)


def _soak() -> dict[str, Any]:
    from tests.tf1compat.rig import Regression, Rig

    logging.getLogger("tf1compat").setLevel(logging.ERROR)
    rig, rng, failed, wrong = Rig(), random.Random(0), 0, 0
    model, expected = Regression(rig.direct), []
    with rig.direct.session("worker", graph=model.graph) as session:
        session.run(model.initialise)
        for step in range(STEPS):
            model.step(session, step)
            expected.append(model.state(session))
    policy = tf1compat.RetryPolicy(step_timeout=2)
    for _ in range(RUNS):
        with rig.proxied.session("worker", graph=model.graph, retry=policy) as session:
            try:
                session.run(model.initialise)
                for step in range(STEPS):
                    # With each proxy, the number of calls that a step makes through it.
                    proxy, skip = rng.choice([(rig.to_ps, 5), (rig.to_worker, 2)])
                    kind = rng.choice(["duplicate", "drop_reply", "drop_request", "hold"])
                    proxy.inject(kind, skip=rng.randrange(skip), times=rng.choice([1, 1, 2]))
                    model.step(session, step)
                    rig.clear()
                    if step % 5 == 4:
                        rig.release(step_seconds=0.3)
                    wrong += model.state(session) != expected[step]
            except (tf1compat.tf.errors.OpError, tf1compat.SupersededError) as error:
                print(error, file=sys.stderr)
                failed += 1
                rig.clear()
    rig.close()
    retries = tf1compat.retry_count()
    return {"faults": rig.injected, "retries": retries, "failed": failed, "wrong": wrong}


def _launched() -> dict[str, Any]:
    from tests.forked import Forked
    from tests.tf1compat.tally import WAYS, tally

    found, start = {}, functools.partial(Forked, "counting.py", launcher={})
    for way in WAYS:
        with tempfile.TemporaryDirectory() as folder:
            result = tally(start, way, LAUNCHED_STEPS, folder, _spoil)
        # An outage is one fault, however many times TensorFlow sends the request into it.
        faults = result.faults - (len(_OUTAGE) - 1) * _OUTAGES
        raised = len(result.errors)
        found[way] = faults, faults - raised, raised, len(result.wrong)
    return found


_OUTAGE, _OUTAGES = ["drop_request"] * 11, 2


def _spoil(links: Any) -> None:
    """A fault in about every fifth call, and early on, outages that outlast TensorFlow's resends."""
    rng = random.Random(0)
    kinds = ["duplicate", "drop_reply", "drop_request", "hold", *[None] * 16]
    for link in links:
        plan = [rng.choice(kinds) for _ in range(50 * LAUNCHED_STEPS)]
        for number in range(_OUTAGES if link is links.to_other_ps else 0):
            plan[40 + 60 * number : 40 + 60 * number] = _OUTAGE
        link.follow(plan)


def _memory() -> dict[str, Any]:
    import psutil

    tf = tf1compat.tf
    with tf1compat.Cluster.local({"ps": 1, "worker": 1}) as cluster:
        for job in cluster.jobs:
            cluster.start_server(job)
        with tf.device(cluster.device_setter("worker")):
            weights = tf.Variable(tf.zeros([2**18]))
            train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.nn.l2_loss(weights - 1))
        tf1compat.install()
        with tf.Session(cluster.target("worker")) as session:
            session.run(weights.initializer)
            sizes = []
            for steps in (200, CACHED_STEPS):
                for _ in range(steps):
                    session.run(train)
                sizes.append(psutil.Process().memory_info().rss)
    return {"MB": (sizes[1] - sizes[0]) / 1e6}


def _overhead() -> dict[str, Any]:
    from tests.tf1compat.rig import Regression

    tf, found = tf1compat.tf, {}
    with tf1compat.Cluster.local({"ps": 1, "worker": 1}) as cluster:
        for job in cluster.jobs:
            cluster.start_server(job)
        model = Regression(cluster)
        # Both go through the socket, as the client of a server in another process has to.
        config = tf.ConfigProto(allow_soft_placement=True)
        config.rpc_options.use_rpc_for_inprocess_master = True
        target = cluster.target("worker")
        ours = cluster.session("worker", graph=model.graph, device="cpu")
        found["cluster"] = _compare(model, tf.Session(target, model.graph, config), ours)
    model = Regression(cluster, graph=tf1compat.local_graph())
    ours = tf1compat.Session(graph=model.graph, device="cpu")
    found["local"] = _compare(model, tf.Session("", model.graph, config), ours)
    return found


def _compare(model: Any, plain: Any, ours: Any) -> tuple[float, float]:
    """Return a plain step's seconds, and the median ratio of ours to it.

    The two take turns step by step, in random order, so that the machine's noise hits both alike.
    """
    rng, feed = random.Random(0), model.feed(0)
    seconds: dict[Any, list[float]] = {plain: [], ours: []}
    with plain, ours:
        for session in seconds:
            session.run(model.initialise)
        for _ in range(ROUNDS):
            for session in rng.sample([plain, ours], 2):
                started = time.perf_counter()
                session.run([model.loss, model.plain_update], feed)
                seconds[session].append(time.perf_counter() - started)
    ratios = [mine / theirs for mine, theirs in zip(seconds[ours], seconds[plain])]
    return statistics.median(seconds[plain]), statistics.median(ratios)


ALL = [soak, cache_memory, retry_overhead]

if __name__ == "__main__":
    tf1compat.load(quiet=True)
    parts = {"soak": _soak, "launched": _launched, "memory": _memory, "overhead": _overhead}
    print(json.dumps(parts[sys.argv[1]]()))
