"""Run in a new network namespace: start servers, and say which ones a second namespace reaches."""

import contextlib
import importlib
import json
import os
import socket
import subprocess
import sys
import time
from unittest import mock

import tf1compat
from tests.commands import ROOT
from tests.tf1compat.hosts import link_to
from tf1compat import Cluster, legacy
from tf1compat.cluster.access import admission, confinement, packets
from tf1compat.cluster.servers import keep_for_good
from tf1compat.core import network

NOBODY = 65534
HERE, THERE = ("192.0.2.1", "fd00:db8::1"), ("192.0.2.2", "fd00:db8::2")
# Further addresses of the other side, from which it plays further hosts.
FRIEND, STRANGER = ("192.0.2.130", "fd00:db8::1:2"), ("192.0.2.3", "fd00:db8::3")
# The other host. It visits a server, connects to one, or waits to be hung up on.
VISITOR = """
import functools, socket, sys
from tf1compat.core import network
connect = socket.create_connection
print("ready", flush=True)
for line in sys.stdin:
    verb, host, port, source = line.split()
    socket.create_connection = functools.partial(connect, source_address=(source, 0))
    if verb == "visit":
        try:  # The kernel answers at once or never; a busy server may take its time.
            socket.create_connection((host, int(port)), 0.3).close()
            print(network.why_unreachable(host, int(port), 20) or "served", flush=True)
        except OSError as error:
            print(error, flush=True)
    elif verb == "connect":
        early = socket.create_connection((host, int(port)), 10)
        print("connected", flush=True)
    else:
        try:
            while early.recv(1000):
                pass
            print("hung up", flush=True)
        except OSError as error:
            print("kept" if isinstance(error, socket.timeout) else "hung up", flush=True)
"""


def main():
    visitor = subprocess.Popen(
        ["unshare", "-n", sys.executable, "-c", VISITOR],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=ROOT,
    )
    visitor.stdout.readline()
    hosts = link_to(visitor.pid, HERE, THERE, FRIEND, STRANGER)

    def tell(verb, port, host=HERE[0], source=THERE[0]):
        print(verb, host, port, source, file=visitor.stdin, flush=True)
        return visitor.stdout.readline().strip()

    def reaches(sources, port):
        return [tell("visit", port, *pair) == "served" for pair in zip(hosts, sources)]

    def served(port):
        return {
            "others": reaches(THERE, port),
            "itself": network.why_unreachable("127.0.0.1", port, 20) is None,
        }

    def admitted(port):
        """A cluster names THERE, by its address and by a name that it gets later."""
        jobs = {"ps": [f"{HERE[0]}:{port}"], "worker": [f"{THERE[0]}:1", "late.invalid:1"]}
        names["late.invalid"] = None
        Cluster(jobs).start_server("ps", admit=["192.0.2.128/25", FRIEND[1]])
        seen = {"at first": reaches(THERE, port), "friend": reaches(FRIEND, port)}
        seen["stranger"] = reaches(STRANGER, port)
        seen["told"] = tell("visit", port, source=STRANGER[0])
        names["late.invalid"] = THERE[1]
        time.sleep(10 * admission.LOOK_UP_SECONDS)
        return {**seen, **served(port), "stranger later": reaches(STRANGER, port)}

    names, look_up = {}, socket.getaddrinfo
    socket.getaddrinfo = lambda host, *rest: look_up(names.get(host, host), *rest)
    admission.LOOK_UP_SECONDS = 0.05
    tf, report, guarded = tf1compat.load(quiet=True), {}, {}
    confine = tf1compat.confine
    for part in ("launcher.servers", "launcher.sessions", "session.forks"):
        importlib.import_module(
            f"tf1compat.{part}"
        )  # NOBODY may be unable to read Python's folder.
    with Cluster.local({"ps": 4}) as cluster:
        ports = [network.split_address(address)[1] for address in cluster.jobs["ps"]]
        plain = [tf.train.Server(cluster.jobs, "ps", i, start=False) for i in range(3)]
        plain[0].start()
        report["plain"] = served(ports[0])
        # As for a user before Linux 5.7.
        with mock.patch.object(confinement, "_bind_to_loopback", side_effect=PermissionError):
            confine(plain[2])
        plain[2].start()
        report["filter alone"] = served(ports[2])

        guarded["root"] = admitted(2222)
        with mock.patch.object(packets, "attach_filter", side_effect=PermissionError):
            guarded["no filter"] = admitted(2223)
        with mock.patch.object(packets, "steer", side_effect=PermissionError):
            guarded["no steering"] = admitted(2221)

        with contextlib.suppress(OSError):  # in a user namespace, root is a mere user already
            os.setuid(NOBODY)

        tell("connect", ports[1])
        confine(plain[1])
        plain[1].start()
        report["early visitor"] = tell("wait", ports[1])
        report["confined"] = served(ports[1])

        cluster.start_server("ps", 3)
        report["cluster"] = served(ports[3])
    guarded["user"] = admitted(2224)

    launched = {}
    ways = {
        "default": {},
        "admit": {"admit": FRIEND[0]},
        "expose": {"admit": (), "expose": True},
        "named_hosts_only": {"named_hosts_only": True},
    }
    for port, way in enumerate(ways, 2225):
        tf1compat.install(**ways[way], without=list(legacy.GROUPS))
        jobs = {"ps": [f"{HERE[0]}:{port}"], "worker": [f"{THERE[0]}:1"]}
        keep_for_good(tf.train.Server(jobs, "ps"))
        launched[way] = [reaches(source[:1], port)[0] for source in (THERE, FRIEND, STRANGER)]
    visitor.stdin.close()
    print("report:", json.dumps([report, guarded, launched]), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
