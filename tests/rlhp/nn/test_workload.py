import pytest

from rlhp.core.specs import EnvSpec
from rlhp.nn.workload import is_small
from rlhp.system import runtime
from tests.rlhp.fakes import DOT, SMALL_PONG, config_for
from tf1compat.session import devices

BODY = EnvSpec("body", "other", 6, vector_size=17, continuous=True)
CAMERA = EnvSpec("camera", "other", 4, (64, 64, 3), stack=3)
WIDE = EnvSpec("wide", "other", 4, vector_size=5000)


@pytest.fixture(autouse=True)
def a_working_card(monkeypatch):
    monkeypatch.setattr(devices, "_kept", [])
    monkeypatch.setattr(devices, "count_gpus", lambda: 1)
    monkeypatch.setattr(devices, "probe", lambda device: None)


@pytest.mark.parametrize(
    "spec, given, faster",
    [
        *((DOT, {"algo": algo}, "cpu") for algo in ("a2c", "ppo", "dqn", "qlambda")),
        (BODY, {}, "cpu"),
        (BODY, {"hidden_units": 256, "batch_size": 256}, "gpu"),
        (BODY, {"hidden_units": 256, "batch_size": 256, "device": "cpu"}, "cpu"),
        (BODY, {"device": "gpu"}, "gpu"),
        (WIDE, {}, "gpu"),
        (SMALL_PONG, {}, "gpu"),
        (CAMERA, {}, "cpu"),
        (CAMERA, {"policy_torso": "small"}, "gpu"),
        (CAMERA, {"policy_torso": "objects", "reward_model": "network"}, "gpu"),
    ],
)
def test_auto_goes_by_the_size_of_the_work_and_a_named_device_is_obeyed(spec, given, faster):
    config = config_for(spec, **given)
    assert runtime.choose_device(config.device, is_small(spec, config)).kind == faster


def test_a_run_says_why_it_left_the_card_alone(rlhp, tmp_path):
    words = "train_policy_with_original_rewards", "MovingDot-v0", "--test_mode"
    assert "Device: cpu:0 (networks this small" in rlhp(*words, "--log_dir", tmp_path / "run")
