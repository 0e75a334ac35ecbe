"""A real ps and a real worker in this process, with a fault proxy on every link between them."""

import itertools
from unittest import mock

import numpy as np

from tests.tf1compat.proxy import Proxy
from tf1compat import Cluster, ExactlyOnceGradients, tf
from tf1compat.cluster import servers

PS, WORKER = "/job:ps/task:0", "/job:worker/task:0"
_numbers = itertools.count()


class Rig:
    """`to_ps` and `to_worker` carry what the tasks send each other, and what clients send them.

    The servers are TensorFlow's plain ones, so that every repeated request aborts its step.
    """

    def __init__(self):
        with Cluster.local({"ps": 1, "worker": 1}) as self.direct:
            ps, worker = self.direct.jobs["ps"], self.direct.jobs["worker"]
            self.to_ps, self.to_worker = Proxy(ps[0]), Proxy(worker[0])
            plain_server({"ps": ps, "worker": [self.to_worker.address]}, "ps")
            plain_server({"ps": [self.to_ps.address], "worker": worker}, "worker")
        self.proxied = Cluster({"ps": [self.to_ps.address], "worker": [self.to_worker.address]})

    @property
    def injected(self):
        return self.to_ps.injected + self.to_worker.injected

    def clear(self):
        self.to_ps.clear()
        self.to_worker.clear()

    def release(self, step_seconds=10):
        return self.to_ps.release(step_seconds) + self.to_worker.release(step_seconds)

    def close(self):
        """End the calls that still wait in the proxies, which would hold up the process's exit."""
        self.to_ps.close()
        self.to_worker.close()


def plain_server(jobs, job):
    with mock.patch.object(servers, "_harden"):
        servers.confined_server(jobs, job)


def fresh_name():
    return f"name{next(_numbers)}"


class Regression:
    """A small network with an embedding, trained with Adam. Its variables are on the ps."""

    def __init__(self, cluster, use_resource=True, graph=None):
        self.graph, rng = graph or tf.Graph(), np.random.RandomState(0)
        scope = fresh_name()

        def weight(name, *shape):
            start = rng.normal(size=shape).astype(np.float32)
            return tf.get_variable(f"{scope}/{name}", initializer=start, use_resource=use_resource)

        with self.graph.as_default(), self.graph.container(scope):  # noqa: SIM117
            with tf.device(cluster.device_setter("worker")):
                self.x = tf.placeholder(tf.float32, [8, 4])
                offsets = tf.gather(weight("table", 5, 6), [0, 1, 1, 3, 0, 2, 2, 1])
                hidden = tf.tanh(tf.matmul(self.x, weight("first", 4, 6)) + offsets)
                error = tf.matmul(hidden, weight("second", 6, 1)) - self.x[:, :1]
                self.loss = tf.reduce_mean(tf.square(error))
                self.steps = tf.train.create_global_step()
                adam = tf.train.AdamOptimizer(0.05)
                self.update = ExactlyOnceGradients(
                    scope, adam, adam.compute_gradients(self.loss), self.steps
                )
                self.plain_update = adam.minimize(self.loss, self.steps)
                self.variables = tf.global_variables()
                self.initialise = tf.global_variables_initializer()

    def feed(self, step):
        return {self.x: np.random.RandomState(step).normal(size=(8, 4))}

    def step(self, session, step):
        return self.update.step(session, self.loss, self.feed(step))

    def state(self, session):
        """The bits of every weight, of Adam's moments and of the step count."""
        return [np.asarray(value).tobytes() for value in session.run(self.variables)]
