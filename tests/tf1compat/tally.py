"""Run programs/counting.py on a cluster whose every link has a fault proxy, and judge its updates."""

import contextlib
import json
from typing import NamedTuple

from tests.tf1compat.proxy import Proxy
from tf1compat import Cluster, tf

WAYS = ("loop", "client", "monitored", "synchronous", "estimator")


class Tally(NamedTuple):
    """`wrong`: the steps that returned although they counted twice, in part or not at all."""

    faults: int
    errors: list
    wrong: list
    output: str


class Links(NamedTuple):
    to_ps: Proxy
    to_other_ps: Proxy
    to_chief: Proxy


def tally(start, way, steps, folder, spoil):
    """`start(*arguments)` starts the program, and `spoil(links)` plans the faults."""
    with Cluster.local({"ps": 2, "chief": 1}) as real, contextlib.ExitStack() as stack:
        addresses = [*real.jobs["ps"], *real.jobs["chief"]]
        links = Links(*(stack.enter_context(Proxy(address)) for address in addresses))

        def seen_by(task):
            known = [a if i == task else links[i].address for i, a in enumerate(addresses)]
            return Cluster({"ps": known[:2], "chief": known[2:]})

        for index in range(2):
            seen_by(index).start_server("ps", index)
        if way == "client":
            seen_by(2).start_server("chief")
        vectors = [_Vector(real, index, 20 * steps) for index in range(2)]
        program = start(
            way, json.dumps(seen_by(None if way == "client" else 2).jobs), steps, folder
        )
        program.until_it_says("under way")
        spoil(links)
        program.press_enter()
        output = program.finish(seconds=180 + 5 * steps)
        for link in links:
            link.clear()
            link.release(0.1)
        counts = [vector.read() for vector in vectors]
    report = json.loads(output.partition("report:")[2].splitlines()[0])
    wrong = _wrong(way, report, counts)
    return Tally(sum(link.injected for link in links), report["errors"], wrong, output)


def _wrong(way, report, counts):
    # After an error, SyncReplicasOptimizer may drop a gradient as stale, or average two.
    first_error = min([attempt for attempt, _ in report["errors"]], default=len(counts[0]))
    wrong = []
    for attempt, loss in report["returned"].items():
        applied = [float(vector[int(attempt)]) for vector in counts]
        lenient = way == "synchronous" and int(attempt) >= first_error
        if loss != int(attempt) or (max(applied) > 1 if lenient else applied != [1, 1]):
            wrong.append((attempt, loss, applied))
    return wrong


class _Vector:
    def __init__(self, cluster, index, size):
        with tf.Graph().as_default() as graph, tf.device(f"/job:ps/task:{index}"):
            self._variable = tf.Variable(tf.zeros([size]), name=f"v{index}", use_resource=index > 0)
        config = tf.ConfigProto(device_filters=[f"/job:ps/task:{index}"])
        self._session = tf.Session(cluster.target("ps", index), graph, config)
        self._session.run(self._variable.initializer)

    def read(self):
        with self._session:
            return self._session.run(self._variable)
