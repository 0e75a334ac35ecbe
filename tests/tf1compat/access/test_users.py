"""Without a secret, a cluster is for one user's processes."""

import json
import socket
import threading
import time

import psutil
import pytest

from tests.commands import is_alive, wait_for
from tests.forked import Forked
from tests.tf1compat.users import (
    ASK_FOR_DEVICES,
    OTHER_USER,
    as_another_user,
    drop_privileges,
    needs_root,
)
from tf1compat import AccessError, Cluster, RetryPolicy, Session, confined_server, tf
from tf1compat.access import listeners, owners, routes
from tf1compat.access.greeting import Refusal, why_unreachable
from tf1compat.access.proof import Access
from tf1compat.core.network import split_address

CLOSED = ("local", "confined", "launched")


def port_of(target):
    return int(tf.compat.as_str(target).rpartition(":")[2])


@needs_root
def test_a_server_without_privileges_answers_its_own_user_and_no_other(graph):
    visitor = as_another_user(ASK_FOR_DEVICES, "grpc._channel")
    with Forked("every_server.py", prepare=drop_privileges) as program:
        program.until_it_says("}\n")
        targets = json.loads(program.output.partition("targets:")[2].splitlines()[0])
        ports = [port_of(targets[way]) for way in ("exposed", *CLOSED)]
        answers = visitor.communicate(" ".join(f"127.0.0.1:{p}" for p in ports), 120)[0].split()
        assert answers == ["True", *["UNAVAILABLE"] * len(CLOSED)]
        for way in CLOSED:
            with tf.Session(targets[way]) as session:
                assert session.run(tf.constant(2) * 3) == 6
        told = f"from 127.0.0.1: it belongs to another user, with the id {OTHER_USER}"
        assert program.output.count(told) == len(CLOSED)


@needs_root
def test_nothing_is_sent_to_another_user_who_has_taken_the_port(graph):
    with Cluster.local({"ps": 1}) as cluster:
        (address,) = cluster.jobs["ps"]
        other = as_another_user(f"""
            listener = socket.socket()
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind({split_address(address)})
            listener.listen()
            print("listening")
            for _ in range(3):
                print(len(listener.accept()[0].recv(1000)))
        """)
        other.stdout.readline()
        for join in (cluster.wait_until_ready, lambda: cluster.session("ps")):
            with pytest.raises(AccessError, match=f"another user, with the id {OTHER_USER}"):
                join()
        outlet = routes.routes_to([address], Access(), patient=False)[address]
        with socket.create_connection(split_address(outlet), 60) as as_grpc_would:
            as_grpc_would.sendall(b"a graph")
            assert other.communicate(timeout=60)[0].split() == ["0", "0", "0"]


@needs_root
def test_another_user_cannot_go_through_our_outlet(rig):
    (address,) = rig.proxied.jobs["ps"]
    outlet = routes.routes_to([address], Access(), patient=False)[address]
    answers = as_another_user(ASK_FOR_DEVICES, "grpc._channel").communicate(
        f"{address} {outlet}", 120
    )[0]
    assert answers.split() == ["True", "UNAVAILABLE"]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_caller_who_has_closed_is_nobody(host):
    """Linux shows such a socket as root's, and what it sent can still be read."""
    with socket.socket(socket.getaddrinfo(host, 0)[0][0]) as listener:
        try:
            listener.bind((host, 0))
        except OSError:
            pytest.skip("this machine has no IPv6")
        listener.listen()
        caller = socket.create_connection(listener.getsockname()[:2])
        with listener.accept()[0] as connection:
            assert owners.peer_user(connection, 0) == psutil.Process().uids().effective
            caller.sendall(b"a graph")
            caller.close()
            with pytest.raises(OSError):
                owners.peer_user(connection, 0)


def test_tensorflow_accepts_nobody_before_the_gate_is_there(monkeypatch):
    """It would carry out their requests later, even if their connections were cut."""
    take_over, accepted = listeners.take_over, []

    def with_early_callers(port, others):
        callers = [socket.create_connection(("127.0.0.1", port), 5) for _ in range(20)]
        time.sleep(0.2)
        ours = psutil.Process().net_connections("tcp")
        accepted.extend(c for c in ours if c.laddr.port == port and c.raddr)
        for caller in callers:
            caller.close()
        return take_over(port, others)

    monkeypatch.setattr(listeners, "take_over", with_early_callers)
    with Cluster.local({"ps": 1}) as cluster:
        cluster.start_server("ps")
        cluster.wait_until_ready()
    assert accepted == []


@pytest.mark.parametrize("with_a_secret", [False, True])
def test_a_task_that_dies_as_it_is_called_is_not_taken_for_a_stranger(secret, with_a_secret):
    """That would end a run at once, where it should wait for the task to come back."""

    def hang_up():
        for read_first in (False, True) * 20:
            with listener.accept()[0] as connection:
                connection.recv(4096 * read_first)

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        threading.Thread(target=hang_up, daemon=True).start()
        access = Access(secret * with_a_secret)
        answers = [why_unreachable(*listener.getsockname(), 20, access) for _ in range(40)]
    assert all(answers) and not any(isinstance(why, Refusal) for why in answers), answers


def relay_on(port):
    holders = (c.pid for c in psutil.net_connections("tcp") if c.laddr.port == port and c.raddr)
    return next((psutil.Process(p) for p in holders if p and p != psutil.Process().pid), None)


def test_a_relay_outlasts_a_schedulers_signal_and_is_replaced_if_killed(graph, warnings_logged):
    target = tf.compat.as_str(confined_server({"ps": ["127.0.0.1:0"]}).target)
    with Session(target, retry=RetryPolicy(step_timeout=20)) as session:
        six = tf.constant(2) * 3
        session.run(six)
        relay = relay_on(port_of(target))
        relay.terminate()
        assert session.run(six) == 6 and is_alive(relay) and not session.retries
        relay.kill()
        wait_for(lambda: not is_alive(relay), 20)
        assert session.run(six) == 6
    assert "A relay of the cluster has died. Starting it again." in warnings_logged


def test_a_relay_ends_with_its_task(start_ps, graph):
    with Cluster.local({"ps": 1}) as cluster:
        ps = start_ps(cluster)
        with socket.create_connection(split_address(cluster.jobs["ps"][0])):
            relay = wait_for(lambda: relay_on(port_of(cluster.target("ps"))), 20)
        assert ps.process.children() == [], "or a program that waits for its children would hang"
        ps.process.kill()
        wait_for(lambda: not is_alive(relay), 20)


def test_a_system_that_cannot_tell_users_apart_refuses_unless_exposed(monkeypatch, graph):
    monkeypatch.setattr(owners, "why_unknowable", lambda: "it is not Linux")
    with Cluster.local({"ps": 1}) as cluster:
        for start in (lambda: cluster.start_server("ps"), lambda: cluster.session("ps")):
            with pytest.raises(AccessError, match=r"not Linux.*--expose .*expose=True"):
                start()
        exposed = Cluster(cluster.jobs, expose=True)
        exposed.start_server("ps")
        with exposed.session("ps") as session:
            assert session.run(tf.constant(2) * 3) == 6
