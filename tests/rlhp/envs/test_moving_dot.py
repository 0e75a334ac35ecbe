import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rlhp import envs
from rlhp.envs import moving_dot
from tests.rlhp.fakes import spec_of


def step(env, actions, film=False):
    env.send(np.array(actions), np.full(env.n_envs, film))
    return env.receive()


@given(st.integers(0, 159), st.integers(0, 209), st.integers(0, 4))
def test_a_step_is_four_frames_with_the_sign_of_their_rewards(x, y, action):
    env = moving_dot.MovingDot(1, 0)
    env.reset()
    env.positions[0] = x, y
    dx, dy = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)][action]
    total = 0
    for _ in range(4):
        before = np.hypot(x - 80, y - 105)
        x, y = min(max(x + dx, 0), 159), min(max(y + dy, 0), 209)
        total += np.sign(before - np.hypot(x - 80, y - 105))
    result, pictures = step(env, [action], film=True)
    assert result.rewards[0, 0] == np.sign(total)
    assert moving_dot.positions_of(result.frames["vector"][:, -1]).tolist() == [[x, y]]
    picture = pictures[0]
    assert picture.shape == (210, 160, 3) and picture[y, x].tolist() == [255] * 3
    assert (picture[..., 0] > 0).sum() <= 25


def test_heading_for_the_centre_returns_23_in_an_episode_of_1000_frames():
    env = envs.make(spec_of("MovingDot-v0"), 2000, 0)
    env.reset()
    total = 0
    for t in range(250):
        dx, dy = (env.positions - [80, 105]).T
        result, _ = step(env, np.select([dy <= -3, dx <= -3, dy >= 3, dx >= 3], [1, 2, 3, 4]))
        total += result.rewards.mean()
        assert result.truncated.all() == (t == 249)
    assert 22.3 < total < 23.7
