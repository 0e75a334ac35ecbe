"""`train_and_evaluate` on a chief, a worker, a ps and an evaluator, and then on a chief alone.

The arguments are a folder, the cluster as JSON, and the address behind the proxy that the ps is at.
"""

import functools
import json
import os
import sys
from pathlib import Path

import psutil
import tensorflow as tf

import tf1compat
from tests.tf1compat.programs.forked_tasks import is_behind_a_gate, run_all, wait_for_file

folder, jobs, real_ps = Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3]
estimator = tf.estimator


class Meet(estimator.SessionRunHook):
    """Let the worker start once there are variables, and the chief finish after it."""

    def __init__(self, job):
        self.job = job

    def after_create_session(self, session, coord):
        print("guarded:", is_behind_a_gate(jobs[self.job][0]))
        (folder / f"{self.job} is ready").touch()
        wait_for_file(folder, "worker is done" if self.job == "chief" else "fault is set")

    def end(self, session):
        (folder / f"{self.job} is done").touch()


def model_fn(features, mode):
    loss = tf.square(tf.get_variable("w", initializer=0.0) - features)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(loss, tf.train.get_global_step())
    return estimator.EstimatorSpec(mode, loss=loss, train_op=train)


def data():
    return tf.data.Dataset.from_tensors(1.0).repeat(10)


def run(job, alone=False):
    tf1compat.install(exit_with_workers=True, rejoin_timeout=1, in_process=alone)
    cluster = {**jobs, "ps": [real_ps]} if job == "ps" else jobs
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}})
    if job == "worker":
        wait_for_file(folder, "chief is ready")
    config = estimator.RunConfig(experimental_max_worker_delay_secs=0)
    model = estimator.Estimator(model_fn, str(folder / ("alone" if alone else "model")), config)
    # The data ends before `max_steps`, so that an evaluator left to itself would never end.
    training = estimator.TrainSpec(data, 1000, [] if alone else [Meet(job)])
    evaluation = estimator.EvalSpec(data, 1, start_delay_secs=0, throttle_secs=1)
    estimator.train_and_evaluate(model, training, evaluation)
    print("sockets", len(psutil.Process().net_connections()))


tasks = {job: functools.partial(run, job) for job in ("chief", "worker", "ps", "evaluator")}
run_all({**tasks, "alone": functools.partial(run, "chief", alone=True)}, folder)
