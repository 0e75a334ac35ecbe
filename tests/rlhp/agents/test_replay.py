import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.agents.learners import LEARNERS
from rlhp.agents.replay import Replay
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from tests.rlhp.fakes import DOT, SMALL_PONG, agent_settings, random_steps


class Scaled(RewardModel):
    def __init__(self, version):
        self.version = version

    def __call__(self, steps):
        return self.version * steps.next_observations["vector"][..., -1, 0]


@pytest.mark.parametrize("middle", [1, 2, 3])
@pytest.mark.parametrize(
    "endless, returns, following, discounts",
    [
        (False, [2 + 3 / 2, 3, 8, 21], [3, 3, 8, 21], [0, 0, 1 / 2, 1 / 2]),
        (True, [2 + 7 / 2 + 8 / 4, 7 + 8 / 2, 8, 21], [8, 8, 8, 21], [1 / 8, 1 / 4, 1 / 2, 1 / 2]),
    ],
)
def test_returns_run_across_rollouts_up_to_an_ending_under_the_newest_reward(
    middle, endless, returns, following, discounts
):
    """1 -> 2 -> 3 (terminated); 7 -> 8 (cut off); 20 -> 21. A step earns the state that it reaches."""
    states, final = (np.float32(x)[..., None].repeat(2, -1) for x in ([[1, 2, 7, 20, 21]], [3, 8]))
    ends = np.array([[0, 1, 0, 0]], bool), np.array([[0, 0, 1, 0]], bool)
    steps = Trajectory({"vector": states}, np.zeros((1, 4), int), *ends, {"vector": final})
    steps, replay = steps.endless() if endless else steps, Replay(DOT, 1)
    replay.add(steps.cut(0, 0, middle))
    replay.add(steps.cut(0, middle, 4))
    replay.add(steps.cut(0, 0, 1))  # which does not take up where the last one stopped
    for version in (1, 10):
        sample = replay.sample(np.arange(4), 3, 0.5, [Scaled(version), Scaled(2)])
        assert sample.returns.tolist() == [(version + 2) * x for x in returns]
    assert sample.following["vector"][:, 0, 0].tolist() == following
    assert sample.discounts.tolist() == discounts


def test_the_buffer_keeps_to_its_megabytes():
    replay = Replay(SMALL_PONG, 1)
    arrays = [*vars(replay).values(), *replay._frames.values()]
    assert 0.95e6 < sum(getattr(array, "nbytes", 0) for array in arrays) <= 1e6


@given(st.integers(1, 3), st.integers(1, 250), st.sampled_from([0, 0.1, 0.9]))
def test_every_step_that_is_left_is_as_it_was_given_and_the_oldest_are_dropped(runs, length, ends):
    """About 540 frames fit."""
    whole = random_steps(SMALL_PONG, np.random.default_rng(0), runs, 600, ends)
    replay, numbers = Replay(SMALL_PONG, 1), []
    for at in range(0, 600, length):
        pieces = [whole.cut(run, at, at + length) for run in range(runs)]
        numbers.append(replay.add(Trajectory.side_by_side(pieces)))
    numbers, steps = np.hstack(numbers), whole.transitions()
    is_kept = numbers >= replay.oldest
    assert is_kept.sum() == len(replay) < 545 and (ends or len(replay) > 520)
    found = [replay.observations(numbers[is_kept], after)["image"] for after in (False, True)]
    np.testing.assert_equal(found, [x["image"][is_kept] for x in steps[::2]])
    np.testing.assert_equal(replay.rewards(numbers[is_kept]), whole.rewards[is_kept])


@pytest.mark.parametrize("algo, figure, sign", [("sac", "loss", -1), ("dqn", "value", 1)])
@pytest.mark.parametrize("end_chance, worth", [(0.0, 2), (1.0, 1)])
def test_values_reach_the_discounted_sum(algo, figure, sign, end_chance, worth):
    """A reward of 1 for ever, with a discount of a half, is worth 2."""
    spec, rng = EnvSpec("flat", "other", 2, (), 2, algo == "sac"), np.random.default_rng(0)
    sizes = {"hidden_units": 16, "batch_size": 32, "n_envs": 1, "n_steps": 1600}
    learner = LEARNERS[algo](spec, agent_settings(gamma=0.5, ent_coef=1e-9, **sizes))
    learner.observe(random_steps(spec, rng, 1, 1000, end_chance).with_rewards(np.ones((1, 1000))))
    assert sign * learner.learn(3e-3)[figure] / learner.REWARD_GAIN == pytest.approx(worth, abs=0.2)


@pytest.mark.parametrize("algo", ["sac", "dqn"])
def test_images_are_shifted_by_a_few_pixels_for_learning_and_not_for_acting(algo):
    class Watched(LEARNERS[algo]):
        WARMUP_STEPS, pairs, seen = 0, (), ()

        def _shifted(self, images):
            self.pairs += ([images, super()._shifted(images)],)
            return self.pairs[-1][1]

        def run_often(self, fetches, feed):
            if self.inputs["image"] in feed:
                self.seen += (self.session.run(self.pairs[0], feed),)
            return super().run_often(fetches, feed)

    def shift_of(plain, shifted):
        margin = np.pad(plain, [[0, 0], [3, 3], [3, 3], [0, 0]])
        fits = [
            (down - 3, right - 3)
            for down, right in np.ndindex(7, 7)
            if np.array_equal(margin[:, down : down + 42, right : right + 42], shifted)
        ]
        assert len(fits) == 1
        return fits[0]

    sizes = {"n_envs": 1, "n_steps": 30, "batch_size": 2, "updates_per_step": 1}
    settings = agent_settings(policy_torso="small", replay_megabytes=1, **sizes)
    agent, steps = Watched(SMALL_PONG, settings), random_steps(SMALL_PONG, np.random.default_rng(0))
    agent.observe(steps)
    agent.act({"image": steps.stacks()["image"][0]})
    agent.learn(1e-3)
    acting, *learning = (shift_of(*pair) for pair in agent.seen)
    assert acting == (0, 0) and len(set(learning)) > 10
    assert (np.min(learning), np.max(learning)) == (-2, 2)
