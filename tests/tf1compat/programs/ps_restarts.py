"""A plain loop whose ps is killed between two steps, and started again. Argument: the cluster."""

import json
import multiprocessing
import sys
import threading

import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
jobs = json.loads(sys.argv[1])


def serve(turn):
    turn.wait()
    tf.train.Server(jobs, "ps").join()


def attempt(name, session):
    try:
        print(f"{name}: got", session.run(train))
    except tf.errors.OpError as error:
        print(f"{name}: {type(error).__name__}:", error.message.rpartition("tf1compat: ")[2])


fork = multiprocessing.get_context("fork")
turns = [fork.Event(), fork.Event()]
lives = [fork.Process(target=serve, args=(turn,), daemon=True) for turn in turns]
for life in lives:
    life.start()
turns[0].set()
server = tf.train.Server(jobs, "worker")
with tf.device("/job:ps/task:0"):
    weight = tf.Variable(1.0)
with tf.device("/job:worker/task:0"):
    doubled = weight * 2
with tf.device("/job:ps/task:0"):
    train = weight.assign(doubled)

first = tf.Session(server.target)
first.run(weight.initializer)
attempt("before", first)
lives[0].kill()
lives[0].join()
threading.Timer(4, turns[1].set).start()
attempt("meanwhile", first)
attempt("afterwards", first)
second = tf.Session(server.target)
attempt("new session", second)
second.run(weight.initializer)
attempt("restored", second)
lives[1].kill()
