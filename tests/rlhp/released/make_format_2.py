"""Make `format_2.tar.xz`: small runs of commit 392e395, and what that commit reads from them.

Run it in a checkout of that commit: PYTHONPATH=. python make_format_2.py OUTPUT.tar.xz
"""

import json
import os
import signal
import sys
import tarfile
import tempfile
from pathlib import Path

import ale_py
import gymnasium as gym
import numpy as np
from PIL import Image

import rlhp
from rlhp.run import checkpoints
from tests.commands import MAIN_JOB, Command

gym.register_envs(ale_py)


def pendulum(folder):
    """SAC, stopped by Ctrl-C with steps and labels still to come."""
    flags = ("Pendulum-v1", "--synthetic_prefs", "--million_timesteps", 0.005)
    flags += ("--n_prefs", 20, "--sac_units", 32, "--policy_ckpt_interval", 8)
    command = Command(MAIN_JOB, *flags, "--log_dir", folder)
    command.until(lambda: list(folder.glob("policy_checkpoints/policy-*0002???.npz")))
    command.process.send_signal(signal.SIGINT)
    command.process.wait(60)


def recorded(folder, films):
    """Six episodes of a growing bar, as videos or as arrays, with answers of two people."""
    source, rng = Path(f"{folder.name}-episodes"), np.random.default_rng(0)
    source.mkdir()
    for number in range(6):
        pictures = np.zeros((13, 48, 64, 3), np.uint8)
        for step, picture in enumerate(pictures):
            picture[16:32, : 1 + step * (number + 1) // 2] = (250, 120, 20)
        if films:
            first, *rest = (Image.fromarray(x + np.uint8(n % 2)) for n, x in enumerate(pictures))
            first.save(source / f"e{number}.gif", save_all=True, append_images=rest, duration=100)
        else:
            observations = rng.normal(number, 1, (13, 3)).astype(np.float32)
            actions = rng.choice([2, 5, 7], 12)
            arrays = {"observations": observations, "actions": actions}
            np.savez(source / f"e{number}.npz", rewards=observations[1:, 0], **arrays)
    rows = [f"e{a},e{b},right,,,ann" for a in range(6) for b in range(a + 1, 6)]
    rows += [f"e{a + 1},e{a},left,8,{a},Zoë" for a in range(5)] + ["e0,e5,skip,8,0,007"]
    answers = source.with_suffix(".csv")
    answers.write_text("\n".join(["left,right,choice,steps,left_start,labeller", *rows]), "utf-8")
    rlhp.import_episodes(source, folder, instructions="Prefer more.", frame_size=20).import_prefs(
        answers
    )
    fitting = {"load_prefs_dir": folder, "log_dir": folder, "n_preds": 2, "n_initial_epochs": 10}
    rlhp.train(mode="pretrain_reward_predictor", **fitting)


def expected(run):
    labels = list(run.preferences())
    clips = [label.left for label in labels[:3]]
    rewards = []
    for clip in clips:
        stack, steps = run.spec.stack, len(clip.actions)
        seen = {
            k: np.stack([v[t : t + stack] for t in range(steps)]) for k, v in clip.frames.items()
        }
        rewards.append(run.reward(seen, clip.actions, clip.next_frames).tolist())
    facts = {
        "labels": [[x.choice, x.labeller, x.time, x.seconds, x.step] for x in labels],
        "actions": [clip.actions.tolist() for clip in clips],
        "frame_sums": [{k: float(v.sum(dtype=float)) for k, v in c.frames.items()} for c in clips],
        "rewards": rewards,
    }
    if run.spec.kind == "recorded":
        facts["places"] = [[x.left.episode, x.left.start, x.right.episode] for x in labels]
        return facts
    facts["episodes"] = 1 if run.spec.kind == "atari" else 4
    facts["mean_return"] = run.evaluate(episodes=facts["episodes"], seed=1)["mean_return"]
    if run.spec.kind != "moving_dot":
        env = run.wrap(
            gym.make(run.spec.name, **({"frameskip": 4} if run.spec.kind == "atari" else {}))
        )
        agent, (observation, _), facts["steps"] = run.policy(env), env.reset(seed=0), []
        for _ in range(8):
            action = agent.act(observation, deterministic=True)
            observation, reward, *_ = env.step(action)
            facts["steps"].append([np.asarray(action).tolist(), reward])
    return facts


if __name__ == "__main__":
    output, root = Path(sys.argv[1]).resolve(), Path("runs")
    os.chdir(tempfile.mkdtemp())  # so that the runs hold only relative paths
    few = {"teacher": "perfect", "n_prefs": 16, "n_initial_prefs": 10, "max_segs": 30}
    pendulum(root / "pendulum")
    rlhp.train("CartPole-v1", log_dir=root / "cart_pole", million_timesteps=0.012, **few)
    rlhp.train(log_dir=root / "dot", million_timesteps=0.02, **few)
    tiny = {"million_timesteps": 0.0005, "n_envs": 4, "clip_steps": 8, "frame_size": 26}
    rlhp.train(
        "Pong-v4",
        log_dir=root / "pong",
        n_preds=1,
        dead_zone=0.001,
        n_initial_epochs=1,
        **tiny,
        **few,
    )
    recorded(root / "videos", films=True)
    recorded(root / "arrays", films=False)
    for folder in sorted(root.iterdir()):
        for kind in (checkpoints.POLICY, checkpoints.REWARD):
            for old in checkpoints.newest_first(checkpoints.folder_of(folder, kind), kind)[1:]:
                old.unlink()
        for events in folder.rglob("events.*"):  # they hold the machine's name
            events.unlink()
        (folder / "expected.json").write_text(json.dumps(expected(rlhp.Run(folder))))
    with tarfile.open(output, "w:xz") as archive:
        for folder in sorted(root.iterdir()):
            archive.add(folder, folder.name)
