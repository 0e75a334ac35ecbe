import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.core.bundle import Bundle
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.training.rollouts import messages
from tests.rlhp.fakes import DOT, config_for, random_clip, random_steps

STACKED = dataclasses.replace(DOT, stack=3)


def test_a_step_that_ends_an_episode_leads_to_its_final_frame_not_to_the_next_start():
    frames, ends = np.array([[10, 11, 12, 20, 21]]), np.array([[False, True, False]])
    steps = Trajectory(
        {"vector": frames}, np.zeros((1, 3)), ends, ends & False, {"vector": np.array([13])}
    )
    before, _, after, _ = steps.transitions()
    assert before["vector"].tolist() == [[[10, 11], [11, 12], [12, 20]]]
    assert after["vector"].tolist() == [[[11, 12], [12, 13], [20, 21]]]


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_cutting_and_joining_give_the_whole_back(seed, middle):
    whole = random_steps(STACKED, np.random.default_rng(seed), 3, 9, end_chance=0.2)
    halves = [
        Trajectory.side_by_side([whole.cut(run, *span) for run in range(3)])
        for span in ((0, middle), (middle, 9))
    ]
    np.testing.assert_equal(vars(Trajectory.in_turn(halves)), vars(whole))


def test_messages_keep_their_types_over_the_wire():
    def sent(message):
        return messages.CODEC.decode(Bundle.from_bytes(messages.CODEC.encode(message).to_bytes()))

    order = messages.Order(
        5, messages.Train([0.1], 8, 0.5), start=messages.Start(config_for(), DOT, [1])
    )
    assert sent(order) == order and sent(messages.Lost()) == messages.Lost()
    clip = dataclasses.replace(
        random_clip(DOT, np.random.default_rng(0), end_chance=0.3), sheet=b"png"
    )
    (back,) = sent(messages.Report(clips=[clip])).clips
    assert isinstance(back, Clip) and back.sheet == b"png"
    np.testing.assert_equal(vars(back.trajectory), vars(clip.trajectory))


@pytest.mark.parametrize("terminated", [False, True])
@pytest.mark.parametrize("truncated", [False, True])
def test_an_episode_keeps_both_of_its_flags_on_its_last_step(terminated, truncated):
    frames = {"vector": np.float32([[0], [1], [2]])}
    episode = Trajectory.of_episode(frames, np.zeros(2, int), None, terminated, truncated)
    assert episode.terminated.tolist() == [[False, terminated]]
    assert episode.truncated.tolist() == [[False, truncated]]
    assert episode.final["vector"].tolist() == ([[2]] if terminated or truncated else [])
