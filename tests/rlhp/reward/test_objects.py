"""The default reward for images, on frames whose contents are known, and in whole runs."""

import dataclasses

import numpy as np
import pytest

import rlhp
from rlhp.agents.q_lambda import QLambda
from rlhp.agents.sac import SAC
from rlhp.analysis import explaining
from rlhp.config import RewardSettings
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_trainer
from rlhp.system.errors import UsageError
from rlhp.teaching.answer_problems import Tally
from tests.rlhp.envs import samples
from tests.rlhp.fakes import agent_settings, fitted

SPEC, STEPS = EnvSpec("camera", "other", 2, (32, 32, 3), stack=2), 4
SETTINGS = RewardSettings(reward_model="objects", n_preds=32, n_initial_epochs=20)
GREEN, RED, BLUE = (50, 200, 50), (220, 50, 50), (60, 100, 240)
CHASE = f"{samples.__name__}:Chase"


def filmed(rng, colours=(GREEN, RED)):
    """A clip of squares, with their corners after each step, `[steps, squares, 2]`."""
    corners = rng.integers(2, 26, (len(colours), 2)) + rng.integers(-2, 3, (STEPS + 2, 1, 2))
    images = np.full((STEPS + 2, 32, 32, 3), 30, np.uint8)
    for image, some in zip(images, corners):
        for (x, y), colour in zip(some, colours):
            image[y : y + 4, x : x + 4] = colour
    steps = Trajectory.of_episode({"image": images}, np.zeros(STEPS, int), None, False, False)
    return Clip(steps), corners[2:]


def label(store, count, worth, *how):
    rng = np.random.default_rng(store.n_labels)
    for _ in range(count):
        clips, corners = zip(filmed(rng, *how), filmed(rng, *how))
        choice = "left" if worth(corners[0]) > worth(corners[1]) else "right"
        store.put_label(store.add_pair(*store.add_clips(clips)).pair_id, choice, "synthetic")
    return store


def agreement(trainer, worth, *how):
    rng = np.random.default_rng(1000)
    clips, corners = zip(*(filmed(rng, *how) for _ in range(50)))
    returns = trainer.ensemble.clip_returns(clips).mean(axis=0)
    return np.corrcoef(returns, [*map(worth, corners)])[0, 1]


def nearness(corners):
    return -np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1).sum()


def test_forty_answers_teach_that_two_things_should_meet_and_it_says_so(tmp_path):
    store = label(LabelStore.create(tmp_path, SPEC, STEPS, durable=False), 40, nearness)
    trainer = fitted(make_trainer(store, SETTINGS))
    assert agreement(trainer, nearness) > 0.95 and not trainer.ensemble.has_events
    found = explaining.explain(trainer, store.typical_clips(80), STEPS, Tally(38, 40))
    pair = "from green to red", "from red to green"
    assert sum(x["share"] for x in found.entries() if x["features"][0].endswith(pair)) > 0.8
    assert found.looks.sizes().any()


def test_it_looks_anew_once_the_labelled_clips_show_a_new_thing(tmp_path):
    def rightness(corners):
        return corners[:, -1, 0].sum()

    store = label(LabelStore.create(tmp_path, SPEC, STEPS, durable=False), 10, lambda _: 0)
    trainer = fitted(make_trainer(store, SETTINGS))
    old, clip = trainer.ensemble, store.clip(1)
    before = old.clip_rewards([clip])
    label(store, 50, rightness, (GREEN, RED, BLUE))
    assert agreement(fitted(trainer), rightness, (GREEN, RED, BLUE)) > 0.9
    assert [*BLUE] in trainer.ensemble.objects.weights()["colours"].tolist()
    assert np.array_equal(old.clip_rewards([clip]), before)  # the page may still be using it


def learner(seed=0, imitates=False):
    spec = dataclasses.replace(SPEC, continuous=True)
    return SAC(spec, agent_settings(policy_torso="objects"), seed=seed, imitates=imitates)


def pushed(rng, colours=(GREEN, RED)):
    """Steps whose action says where the last square was."""
    clip, corners = filmed(rng, colours)
    actions = np.float32(np.vstack([corners[:1, -1], corners[:-1, -1]]) / 16 - 1)
    return dataclasses.replace(clip.trajectory, actions=actions[None])


def test_a_policy_finds_its_objects_in_demonstrations():
    rng, agent = np.random.default_rng(0), learner(imitates=True)
    agent.imitate([pushed(rng) for _ in range(100)], 300, 1e-3)
    for steps in (pushed(rng) for _ in range(5)):
        seen = {"image": steps.stacks()["image"][0, 1:-1]}
        assert agent.likeliest(seen) == pytest.approx(steps.actions[0, 1:], abs=0.25)


def test_an_actor_that_takes_up_anothers_objects_learns_as_that_one_does():
    rng, agents = np.random.default_rng(0), [learner(), learner(1)]
    shown = [pushed(rng) for _ in range(SAC.LOOKING_STEPS // STEPS)]
    for agent in agents:
        for steps in shown:
            agent.observe(steps)
    agents[1].objects.learn(pushed(rng, (BLUE,)).frames["image"][0], rng)
    agents[1]._replay.read_anew(agents[1].objects)
    agents[1].load(agents[0].state())
    for agent in agents:
        agent.rng = np.random.default_rng(0)
    assert agents[0].learn(1e-3) == agents[1].learn(1e-3) != {}


def test_an_action_gets_the_credit_for_what_follows_before_the_camera_shows_anything():
    rng, agent = np.random.default_rng(0), learner()
    for _ in range(SAC.LOOKING_STEPS // STEPS):
        actions = rng.uniform(-1, 1, (1, STEPS, 2)).astype(np.float32)
        rewards = np.float32([[0, 0, 0, actions[0, 0] @ [10, -10]]])
        steps = dataclasses.replace(filmed(rng)[0].trajectory, actions=actions, rewards=rewards)
        agent.observe(steps)
    for _ in range(8):
        agent.learn(3e-3)
    chosen = agent.likeliest({"image": steps.stacks()["image"][0]})
    assert chosen.mean(axis=0) == pytest.approx([1, -1], abs=0.5)


@pytest.mark.parametrize("torso", ["objects", "mixed"])
def test_q_lambda_learns_where_things_are_from_its_objects(torso):
    """Each step pays for naming the half that the last square is in."""
    how = {"n_envs": 16, "n_steps": STEPS, "batch_size": 64, "updates_per_step": 3 / 64}
    settings = agent_settings(policy_torso=torso, gamma=0.0, ent_coef=0.0, **how)
    rng, agent = np.random.default_rng(0), QLambda(SPEC, settings)

    def named():
        steps = pushed(rng)
        halves, actions = steps.actions[..., 0] > 0, rng.integers(2, size=(1, STEPS))
        rewards = np.float32(actions == halves) * (np.arange(STEPS) > 0)
        return dataclasses.replace(steps, actions=actions, rewards=rewards), halves[0]

    agent.observe(named()[0])
    assert agent.learn(3e-3) == {}  # it has no objects yet
    for _ in range(QLambda.LOOKING_STEPS // STEPS):
        agent.observe(named()[0])
    for _ in range(30):
        agent.learn(3e-3)
    agent.load(agent.state())
    hits = [
        agent.likeliest({"image": steps.stacks()["image"][0, 1:-1]}) == halves[1:]
        for steps, halves in (named() for _ in range(30))
    ]
    agent.close()
    assert np.mean(hits) > 0.9


def test_what_cannot_read_objects_is_refused(tmp_path):
    with pytest.raises(UsageError, match="--algo ppo cannot take --policy_torso objects"):
        rlhp.train(CHASE, algo="ppo", policy_torso="objects", log_dir=tmp_path)
    with pytest.raises(UsageError, match="objects is for images"):
        rlhp.train("CartPole-v1", reward_model="objects", teacher="perfect", log_dir=tmp_path)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    how = {"million_timesteps": 0.008, "n_prefs": 40, "frame_size": 32, "seed": 1}
    return rlhp.train(CHASE, teacher="coarse", log_dir=tmp_path_factory.mktemp("chase"), **how)


@pytest.mark.slow
def test_the_defaults_teach_a_task_that_only_a_camera_shows(taught):
    assert taught.evaluate(episodes=20)["mean_return"] > -150  # standing still scores about -300


@pytest.mark.slow
def test_onnxruntime_reads_the_same_objects(taught, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    reward, policy = (onnxruntime.InferenceSession(str(x)) for x in taught.export(tmp_path))
    env, agent, chosen = samples.Chase(), taught.policy(samples.Chase()), []
    stories = np.array([[env.reset()[0]] + [env.step([1, -1])[0] for _ in "123"] for _ in "12345"])
    seen, actions, results = stories[:, :-1], np.float32([[1, -1]] * 5), stories[:, -1]
    fed = {"observation": seen, "action": actions, "next_observation": results}
    ours = taught.reward(seen, actions, results).mean(axis=0)
    assert np.ptp(ours) > 0.3 and reward.run(["reward"], fed)[0] == pytest.approx(ours, abs=0.01)
    for story in seen:
        agent.reset()
        chosen.append([agent.act(frame, deterministic=True) for frame in story][-1])
    theirs = policy.run(["action"], {"observation": seen})[0]
    assert theirs == pytest.approx(np.array(chosen), abs=0.01)


@pytest.mark.slow
def test_a_resumed_run_keeps_what_it_had_learned(taught):
    resumed = taught.resume(million_timesteps=0.009)
    assert resumed.summary["steps"] >= 9000
    assert resumed.evaluate(episodes=20)["mean_return"] > -150
