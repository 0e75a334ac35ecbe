import numpy as np

from rlhp.cluster.letters import seal, unseal
from rlhp.core.bundle import Bundle
from rlhp.training.rollouts.messages import Report, State


def test_a_letter_arrives_whole_and_plain_frames_take_little_room():
    frames = np.zeros((1000, 42, 42, 3), np.uint8)
    frames[np.arange(1000), np.arange(1000) % 42, 7] = 255
    weights = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    report = Report(3, state=State({"frames": frames, "weights": weights}, {}))
    data = seal(report, ["life", 4]).to_bytes()
    assert len(data) < frames.nbytes / 50

    letter = Bundle.from_bytes(data)
    assert letter.meta["id"] == ["life", 4]
    arrived = unseal(letter)
    assert arrived.updates == 3
    np.testing.assert_equal(arrived.state.policy, {"frames": frames, "weights": weights})
