"""With a secret, a cluster is for those who hold it, and its traffic is encrypted."""

import os
import random
import socket
import ssl
import stat
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from tests.tf1compat.hosts import become_a_host, require_namespaces
from tf1compat import AccessError, Cluster, Session, make_secret, tf
from tf1compat.__main__ import main
from tf1compat.access import relay
from tf1compat.access.secret import Secret
from tf1compat.core.network import split_address

MAKE = "`python -m tf1compat secret FILE`"


@pytest.fixture(scope="module")
def cluster(secret):
    with Cluster.local({"ps": 1, "worker": 1}) as cluster:
        cluster = replace(cluster, secret=secret)
        for job in cluster.jobs:
            cluster.start_server(job)
    return cluster


@pytest.fixture
def other_secret(tmp_path):
    make_secret(tmp_path / "other.pem")
    return str(tmp_path / "other.pem")


def test_holders_of_the_secret_train_together(cluster, graph):
    with tf.device(cluster.device_setter("worker")):
        weights = tf.Variable(tf.range(2**20, dtype=tf.int64))
        total = tf.reduce_sum(weights)
    with cluster.session("worker") as session:
        session.run(weights.initializer)
        assert session.run(total) == 2**19 * (2**20 - 1)


def test_those_without_it_are_told_at_once(cluster, other_secret, rig, graph):
    for stranger, cause in (
        (replace(cluster, secret=other_secret), "it holds another secret"),
        (replace(cluster, secret=None), "it admits only those who hold its secret"),
        (replace(rig.direct, secret=other_secret), "it shows no secret"),
    ):
        for join in (stranger.wait_until_ready, lambda c=stranger: c.session("ps")):
            with pytest.raises(AccessError, match=f"{cause}.*{MAKE}"):
                join()


@pytest.mark.parametrize("shown", ["nothing", "another", "the same"])
def test_the_server_checks_a_caller_who_does_not_check_it(cluster, other_secret, secret, shown):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if shown != "nothing":
        tls.load_cert_chain(other_secret if shown == "another" else secret)
    address = split_address(cluster.jobs["ps"][0])
    with tls.wrap_socket(socket.create_connection(address, 60)) as connection:
        try:
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            answered = bool(connection.recv(9))
        except (ssl.SSLError, ConnectionError):
            answered = False
    assert answered == (shown == "the same")


def test_a_session_cannot_send_addresses_past_the_relays(cluster, graph):
    config = tf.ConfigProto(cluster_def=tf.train.ClusterSpec(cluster.jobs).as_cluster_def())
    with pytest.raises(AccessError, match="cluster_def"):
        Session(cluster.target("ps"), config=config)


@pytest.mark.parametrize("way", ["secret", "expose", "neither"])
def test_a_launched_program_on_two_hosts(fork, secret, way):
    """Without the launcher's own wait, so that TensorFlow itself has to wait for the late ps."""
    require_namespaces()
    options = {"secret": {"secret": secret}, "expose": {"expose": True}, "neither": {}}[way]
    launcher = {**options, "ready_timeout": 0}
    program = fork("two_hosts.py", prepare=become_a_host, launcher=launcher)
    if way == "neither":
        assert (
            f"between hosts a cluster needs a secret. Make a secret with {MAKE}"
            in program.finish(1)
        )
        return
    output = program.finish(seconds=60)
    assert "through the worker: 27\nfrom the ps: the clips of a private goal" in output
    assert "cluster: ['192.0.2.2:2222', '192.0.2.1:2222']" in output
    assert f"readable on the link: {way == 'expose'}" in output
    assert "the confined server: it admits only its own user, on its own machine\n" in output


def test_the_library_needs_a_secret_between_hosts_before_it_connects(graph, monkeypatch):
    apart = Cluster({"ps": ["203.0.113.2:2222"], "worker": ["localhost:2222"]})
    Cluster({"ps": ["0.0.0.0:2222"]}).require_access()
    monkeypatch.setattr(socket, "create_connection", None)
    for start in (apart.wait_until_ready, lambda: apart.session("ps"), apart.require_access):
        with pytest.raises(AccessError, match=f"203.0.113.2:2222 is on another host.*{MAKE}"):
            start()


def test_the_command_makes_a_private_file_and_replaces_none(tmp_path, secret, capsys):
    path = tmp_path / "cluster.pem"
    assert main(["secret", str(path)]) == 0
    made = path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and made != Path(secret).read_bytes()
    with pytest.raises(SystemExit):
        main(["secret", str(path)])
    assert "File exists" in capsys.readouterr().err and path.read_bytes() == made


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.chmod(0o640), "open to other users.*chmod 600"),
        (lambda path: path.write_text("a password"), "no cluster secret"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "is damaged"),
        (lambda path: path.unlink() or os.mkfifo(path), "not a file"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n")), None),
    ],
)
def test_a_bad_secret_is_refused_with_the_cause(cluster, tmp_path, secret, spoil, cause):
    path = tmp_path / "copy.pem"
    path.write_bytes(Path(secret).read_bytes())
    path.chmod(0o600)
    spoil(path)
    if cause is None:
        replace(cluster, secret=path).wait_until_ready()
        return
    with pytest.raises(AccessError, match=f"{cause}.*{MAKE}"):
        replace(cluster, secret=path).wait_until_ready()


def test_a_secret_and_exposure_exclude_each_other(secret):
    with pytest.raises(AccessError, match="not both"):
        Cluster({"ps": ["localhost:1"]}, secret=secret, expose=True).require_access()


def test_two_relays_pass_every_byte_both_ways_at_once(secret):
    """Each end writes more than the buffers hold before the other end reads anything."""
    (left, into), (near, far), (out, right) = (socket.socketpair() for _ in range(3))
    rng, got = random.Random(0), {}
    sent = {
        end: [os.urandom(rng.choice([1, 100, 20_000, 300_000])) for _ in range(40)]
        for end in (left, right)
    }

    def pump(plain, shake_hands, encrypted):
        with pytest.raises(OSError), plain, shake_hands(encrypted) as secured:
            relay._pump(plain, secured)

    def read(end, source):
        with end.makefile("rb") as stream:
            got[source] = stream.read(sum(map(len, sent[source])))

    work = [(pump, into, Secret(secret).call, near), (pump, out, Secret(secret).answer, far)]
    work += [(lambda end: [end.sendall(part) for part in sent[end]], end) for end in sent]
    threads = [threading.Thread(target=job[0], args=job[1:], daemon=True) for job in work]
    threads += [threading.Timer(0.1, read, ends) for ends in ((left, right), (right, left))]
    left.settimeout(60), right.settimeout(60)
    for thread in threads:
        thread.start()
    for thread in threads[2:]:
        thread.join()
    assert got == {end: b"".join(parts) for end, parts in sent.items()}
    left.close()
    assert right.recv(1) == b""
