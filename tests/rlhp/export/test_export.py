"""The exported files, run by onnxruntime on the environment's own values, against rlhp's outputs."""

import numpy as np
import pytest
from scipy import special

import rlhp
from rlhp import envs
from rlhp.core import specs
from rlhp.envs import nested
from rlhp.envs.atari import emulator
from rlhp.run import saved
from tests.rlhp.envs import samples
from tests.rlhp.envs.samples import gym

onnxruntime = pytest.importorskip("onnxruntime")
HOME = samples.__name__
TINY = {
    "teacher": "perfect",
    "test_mode": True,
    "million_timesteps": 1e-4,
    "n_preds": 2,
    "n_steps": 8,
    "n_envs": 2,
}


def inputs(session, prefix, batch):
    """The parts of a nested batch, under the names that the file gives them."""
    found = {}
    for entry in session.get_inputs():
        first, *path = entry.name.split(".")
        if first == prefix:
            value = batch
            for key in path:
                value = value[int(key) if key.isdigit() else key]
            found[entry.name] = np.asarray(
                value, {"float": "f", "int64": "i8", "uint8": "u1"}[entry.type[7:-1]]
            )
    return found


def raw_pong():
    screens = samples.variant(
        observation_space=gym.spaces.Box(0, 255, (210, 160, 3), np.uint8),
        action_space=gym.spaces.Discrete(6),
    )
    game = emulator.AtariGame("PongNoFrameskip-v4", 0)
    game.reset()
    return screens(), lambda: ([game.step(2) for _ in range(9)], game.picture())[1]


@pytest.mark.parametrize(
    "name, algo",
    [
        ("Pendulum-v1", "sac"),
        ("CartPole-v1", "dqn"),
        (f"{HOME}:Mixed", "ppo"),
        pytest.param(f"{HOME}:Everything", "a2c", marks=pytest.mark.slow),
        pytest.param("Pong-v4", "qlambda", marks=pytest.mark.slow),
        pytest.param("Pong-v4", "a2c", marks=pytest.mark.slow),
    ],
)
def test_onnxruntime_gives_rlhps_own_outputs(tmp_path, name, algo):
    more = {"n_initial_epochs": 10}
    if (name, algo) == ("Pong-v4", "a2c"):
        more = {"reward_model": "network", "colour": False, "reward_std": 10}
    if algo == "qlambda":  # long enough for the policy to find its objects
        more.update(million_timesteps=0.003, n_envs=8, n_steps=32)
    run = rlhp.train(name, algo=algo, log_dir=tmp_path / "run", **{**TINY, **more})
    reward, policy = (
        onnxruntime.InferenceSession(str(path)) for path in run.export(tmp_path / "onnx")
    )
    if name == "Pong-v4":
        env, look = raw_pong()
    else:
        env = getattr(samples, name.split(":")[1])() if ":" in name else gym.make(name)
        look = (lambda: env.reset()[0]) if name == "CartPole-v1" else env.observation_space.sample
    env.observation_space.seed(0), env.action_space.seed(0)
    stack, actions = (
        run.spec.stack,
        nested.as_columns([env.action_space.sample() for _ in range(5)]),
    )
    stories = [[look() for _ in range(stack + 1)] for _ in range(5)]
    seen = nested.as_columns(
        [nested.as_columns(story[:-1]) if stack > 1 else story[0] for story in stories]
    )
    results = nested.as_columns([story[-1] for story in stories])

    fed = {**inputs(reward, "observation", seen), **inputs(reward, "action", actions)}
    mean, members, ending = reward.run(
        ["reward", "members", "ending"], {**fed, **inputs(reward, "next_observation", results)}
    )
    ours = run.reward(seen, actions, results)
    assert np.ptp(ours) > 1e-2 and np.transpose(members) == pytest.approx(ours, 1e-4, 1e-4)
    assert mean == pytest.approx(ours.mean(axis=0), 1e-4, 1e-4)
    ended = run.reward(seen, actions, results, [True] * 5).mean(axis=0)
    assert mean + ending == pytest.approx(ended, 1e-3, 1e-3)

    agent, chosen = run.policy(env), []
    for story in stories:
        agent.reset()
        chosen.append(
            [agent.act(observation, deterministic=True) for observation in story[:-1]][-1]
        )
    names = [entry.name for entry in policy.get_outputs() if entry.name != "probabilities"]
    for key, theirs in zip(names, policy.run(names, inputs(policy, "observation", seen))):
        expected = nested.as_columns(chosen)
        for step in key.split(".")[1:]:
            expected = expected[int(step) if step.isdigit() else step]
        assert theirs == pytest.approx(np.array(expected), abs=1e-4)
    if algo == "qlambda":
        own, _ = saved.load_policy(run.folder, "cpu")
        frames = specs.join([specs.select(envs.reader(run.spec).encode_all(x), None) for x in seen])
        (logits,) = own.run_rows([own.typical], own.inputs, frames)
        (chances,) = policy.run(["probabilities"], inputs(policy, "observation", seen))
        assert own.objects.count and chances == pytest.approx(special.softmax(logits, 1), abs=1e-3)
