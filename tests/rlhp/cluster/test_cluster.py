import itertools
import json
import os
import re
import signal
import threading

import numpy as np
import pytest

from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from rlhp.run.folder import read_config
from tests.commands import MAIN_JOB, is_alive, summary, wait_for
from tests.tf1compat.proxy import Proxy
from tests.tf1compat.users import ASK_FOR_DEVICES, as_another_user
from tf1compat import Cluster
from tf1compat.access import owners

QUICK = ("--synthetic_prefs", "--test_mode")
JOBS = {"ps": 1, "train": 1, "a2c": 1}


def pid_of(command, task):
    return int(re.findall(rf"Started {task} \(process (\d+)\)", command.output)[-1])


def write_cluster(path, jobs):
    """As Notepad saves it."""
    path.write_bytes(json.dumps(jobs, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    return path


def keep_spoiling(proxy):
    """Until the returned event is set, spoil a call now and then, in each way in turn."""
    done = threading.Event()

    def spoil():
        for kind in itertools.cycle(("duplicate", "drop_reply", "drop_request", "hold")):
            proxy.inject(kind)
            if done.wait(0.3):
                return
            proxy.release()

    threading.Thread(target=spoil, daemon=True).start()
    return done


@pytest.mark.slow
def test_the_run_outlives_kill_9_of_each_task_and_loses_no_label(start, tmp_path):
    command = start(
        *(MAIN_JOB, "--test_mode", "--cluster", "ps", "--port", 0, "--log_dir", tmp_path),
        *("--n_initial_prefs", 4, "--n_prefs", 20, "--million_timesteps", 0.004),
        *("--policy_ckpt_interval", 7, "--a2c_device", "cpu:1", "--lease_seconds", 2),
    )
    page, given = command.page(tmp_path), set()
    for victim in (None, "a2c:0", "ps:0", "train:0"):
        if victim:
            command.until(lambda: page.get("api/status")["step"])
            os.kill(pid_of(command, victim), signal.SIGKILL)
            command.until_it_says(f"{victim} died (SIGKILL)")
        for _ in range(5):
            pair = page.pair()
            assert page.label(pair) == 201
            given.add(pair["pair_id"])
    children = command.process.children(recursive=True)
    assert "Traceback" not in command.finish()
    result = summary(tmp_path)
    assert (result["status"], result["cluster"], result["restarts"]) == ("finished", "ps", 3)
    assert result["devices"] == {"ps": "cpu:0", "train": "cpu:0", "a2c": "cpu:1"}
    assert checkpoints.load(tmp_path, checkpoints.POLICY).meta["step"] == result["steps"] >= 4000
    assert {label.pair_id for label in LabelStore(tmp_path).history()} == given
    assert not any(map(is_alive, children))


@pytest.mark.slow
def test_two_actors_learn_one_policy_and_ctrl_c_saves_it(start, rlhp, tmp_path):
    command = start(
        *("train_policy_with_original_rewards", "MovingDot-v0", "--cluster", "ps", "--n_actors", 2),
        *("--algo", "a2c", "--gamma", 0.9, "--million_timesteps", 100, "--log_dir", tmp_path),
        fresh=True,
        start_new_session=True,
    )
    command.until(lambda: list(tmp_path.glob("policy_checkpoints/*.npz")))
    (ps,) = json.loads(command.process.children()[0].environ()["TF_CONFIG"])["cluster"]["ps"]
    if os.geteuid() == 0:
        answer = as_another_user(ASK_FOR_DEVICES, "grpc._channel").communicate(ps, 120)[0]
        assert answer.split() == ["UNAVAILABLE"] and "belongs to another user" in command.output
    os.killpg(command.process.pid, signal.SIGINT)
    command.finish(130)
    result = summary(tmp_path)
    assert result["status"] == "interrupted" and set(result["devices"]) == {
        "ps",
        "train",
        "a2c:0",
        "a2c:1",
    }
    scored = json.loads(rlhp("evaluate", tmp_path, "--episodes", 32, "--json"))
    assert scored["steps"] == result["steps"] and scored["mean_return"] > 12


@pytest.mark.slow
def test_repeated_death_ends_the_run_with_the_cause(start, tmp_path):
    command = start(MAIN_JOB, *QUICK, "--cluster", "ps", "--log_dir", tmp_path)
    for deaths in range(6):
        command.until(lambda: command.output.count("Started a2c:0") > deaths)  # noqa: B023
        os.kill(pid_of(command, "a2c:0"), signal.SIGSEGV)
    assert "a2c:0 died 6 times within 10 minutes, last by SIGSEGV" in command.finish(1)
    assert summary(tmp_path)["status"] == "failed"


def test_killing_the_supervisor_leaves_no_orphans(start, tmp_path):
    command = start(MAIN_JOB, "--cluster", "ps", "--port", 0, "--log_dir", tmp_path, fresh=True)
    command.until_it_says("Started a2c:0")
    children = command.process.children(recursive=True)
    command.process.kill()
    assert len(children) >= 3
    wait_for(lambda: not any(map(is_alive, children)), 20)


def test_separate_tasks_under_injected_faults_give_the_one_process_weights(start, rlhp, tmp_path):
    """The last bits of a sum depend on TensorFlow's thread count, which a process fixes at its first
    session. So neither policy trains in this process, where an earlier test may have chosen it."""
    flags = (MAIN_JOB, *QUICK, "--million_timesteps", 0.004)
    local = start(*flags, "--log_dir", tmp_path / "local")
    with Cluster.local(JOBS) as cluster, Proxy(cluster.jobs["ps"][0]) as proxy:
        stop_spoiling = keep_spoiling(proxy)
        through_proxy = {**cluster.jobs, "ps": [proxy.address]}
        file = write_cluster(tmp_path / "cluster.json", through_proxy)
        tf_config = json.dumps({"cluster": cluster.jobs, "task": {"type": "ps", "index": 0}})
        for name in ("ps", "a2c"):
            (tmp_path / name).mkdir()
        others = [
            start(*flags, env={"TF_CONFIG": tf_config}, cwd=tmp_path / "ps"),
            start(*flags, "--cluster", file, "--job", "a2c", cwd=tmp_path / "a2c"),
        ]
        rlhp(*flags, "--cluster", file, "--job", "train", "--log_dir", tmp_path / "train")
        stop_spoiling.set()
        for other in (local, *others):
            other.finish()
    assert proxy.injected > 10 and summary(tmp_path / "train")["retries"] > 0
    assert not [*(tmp_path / "ps").iterdir(), *(tmp_path / "a2c").iterdir()]
    for kind in (checkpoints.POLICY, checkpoints.REWARD):
        np.testing.assert_equal(
            *(checkpoints.load(tmp_path / run, kind).arrays for run in ("local", "train"))
        )


@pytest.mark.slow
def test_tasks_that_disagree_are_refused(start, rlhp, tmp_path):
    with Cluster.local(JOBS) as cluster:
        flags = (*QUICK, "--cluster", write_cluster(tmp_path / "cluster.json", cluster.jobs))
        ps = start(MAIN_JOB, *flags, "--job", "ps")
        actor = start(MAIN_JOB, "Pong-v4", *flags, "--job", "a2c")
        printed = rlhp(MAIN_JOB, *flags, "--job", "train", "--log_dir", tmp_path / "run", status=2)
        for text in (printed, actor.finish(2), ps.finish(2)):
            assert re.search(r"disagree on the environment.*Pong", text) and "MovingDot" in text
    assert not (tmp_path / "run").exists()


def test_a_missing_task_is_named(rlhp, tmp_path):
    with Cluster.local(JOBS) as cluster:
        file = write_cluster(tmp_path / "cluster.json", cluster.jobs)
        flags = ("--cluster", file, "--job", "a2c", "--cluster_timeout", 1)
        assert f"heard from ps:0 ({cluster.jobs['ps'][0]})" in rlhp(MAIN_JOB, *flags, status=1)


def test_a_task_with_another_secret_than_the_ps_is_told_at_once(rlhp, tmp_path):
    for name in ("ours", "theirs"):
        rlhp("secret", tmp_path / name)
    assert "File exists" in rlhp("secret", tmp_path / "ours", status=2)
    with Cluster.local(JOBS) as cluster:
        Cluster(cluster.jobs, secret=tmp_path / "theirs").start_server("ps")
        file = write_cluster(tmp_path / "cluster.json", cluster.jobs)
        flags = ("--cluster", file, "--job", "a2c", "--cluster_secret", tmp_path / "ours")
        printed = rlhp(MAIN_JOB, *flags, status=2)
    assert re.search(r"holds another secret.*--cluster_secret FILE; `.* secret FILE`", printed)


def test_where_users_cannot_be_told_apart_no_cluster_starts(rlhp, tmp_path, monkeypatch):
    monkeypatch.setattr(owners, "why_unknowable", lambda: "it is not Linux")
    printed = rlhp(MAIN_JOB, *QUICK, "--cluster", "ps", "--log_dir", tmp_path / "run", status=2)
    assert "--expose_cluster" in printed and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "jobs, flags, message",
    [
        ([], "--job ps", '"a2c"'),
        (
            {"ps": ["localhost:1"], "train": ["localhost:2"], "a2c": ["203.0.113.2:3"]},
            "--job ps",
            " secret FILE`, copy that file to every host, and give it as --cluster_secret FILE",
        ),
        ({"ps": ["localhost:1"], "worker": ["localhost:2"]}, "--job ps", "has 1 ps, 1 worker"),
        (
            {"ps": ["localhost"], "train": ["localhost:2"], "a2c": ["localhost:3"]},
            "--job ps",
            "port",
        ),
        (
            {"ps": ["localhost:1"], "train": ["localhost:2"], "a2c": ["localhost:3"]},
            "",
            "give --job",
        ),
        (
            {"ps": ["localhost:1"], "train": ["localhost:2"], "a2c": ["localhost:3"]},
            "--job a2c --task_index 1",
            "a2c",
        ),
    ],
)
def test_a_malformed_cluster_is_refused(rlhp, tmp_path, jobs, flags, message):
    file = write_cluster(tmp_path / "cluster.json", jobs)
    printed = rlhp(MAIN_JOB, "--cluster", file, *flags.split(), status=2)
    assert message in printed and '"worker"' not in printed


def test_a_run_that_stored_whom_to_admit_still_opens(dot_run):
    stored = json.loads((dot_run / "config.json").read_text())
    del stored["cluster_secret"], stored["expose_cluster"]
    (dot_run / "config.json").write_text(json.dumps({**stored, "admit": "gamma"}))
    config, _ = read_config(dot_run)
    assert (config.cluster_secret, config.expose_cluster) == (None, False)
