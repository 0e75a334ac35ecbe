"""Legal actions, from the environment's report to each learner's targets."""

import contextlib
import dataclasses

import numpy as np
import pytest

import rlhp
from rlhp import envs
from rlhp.agents.learners import LEARNERS
from rlhp.core.specs import ActionSpec, EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.envs import gyms
from rlhp.envs.gyms import masks
from rlhp.envs.player import Player
from rlhp.envs.spaces import Actions, describe
from rlhp.system.errors import RunError, UsageError
from tests.rlhp.envs.samples import spaces
from tests.rlhp.fakes import agent_settings, spec_of


class Seats:
    """Three times, pick a free seat of four and one of two doors, of which the second is locked at
    first. What is not legal raises."""

    observation_space, action_space = spaces.MultiBinary(4), spaces.MultiDiscrete([4, 2])

    def reset(self, seed=None, options=None):
        self.free = np.ones(4, np.int8)
        return self.free.copy(), self.info()

    def legal(self):
        return self.free.copy(), np.int8([1, not self.free.all()])

    def info(self):
        return {"action_mask": self.legal()}

    def step(self, action):
        assert all(mask[pick] for mask, pick in zip(self.legal(), action)), action
        self.free[action[0]] = 0
        return self.free.copy(), float(action[0]), self.free.sum() == 1, False, self.info()


class AskedSeats(Seats):
    def info(self):
        return {}

    def action_masks(self):
        return np.concatenate(self.legal()).astype(bool).tolist()


def actions_of(space):
    return Actions(describe(spaces.Discrete(2), space)["action"])


def test_every_usual_form_of_mask_gives_the_legal_combinations():
    pair, expected = actions_of(spaces.MultiDiscrete([2, 2])), [False, True, False, True]
    for given in ([1, 1, 0, 1], (np.ones(2), [False, True]), np.int8([[1, 1], [0, 1]])):
        assert masks.for_policy(given, pair).tolist() == expected
    assert masks.for_policy([1, 1, 0, 0], pair).tolist() == [True, False, True, False]
    mixed = actions_of(
        spaces.Dict(b=spaces.Discrete(2), a=spaces.Discrete(3), c=spaces.Box(0, 1, (1,)))
    )
    given = {"c": None, "b": [0, 1], "a": [1, 0, 1]}
    assert masks.for_policy(given, mixed).tolist() == [True, False, True, False, True]
    for given, words in (
        ([0, 1], "has 2 values"),
        ([0, 1, 2, 3], "holds 2"),
        ([0, 0, 0, -np.inf], "-inf"),
    ):
        with pytest.raises(RunError, match=f"{words}.* 2 \\+ 2 options"):
            masks.for_policy(given, pair)


def test_random_picks_become_even_draws_among_the_legal_ones():
    action, rng = ActionSpec((4, 2), 1), np.random.default_rng(0)
    drawn, seen = action.sample(rng, 6000), {"mask": np.tile([1, 0, 1, 1, 0, 1], (6000, 1, 1)) > 0}
    legal = action.made_legal(drawn, seen, rng)
    shares = np.bincount(legal[:, 0].astype(int)) / 6000
    assert shares == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.02)
    assert (legal[:, 1] == 1).all() and (legal[:, 2] == drawn[:, 2]).all()


def test_a_player_that_knows_nothing_of_masks_still_plays_legally():
    with contextlib.closing(envs.make(spec_of(f"{__name__}:AskedSeats"), 1, 0)) as env:
        played, _ = Player([env]).play(lambda _: np.array([7]), 6)
    seats = played.actions.reshape(2, 3) // 2
    assert all(len(set(episode)) == 3 for episode in seats) and played.terminated.sum() == 2


@pytest.mark.parametrize("algo", ["dqn", "qlambda", "sac"])
def test_a_target_does_not_count_on_an_illegal_action(algo):
    """Option 0 leads on to a last step, and option 1 ends the episode with 0.5. At that last step,
    option 1 would pay 3 and option 0 nothing, but those who come by that way may not take it."""
    spec = EnvSpec("bait", "other", 2, vector_size=1, masked=True)
    rng, count = np.random.default_rng(0), 128
    is_last, actions = rng.random((2, count, 1)) < 0.5
    ends = is_last | actions
    vectors = np.stack([is_last, np.ones_like(ends)], 1).astype(np.float32)
    mask = np.tile([[True, True], [True, False]], (count, 1, 1))
    final = {"vector": vectors[ends[:, 0], 1], "mask": mask[ends[:, 0], 1]}
    rewards = np.float32(actions * np.where(is_last, 3, 0.5))
    steps = Trajectory(
        {"vector": vectors, "mask": mask}, 1 * actions, ends, ends & False, final, rewards
    )
    sizes = {"n_envs": count, "n_steps": 1, "hidden_units": 32, "batch_size": 64}
    settings = agent_settings(
        **sizes, updates_per_step=1 / 16, gamma=0.9, ent_coef=0.0, gae_lambda=0.0
    )
    with contextlib.closing(LEARNERS[algo](spec, settings, seed=1)) as learner:
        for _ in range(70):
            learner.observe(dataclasses.replace(steps))
            learner.learn(3e-3)
        seen = {"vector": np.float32([[[0]], [[1]], [[1]]]), "mask": mask[0, [[0], [0], [1]]]}
        assert learner.likeliest(seen).tolist() == [1, 1, 0]


@pytest.mark.slow
def test_a_run_keeps_to_the_mask_from_its_survey_to_its_export(tmp_path):
    settings = {"teacher": "perfect", "test_mode": True, "million_timesteps": 3e-4, "n_envs": 1}
    run = rlhp.train(f"{__name__}:Seats", log_dir=tmp_path / "run", algo="ppo", **settings)
    assert "mask" not in run.preferences()[0].left.frames
    env, agent = Seats(), run.policy(Seats())
    with pytest.raises(UsageError, match="info=info"):
        agent.act(env.reset()[0])
    free = np.eye(4, dtype=np.int8)
    given = np.hstack([free, [[1, 0], [0, 1]] * 2])
    chosen = [agent.act(row[:4], info={"action_mask": row}).tolist() for row in given]
    assert chosen == [[0, 0], [1, 1], [2, 0], [3, 1]]
    onnxruntime = pytest.importorskip("onnxruntime")
    run.export(tmp_path)
    session = onnxruntime.InferenceSession(str(tmp_path / "policy.onnx"))
    fed = {"observation": free.astype(np.int64), "action_mask": given > 0}
    fed["memory"] = np.zeros((4, run.spec.memory["size"]), np.float32)
    found = session.run(["action"], {x.name: fed[x.name] for x in session.get_inputs()})[0]
    assert found.tolist() == chosen


def test_old_steps_without_masks_allow_everything_and_a_late_mask_is_refused():
    old = Trajectory.of_episode({"vector": np.zeros((3, 1))}, np.arange(2), None, False, True)
    assert old.with_masks(5).transitions().next_observations["mask"].sum() == 2 * 5
    stored = dataclasses.replace(spec_of(f"{__name__}:Seats"), masked=False)
    with pytest.raises(RunError, match="had none when it was checked"):
        gyms.start("seats", Seats, {}, (), stored, False, 0).reset()
