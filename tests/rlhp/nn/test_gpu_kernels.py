"""The graphs that would be built for a GPU, checked against TensorFlow's registry of kernels."""

import dataclasses
import functools

import pytest
from tensorflow.python.framework import kernels

from rlhp.agents.learners import LEARNERS
from rlhp.core.specs import EnvSpec
from rlhp.nn.model import Model
from rlhp.reward.network.loss import TrainableEnsemble
from tests.rlhp.fakes import PONG, agent_settings, architecture, reward_settings
from tf1compat import Device, tf

pytestmark = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels"
)
NUMBERS = EnvSpec("arm", "other", 2, (84, 84, 3), 4, continuous=True, stack=2)
SPECS = {
    "choice": PONG,
    "numbers": NUMBERS,
    "mixture": dataclasses.replace(NUMBERS, n_actions=6, choices=(2, 3)),
}
OFF_POLICY = [("sac", "choice"), ("sac", "numbers"), ("dqn", "choice"), ("qlambda", "choice")]
OPTIMIZERS = {"choice": "rmsprop", "numbers": "adam", "mixture": "muon"}
TORSOS = {
    "choice": ("nature", "paper"),
    "numbers": ("small", "patches"),
    "mixture": ("deep", "small"),
}


@pytest.fixture(autouse=True)
def graphs_only(monkeypatch):
    monkeypatch.setattr("tf1compat.pinned_graph", lambda device: tf.Graph())
    monkeypatch.setattr(Model, "_start", lambda self: tf.global_variables_initializer())


@functools.lru_cache(maxsize=None)
def kernels_of(op_type):
    return list(kernels.get_registered_kernels_for_op(op_type).kernel)


def without_a_gpu_kernel(model):
    def accepts(kernel, op):
        allowed = {c.name: c.allowed_values.list.type for c in kernel.constraint}
        return kernel.device_type in ("GPU", "DEFAULT") and all(
            op.node_def.attr[name].type in types
            for name, types in allowed.items()
            if name in op.node_def.attr
        )

    assert model.device == Device.parse("gpu") and len(model.graph.get_operations()) > 200
    return {
        (op.type, *(tensor.dtype.name for tensor in op.inputs))
        for op in model.graph.get_operations()
        if not any(accepts(kernel, op) for kernel in kernels_of(op.type))
    }


@pytest.mark.parametrize(
    "algo, kind", [*((a, k) for a in ("a2c", "ppo") for k in SPECS), *OFF_POLICY]
)
def test_learners(algo, kind):
    how = {"optimizer": OPTIMIZERS[kind], "overlap": "on_gpu"}
    settings = agent_settings(policy_torso=TORSOS[kind][0], replay_megabytes=1, **how)
    assert not without_a_gpu_kernel(LEARNERS[algo](SPECS[kind], settings, "gpu", imitates=True))


@pytest.mark.parametrize("kind", SPECS)
def test_predictors(kind):
    given = {"batchnorm": True, "dropout": 0.5, "center_frames": True, "n_preds": 1}
    given.update(reward_torso=TORSOS[kind][1], sparsity_penalty=1.0, dead_zone=0.1)
    shape = architecture(SPECS[kind], {"reward_tanh": True, "progress_gain": 1.0}, **given)
    ensemble = TrainableEnsemble(
        SPECS[kind],
        shape,
        reward_settings(**given),
        0.1,
        "gpu",
        clip_steps=3,
        knows_ties=kind == "numbers",
    )
    assert ensemble.cache and not without_a_gpu_kernel(ensemble)
