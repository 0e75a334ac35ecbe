"""An ordinary ps and worker, each on a host of its own. The ps comes late.

Run it in a new network namespace. It prints what it got, and whether that crossed the link as it is.
The other host also has a server that is for its own user alone.
"""

import multiprocessing
import socket
import time

import tensorflow.compat.v1 as tf

from tests.tf1compat.hosts import become_a_host, link_to
from tf1compat import confined_server
from tf1compat.access.greeting import why_unreachable
from tf1compat.access.proof import Access

HERE, THERE = ("192.0.2.1", "fd00:db8::1"), ("192.0.2.2", "fd00:db8::2")
JOBS = {"ps": [f"{THERE[0]}:2222"], "worker": [f"{HERE[0]}:2222"]}
WORDS, EVERY_PROTOCOL = b"the clips of a private goal", socket.htons(3)
tf.disable_v2_behavior()


def serve():
    become_a_host()
    apart.set()
    confined_server({"ps": ["localhost:2223"]})
    asking.wait()
    time.sleep(0.3)
    tf.train.Server(JOBS, "ps").join()


fork = multiprocessing.get_context("fork")
apart, asking = fork.Event(), fork.Event()
ps = fork.Process(target=serve, daemon=True)
ps.start()
apart.wait()
families = len(link_to(ps.pid, HERE, THERE))
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, EVERY_PROTOCOL)
link.bind(("here", 0))

worker = tf.train.Server(JOBS, "worker")
with tf.device("/job:ps"):
    kept = tf.Variable(WORDS)
with tf.device("/job:worker"):
    length = tf.strings.length(kept)
asking.set()
with tf.Session(worker.target) as session:
    session.run(kept.initializer)
    print("through the worker:", session.run(length))
with tf.Session(f"grpc://{JOBS['ps'][0]}") as session:
    print("from the ps:", session.run(kept).decode())
    print("the worker's cluster:", [job.tasks[0] for job in worker.server_def.cluster.job])
tf.Session.reset(worker.target)

link.setblocking(False)
seen = b""
try:
    while True:
        seen += link.recv(70_000)
except BlockingIOError:
    print("readable on the link:", WORDS in seen)
answers = {why_unreachable(host, 2223, 60, Access(exposed=True)) for host in THERE[:families]}
print("the confined server:", *answers)
ps.kill()
