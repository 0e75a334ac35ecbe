"""Each job on a host of its own, made of network namespaces that reach nothing but each other."""

import ctypes
import functools
import json
import os
import shutil
import subprocess
import time

import pytest

from tests.commands import MAIN_JOB, summary

CLUSTER = {"ps": ["10.77.1.1:2222"], "train": ["10.77.1.2:2222"], "a2c": ["10.77.2.9:2222"]}


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True)


def enter(host):
    with open(f"/run/netns/{host}") as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


@pytest.fixture
def hosts():
    if not shutil.which("ip"):
        pytest.skip("cannot make network namespaces: iproute2 is not installed")
    names = {job: f"rlhp-{os.getpid()}-{job}" for job in CLUSTER}
    try:
        try:
            for name in names.values():
                ip(f"netns add {name}")
                ip(f"-n {name} link set lo up")
            for net, job in enumerate(("train", "a2c"), 1):
                ip(
                    f"-n {names['ps']} link add to-{job} type veth peer name uplink netns {names[job]}"
                )
                for end, (name, link) in enumerate(
                    ((names["ps"], f"to-{job}"), (names[job], "uplink")), 1
                ):
                    ip(f"-n {name} address add 10.77.{net}.{end}/24 dev {link}")
                    ip(f"-n {name} link set {link} up")
            ip(f"-n {names['a2c']} route add 10.77.1.1 via 10.77.2.1")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces: {error.stderr.strip()}")
        yield names
    finally:
        for name in names.values():
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


@pytest.mark.slow
def test_the_run_finishes_although_a_link_is_cut_for_a_while(start, rlhp, hosts, tmp_path):
    rlhp("secret", tmp_path / "cluster.pem")
    (tmp_path / "cluster.json").write_text(json.dumps(CLUSTER))
    tasks = {}
    for job, host in hosts.items():
        (tmp_path / job).mkdir()
        tasks[job] = start(
            *(MAIN_JOB, "--synthetic_prefs", "--test_mode", "--million_timesteps", 0.006),
            *("--policy_ckpt_interval", 10, "--cluster", "../cluster.json", "--job", job),
            *("--n_preds", 1, "--log_dir", "run", "--cluster_secret", "../cluster.pem"),
            prepare=functools.partial(enter, host),
            cwd=tmp_path / job,
        )
    train = tasks["train"]
    train.until(lambda: list(tmp_path.glob("train/run/policy_checkpoints/*.npz")))
    ip(f"-n {hosts['ps']} link set to-a2c down")
    said_before = len(train.output)
    train.until(lambda: "waiting for a2c:0 (10.77.2.9:2222)" in train.output[said_before:])
    time.sleep(2)
    ip(f"-n {hosts['ps']} link set to-a2c up")
    for task in tasks.values():
        task.finish()
    result = summary(tmp_path / "train/run")
    assert (result["status"], result["steps"], result["labels"]) == ("finished", 6016, 16)
