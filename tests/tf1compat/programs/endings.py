"""Small clusters side by side, each of which trains synchronously and ends in its own way."""

import contextlib
import functools
import sys
import time

import tensorflow as tf

import tf1compat
from tests.tf1compat.programs.forked_tasks import run_all

# Longer than it takes to give a round up: about seven looks, a second apart.
SLOW_SECONDS = 12


def dawdle(tensor):
    """The tensor, late in the third step."""

    def sleep(value, step):
        time.sleep(SLOW_SECONDS if step == 2 else 0)
        return value

    late = tf.py_func(sleep, [tensor, tf.train.get_global_step()], tf.float32)
    return tf.reshape(late, [])


class SlowUpdate(tf.train.GradientDescentOptimizer):
    def apply_gradients(self, pairs, step):
        with tf.device("/job:worker/task:0"):
            pairs = [(dawdle(gradient), variable) for gradient, variable in pairs]
        return super().apply_gradients(pairs, step)


def serve(jobs, **options):
    tf1compat.install(**options)
    tf.train.Server(jobs, "ps").join()
    print("past the join")


def work(jobs, index, steps, needed, slow="", **options):
    tf1compat.install(**options)
    server = tf.train.Server(jobs, "worker", index)
    own = f"/job:worker/task:{index}"
    with tf.device(tf.train.replica_device_setter(cluster=jobs, worker_device=own)):
        step = tf.train.get_or_create_global_step()
        weight = tf.get_variable("w", initializer=0.0)
        target = dawdle(1.0) if slow == "gradient" and index == 1 else 1.0
        plain = (SlowUpdate if slow == "update" else tf.train.GradientDescentOptimizer)(0.25)
        optimizer = tf.train.SyncReplicasOptimizer(plain, needed)
        train = optimizer.minimize(tf.square(weight - target), step)
    hook = optimizer.make_session_run_hook(index == 0, num_tokens=0)
    # Or a worker that is up before its chief would sleep for 30 s.
    tf.train.SessionManager.__init__ = functools.partialmethod(
        tf.train.SessionManager.__init__, recovery_wait_secs=0.5
    )
    with tf.train.MonitoredTrainingSession(server.target, index == 0, hooks=[hook]) as session:
        for _ in range(steps):
            session.run(train)
        print("reached", *session.run([step, weight]), flush=True)
        if index == 0:
            time.sleep(1)  # Its end closes the queue, from which the others take their last token.


def wait_on_a_shared_queue(jobs):
    server = tf.train.Server(jobs, "ps")
    with tf.device("/job:ps"):
        take = tf.FIFOQueue(1, tf.int32, shared_name="done").dequeue()
    tf.Session(server.target, config=tf.ConfigProto(device_filters=["/job:ps"])).run(take)


def drop_in(jobs):
    tf.train.Server(jobs, "worker")
    time.sleep(3)


def main(folder):
    tf1compat.install(rejoin_timeout=1)
    tasks, task = {}, functools.partial
    with contextlib.ExitStack() as ports:

        def cluster(name, steps, *how):
            sizes = {"ps": 1, "worker": len(steps)}
            jobs = ports.enter_context(tf1compat.Cluster.local(sizes)).jobs
            for index, count in enumerate(steps if how else []):
                tasks[f"{name} worker {index}"] = task(work, jobs, index, count, *how)
            return jobs

        tasks["uneven ps"] = task(serve, cluster("uneven", [9, 9, 2], 3), exit_with_workers=True)
        jobs = cluster("slow", [4, 4, 0], 2, "gradient")
        tasks["slow ps"] = task(serve, jobs, exit_with_workers=True)
        tasks["update ps"] = task(
            serve, cluster("update", [4, 4], 2, "update"), exit_with_workers=True
        )
        tasks["alone"] = task(work, cluster("alone", [9, 9]), 0, 9, 2, in_process=True)
        tasks["unvisited"] = task(serve, cluster("", [0]), exit_with_workers=True, ready_timeout=2)
        for name, waiter in (("ps stays", serve), ("queue stays", wait_on_a_shared_queue)):
            jobs = cluster(name, [0])
            tasks[f"{name} visitor"], tasks[name] = task(drop_in, jobs), task(waiter, jobs)
        run_all(tasks, folder)


main(sys.argv[1])
