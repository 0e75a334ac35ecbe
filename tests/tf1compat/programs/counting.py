"""An ordinary program that trains in one of five ways, and whose updates can be told apart.

Each attempt at a step has a number, and adds 1 at that place of a vector on each of two ps tasks.
The vectors are in no checkpoint, so they keep the evidence when a session is made again. The loss
is the attempt's number. The arguments are the way, the cluster as JSON, the steps and a folder.
"""

import functools
import json
import os
import sys

import tensorflow.compat.v1 as tf

way, jobs, steps, folder = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
tf.disable_v2_behavior()
returned, errors = {}, []
OWN = "/job:chief/task:0"


def build():
    number = tf.placeholder(tf.int32, [], "number")
    vectors = []
    for task in range(2):
        with tf.device(f"/job:ps/task:{task}"):
            zeros = tf.zeros([20 * steps])
            vectors.append(
                tf.Variable(
                    zeros, trainable=False, collections=[], name=f"v{task}", use_resource=task > 0
                )
            )
    place = tf.one_hot(number, 20 * steps)
    loss = tf.cast(number, tf.float32) - sum(tf.reduce_sum(v * place) for v in vectors)
    optimizer, hooks = tf.train.GradientDescentOptimizer(1.0), [Numbering(number, loss)]
    if way == "synchronous":
        optimizer = tf.train.SyncReplicasOptimizer(optimizer, 1)
    with tf.control_dependencies([loss]):
        pairs = [(-place, vector) for vector in vectors]
    train = optimizer.apply_gradients(pairs, tf.train.get_or_create_global_step())
    if way == "synchronous":
        hooks.append(optimizer.make_session_run_hook(True, num_tokens=0))
    return number, loss, train, hooks


class Numbering(tf.train.SessionRunHook):
    def __init__(self, number, loss):
        self.number, self.loss, self.attempt = number, loss, None

    def after_create_session(self, session, coord):
        if self.attempt is not None:
            errors.append([self.attempt, "a new session"])

    def before_run(self, context):
        self.attempt = begin(self.attempt)
        return tf.train.SessionRunArgs(self.loss, {self.number: self.attempt})

    def after_run(self, context, values):
        returned[self.attempt] = float(values.results)
        if len(returned) == steps:
            context.request_stop()


def begin(previous):
    """The first step runs before any fault is set."""
    if previous == 0:
        print("under way", flush=True)
        input()
    return 0 if previous is None else previous + 1


def loop(target):
    with tf.device(tf.train.replica_device_setter(cluster=jobs, worker_device=OWN)):
        number, loss, train, _ = build()
    with tf.Session(target) as session:
        session.run(tf.global_variables_initializer())
        attempt = None
        while len(returned) < steps:
            attempt = begin(attempt)
            try:
                returned[attempt] = float(session.run([loss, train], {number: attempt})[0])
            except (tf.errors.AbortedError, tf.errors.UnavailableError) as error:
                errors.append([attempt, error.message.rpartition("tf1compat: ")[2]])


def monitored(target):
    with tf.device(tf.train.replica_device_setter(cluster=jobs, worker_device=OWN)):
        _, _, train, hooks = build()
    with tf.train.MonitoredTrainingSession(target, checkpoint_dir=folder, hooks=hooks) as session:
        while not session.should_stop():
            session.run(train)


def estimate():
    def model_fn(features, mode):
        _, loss, train, hooks = build()
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train, training_hooks=hooks)

    os.environ["TF_CONFIG"] = json.dumps({"cluster": jobs, "task": {"type": "chief", "index": 0}})
    data = functools.partial(tf.constant, 0)
    specs = tf.estimator.TrainSpec(data, 10**9), tf.estimator.EvalSpec(data)
    tf.estimator.train_and_evaluate(tf.estimator.Estimator(model_fn, folder), *specs)


if way == "client":
    loop(f"grpc://{jobs['chief'][0]}")
elif way == "estimator":
    estimate()
else:
    server = tf.train.Server(jobs, "chief")
    (loop if way == "loop" else monitored)(server.target)
print("report:", json.dumps({"returned": returned, "errors": errors}), flush=True)
