"""Make `format_1.tar.xz`: small runs of commit 4c8ba9b, and what that commit reads from them.

Run it in a checkout of commit 4c8ba9b: PYTHONPATH=. python make_format_1.py OUTPUT.tar.xz
"""

import itertools
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import gymnasium as gym
from rlhp.bundle import Bundle
from rlhp.pipeline import saved
from rlhp.policy.network import Policy
from rlhp.prefs.clips import stack_clips

import rlhp
from rlhp import checkpoints
from tests.commands import MAIN_JOB, Command
from tests.rlhp.fakes import PONG

QUICK = {"synthetic_prefs": True, "test_mode": True}


def dot_by_people(folder):
    """Killed in mid-run, so that its labels are in the -wal file."""
    flags = ("--n_initial_prefs", 14, "--n_prefs", 40, "--repeat_share", 0.5, "--n_preds", 2)
    flags += ("--million_timesteps", 0.004, "--policy_ckpt_interval", 10)
    flags += ("--reward_predictor_ckpt_interval", 1, "--port", 0)
    command = Command(MAIN_JOB, "--test_mode", *flags, "--log_dir", folder)
    page = command.page(folder)
    choices = itertools.cycle(("left", "right", "equal", "left", "skip"))
    for number in range(30):
        pair = page.pair()
        page.label(pair, next(choices), ("ann", "Zoë")[number % 2], seconds=number / 4)
    page.request("PUT", f"api/labels/{pair['pair_id']}", {"choice": "right", "labeller": "Zoë"})
    page.pair()  # left open
    command.until(lambda: page.get("api/status")["phase"] == "labelling")
    command.kill()


def pong(folder):
    """It starts from a policy of mostly dead units, whose checkpoints compress well."""
    weights = Policy(PONG).weights()
    for name, alive in (("c2", 8), ("c3", 4), ("fc1", 8)):
        weights[f"{name}/kernel"][..., alive:] = 0
    weights["c3/kernel"][:, :, 8:] = 0
    weights["fc1/kernel"].reshape(49, 64, 512)[:, 4:] = 0
    weights["pi/kernel"] *= 3000
    start, source = Bundle({"step": 0, "spec": vars(PONG)}), Path("sparse")
    source.mkdir()
    start.put("policy", weights)
    checkpoints.save(source, "policy", 0, start)
    size = {"million_timesteps": 0.0004, "n_preds": 1, "clip_steps": 5, "n_envs": 2}
    rlhp.train(PONG.name, load_policy_ckpt_dir=source, log_dir=folder, **QUICK, **size)


def expected(folder):
    """Read from a copy, since opening a store takes its -wal file in."""
    run = rlhp.Run(shutil.copytree(folder, Path(tempfile.mkdtemp(), "run")))
    labels = list(run.preferences())
    clips = [label.left for label in labels[:3]]
    frames, actions = stack_clips(clips)
    facts = {
        "labels": [[x.choice, x.labeller, x.time, x.seconds, x.step] for x in labels],
        "actions": actions.tolist(),
        "frame_sums": [{k: float(v.sum(dtype=float)) for k, v in c.frames.items()} for c in clips],
        "rewards": saved.LearnedReward(run.folder, "cpu")(frames, actions).tolist(),
    }
    if run.config.trains_policy:
        policy, _ = saved.load_policy(run.folder, "cpu")
        facts["policy_outputs"] = policy.outputs(frames)[0].tolist()
    if run.config.trains_policy and run.spec.kind != "atari":
        facts["mean_return"] = run.evaluate(episodes=2, seed=1)["mean_return"]
    if run.config.trains_policy and run.spec.continuous:
        env = run.wrap(gym.make(run.spec.name))
        agent, (observation, _), facts["steps"] = run.policy(env), env.reset(seed=0), []
        for _ in range(10):
            action = agent.act(observation)
            following, reward, *_ = env.step(action)
            facts["steps"].append([observation.tolist(), action.tolist(), reward])
            observation = following
    return facts


if __name__ == "__main__":
    output, root = Path(sys.argv[1]).resolve(), Path("runs")
    os.chdir(tempfile.mkdtemp())  # so that the runs hold only relative paths
    dot_by_people(root / "dot")
    rlhp.train("Pendulum-v1", log_dir=root / "pendulum", n_preds=2, **QUICK)
    pong(root / "pong")
    pretraining = {"load_prefs_dir": root / "pendulum", "n_preds": 1, "test_mode": True}
    rlhp.train("Pendulum-v1", "pretrain_reward_predictor", log_dir=root / "fitted", **pretraining)
    for folder in sorted(root.iterdir()):
        for kind in (checkpoints.POLICY, checkpoints.REWARD):
            for old in checkpoints.newest_first(checkpoints.folder_of(folder, kind), kind)[1:]:
                old.unlink()
        for events in folder.glob("events.*"):  # they hold the machine's name
            events.unlink()
        (folder / "expected.json").write_text(json.dumps(expected(folder)))
    with tarfile.open(output, "w:xz") as archive:
        for folder in sorted(root.iterdir()):
            archive.add(folder, folder.name)
