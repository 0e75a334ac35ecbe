"""Run tasks as forked processes, so that they share the cost of importing TensorFlow."""

import json
import multiprocessing
import os
import socket
import time

import psutil

from tf1compat.core.network import split_address


def run_all(tasks, folder, seconds=100):
    """Run each function of `tasks`, which is by name. What it prints goes to NAME.log, and the exit
    statuses to ended.json. A task whose name ends in "stays" is stopped a while after the others."""

    def enter(name):
        log = os.open(os.path.join(folder, f"{name}.log"), os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        tasks[name]()

    context = multiprocessing.get_context("fork")
    processes = {name: context.Process(target=enter, args=(name,)) for name in tasks}
    for process in processes.values():
        process.start()
    deadline = time.monotonic() + seconds
    for name, process in processes.items():
        process.join(0 if name.endswith("stays") else max(0, deadline - time.monotonic()))
    with open(os.path.join(folder, "ended.json"), "w") as file:
        json.dump({name: process.exitcode for name, process in processes.items()}, file)
    for process in processes.values():
        process.kill()


def wait_for_file(*path):
    while not os.path.exists(os.path.join(*path)):
        time.sleep(0.05)


def is_behind_a_gate(server_address):
    """Then the connections to its port are accepted by another process."""
    host, port = split_address(server_address)
    with socket.create_connection((host, port)) as caller:
        caller.settimeout(60)
        caller.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert caller.recv(1), "the server must answer"
        return not any(c.raddr and c.laddr.port == port for c in psutil.Process().net_connections())
