"""The graphs that would be built for a GPU, checked against TensorFlow's registry of kernels."""

import dataclasses
import itertools

import pytest

from rlhp.agents.learners import LEARNERS
from rlhp.core.specs import EnvSpec
from rlhp.nn import torsos
from rlhp.nn.model import Model
from rlhp.reward.encoded import encoder
from rlhp.reward.network.loss import TrainableEnsemble
from tests.rlhp.fakes import DOT, agent_settings, architecture, reward_settings
from tests.rlhp.nn import gpu_kernels, tiny_dinov2
from tf1compat import tf

pytestmark = pytest.mark.skipif(
    not gpu_kernels.registry(), reason="this TensorFlow has no GPU kernels"
)
# Each has an image and a vector, and so the operations of both. A clip's bytes do not fill whole words.
SPECS = {
    "choice": EnvSpec("game", "other", 6, (85, 85, 1), 4, stack=3),
    "numbers": EnvSpec("arm", "other", 2, (84, 84, 3), 4, continuous=True, stack=2),
}
SPECS["mixture"] = dataclasses.replace(SPECS["numbers"], n_actions=6, choices=(2, 3))
ONLY = {"sac": ("choice", "numbers"), "dqn": ("choice",), "qlambda": ("choice",)}
OPTIMIZERS = {"choice": "rmsprop", "numbers": "adam", "mixture": "muon"}
LEARNER_ROWS = [(algo, kind) for algo in LEARNERS for kind in ONLY.get(algo, SPECS)]


@pytest.fixture(autouse=True)
def graphs_only(monkeypatch):
    monkeypatch.setattr(Model, "_start", lambda self: tf.global_variables_initializer())


def without_a_gpu_kernel(graph):
    assert "/device:GPU:0" in {op.device for op in graph.get_operations()}
    return {
        (op.type, *(tensor.dtype.name for tensor in op.inputs))
        for op in graph.get_operations()
        if not gpu_kernels.runs_on_a_card(op)
    }


def test_the_check_finds_an_operation_or_a_type_that_has_no_kernel():
    with tf.Graph().as_default() as graph, tf.device("/device:GPU:0"):
        numbers = tf.placeholder(tf.float32, [2, 2])
        tf.matmul(numbers, numbers), tf.as_string(numbers)
        tf.matmul(*[tf.cast(numbers, tf.int64)] * 2)
    assert {found[1] for found in without_a_gpu_kernel(graph)} == {"float32", "int64"}


@pytest.mark.parametrize(
    "row, torso", [*zip(LEARNER_ROWS, itertools.cycle(["nature", "small", "deep"]))]
)
def test_learners(row, torso):
    algo, kind = row
    how = {"optimizer": OPTIMIZERS[kind], "overlap": "on_gpu"}
    settings = agent_settings(policy_torso=torso, replay_megabytes=1, **how)
    learner = LEARNERS[algo](SPECS[kind], settings, "gpu", imitates=True)
    assert not without_a_gpu_kernel(learner.graph)


def test_a_game_in_colour():
    game = EnvSpec("game", "atari", 6, (42, 42, 3), stack=3)
    settings = agent_settings(policy_torso="mixed", replay_megabytes=1)
    assert not without_a_gpu_kernel(LEARNERS["qlambda"](game, settings, "gpu").graph)


@pytest.mark.parametrize("torso, kind", [*zip(torsos.REWARD_TORSOS, itertools.cycle(SPECS))])
def test_predictors(torso, kind):
    given = {"batchnorm": True, "dropout": 0.5, "center_frames": True, "n_preds": 1}
    stored = {"reward_torso": torso, "dead_zone": 0.1, "reward_tanh": True, "progress_gain": 1.0}
    shape, settings = architecture(SPECS[kind], stored, **given), reward_settings(**given)
    ensemble = TrainableEnsemble(SPECS[kind], shape, settings, "gpu", clip_steps=3)
    assert ensemble.cache and not without_a_gpu_kernel(ensemble.graph)


@pytest.mark.parametrize("algo", ["a2c", "qlambda"])  # those whose graphs differ by the device
def test_a_learner_saves_the_same_variables_on_either_device(algo):
    def saved(device):
        settings = agent_settings(optimizer="muon", overlap="on_gpu", replay_megabytes=1)
        graph = LEARNERS[algo](DOT, settings, device).graph
        return {x.op.name: x.shape.as_list() for x in graph.get_collection("variables")}

    assert saved("gpu") == saved("cpu") != {}


def test_the_encoder(monkeypatch):
    monkeypatch.setattr(encoder, "published_weights", tiny_dinov2.weights)
    cameras = EnvSpec("cameras", "recorded", 0, (28, 28, 6), stack=1)
    assert not without_a_gpu_kernel(encoder.Encoder(cameras, "gpu").graph)
