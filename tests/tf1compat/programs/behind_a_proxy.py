"""A ps and a worker on two hosts, with a proxy in their environment that leads nowhere.

The arguments are the variable that names the proxy, and `tensorflow` or `library` for the API.
The library's cluster has the secret in the third.
"""

import json
import multiprocessing
import os
import socket
import sys
import threading

import tensorflow.compat.v1 as tf

import tf1compat
from tests.tf1compat.hosts import become_a_host, link_to

variable, api, *secret = sys.argv[1:]
HERE, THERE = ("192.0.2.1", "fd00:db8::1"), ("192.0.2.2", "fd00:db8::2")
JOBS = {"ps": [f"{THERE[0]}:2222"], "worker": [f"{HERE[0]}:2222"]}
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]
os.environ.update({variable: f"http://{HERE[0]}:3128", "NO_PROXY": "intranet.invalid"})
tf.disable_v2_behavior()


def start(job):
    if api == "library":
        return tf1compat.Cluster(JOBS, secret=secret[0]).start_server(job)
    return tf.train.Server(JOBS, job)


def serve():
    become_a_host()
    apart.set()
    linked.wait()
    server = start("ps")
    serving.set()
    server.join()


def swallow():
    connection = proxy.accept()[0]
    print("the proxy was asked to", connection.recv(100).decode().partition(" HTTP")[0], flush=True)
    threading.Event().wait()


fork = multiprocessing.get_context("fork")
apart, linked, serving = fork.Event(), fork.Event(), fork.Event()
ps = fork.Process(target=serve, daemon=True)
ps.start()
apart.wait()
link_to(ps.pid, HERE, THERE)
linked.set()
proxy = socket.socket()
proxy.bind((HERE[0], 3128))
proxy.listen()
threading.Thread(target=swallow, daemon=True).start()
serving.wait()

worker = start("worker")
with tf.device("/job:worker"):
    fed = tf.placeholder(tf.float32, [])
    on_the_worker = fed + 1
with tf.device("/job:ps"):
    product = on_the_worker * 2
if api == "library":
    session = tf1compat.Cluster(JOBS, secret=secret[0]).session("worker")
else:
    session = tf.Session(f"grpc://{JOBS['worker'][0]}")
print("got", session.run(product, {fed: 2}))
print(json.dumps([value for name, value in os.environ.items() if name.startswith("no_")]))
ps.kill()
