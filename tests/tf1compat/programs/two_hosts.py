"""Run in a new network namespace: start servers, and say which ones a second namespace reaches."""

import contextlib
import json
import os
import subprocess
import sys
from unittest import mock

import tf1compat
from tf1compat import Cluster
from tf1compat.cluster import confinement
from tf1compat.core import network

NOBODY = 65534
HERE, THERE = ("192.0.2.1", "fd00:db8::1"), ("192.0.2.2", "fd00:db8::2")
# The other host. It visits a server, connects to one, or waits to be hung up on.
VISITOR = """
import socket, sys
from tf1compat.core import network
print("ready", flush=True)
for line in sys.stdin:
    verb, host, port = line.split()
    if verb == "visit":
        print(network.why_unreachable(host, int(port), 1) or "served", flush=True)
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


def ip(command, inside=None):
    enter = ["nsenter", "-t", str(inside), "-n"] if inside else []
    subprocess.run([*enter, "ip", *command.split()], check=True, timeout=30)


def link_to(pid):
    """Return the addresses of this side."""
    ip("link set lo up")
    ip(f"link add name here type veth peer name there netns {pid}")
    ipv6 = os.path.exists("/proc/net/if_inet6")
    for name, (v4, v6), inside in (("here", HERE, None), ("there", THERE, pid)):
        ip(f"addr add {v4}/24 dev {name}", inside)
        if ipv6:
            ip(f"addr add {v6}/64 dev {name} nodad", inside)
        ip(f"link set dev {name} up", inside)
    return HERE if ipv6 else HERE[:1]


def main():
    visitor = subprocess.Popen(
        ["unshare", "-n", sys.executable, "-c", VISITOR],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    visitor.stdout.readline()
    hosts = link_to(visitor.pid)

    def tell(verb, port, host=HERE[0]):
        print(verb, host, port, file=visitor.stdin, flush=True)
        return visitor.stdout.readline().strip()

    def served(port):
        return {
            "others": [tell("visit", port, host) == "served" for host in hosts],
            "itself": network.why_unreachable("127.0.0.1", port, 20) is None,
        }

    tf, report = tf1compat.load(quiet=True), {}
    confine = tf1compat.confine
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

        with contextlib.suppress(OSError):  # in a user namespace, root is a mere user already
            os.setuid(NOBODY)

        tell("connect", ports[1])
        confine(plain[1])
        plain[1].start()
        report["early visitor"] = tell("wait", ports[1])
        report["confined"] = served(ports[1])

        cluster.start_server("ps", 3)
        report["cluster"] = served(ports[3])
    visitor.stdin.close()
    print("report:", json.dumps(report), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
