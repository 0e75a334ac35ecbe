import numpy as np
import pytest

from rlhp.nn import muon
from rlhp.nn.muon import Muon
from tf1compat import tf


def rotation_of(matrix):
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (3, 1)])
@pytest.mark.parametrize("scale", [1e-6, 100])
def test_singular_values_become_about_one_and_the_directions_stay(shape, scale):
    left, values, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    matrix = np.float32(left * np.geomspace(scale, scale / 50, len(values)) @ right)
    with tf.Graph().as_default(), tf.Session() as session:
        result, zero = session.run([Muon.orthogonalised(tf.constant(matrix * k)) for k in (1, 0)])
    assert left.T @ result @ right.T == pytest.approx(np.eye(len(values)), abs=0.35)
    assert not zero.any()


def test_a_step_follows_nesterovs_momentum_and_is_a_fifth_of_the_rate():
    first, second = np.random.default_rng(0).normal(size=(2, 3, 3, 4, 8))
    with tf.Graph().as_default(), tf.Session() as session:
        kernel = tf.get_variable("k", initializer=tf.zeros(first.shape), use_resource=True)
        gradient = tf.placeholder(tf.float32, first.shape)
        step = Muon.descend([gradient], [kernel], 0.5)
        session.run(tf.global_variables_initializer())
        session.run(step, {gradient: first})
        before = session.run(kernel).copy()
        session.run(step, {gradient: second})
        change = session.run(kernel) - before
    assert cosine(-change, rotation_of((1.9 * second + 0.81 * first).reshape(36, 8))) > 0.97
    assert np.sqrt(np.mean(change**2)) == pytest.approx(0.1, rel=0.25)


def test_a_cards_batch_of_kernels_moves_as_each_does_alone():
    rng, shapes = np.random.default_rng(0), [(3, 3, 4, 8), (6, 20), (50, 12), (1, 5)]
    firsts, gradients = (
        [np.float32(rng.normal(0, scale, shape)) for shape, scale in zip(shapes, scales)]
        for scales in ([1] * 4, [1e-4, 1, 100, 1])
    )

    def moved(on_card):
        with tf.Graph().as_default(), tf.Session() as session:
            kernels = [tf.Variable(first, use_resource=True) for first in firsts]
            step = Muon.descend([*map(tf.constant, gradients)], kernels, 0.5, 0.2, on_card)
            session.run(tf.global_variables_initializer())
            session.run(step), session.run(step)
            return np.concatenate([x.ravel() for x in session.run(kernels)])

    np.testing.assert_allclose(moved(True), moved(False), atol=1e-4)


def test_decay_shrinks_idle_weights_until_they_have_faded():
    with tf.Graph().as_default(), tf.Session() as session:
        kernel = tf.get_variable("k", initializer=[[2.0, 1e-13]], use_resource=True)
        step = Muon.descend([tf.zeros([1, 2])], [kernel], 0.5, decay=0.2)
        session.run(tf.global_variables_initializer())
        session.run(step)
        np.testing.assert_allclose(session.run(kernel), [[1.8, 1e-13]], rtol=1e-6)


def test_an_idle_units_momentum_ends_at_zero_and_not_among_the_denormal_numbers():
    inline = tf.ConfigProto(inter_op_parallelism_threads=-1)
    with tf.Graph().as_default(), tf.Session(config=inline) as session:
        kernel = tf.get_variable("k", initializer=tf.zeros([3, 2]), use_resource=True)
        gradient = tf.placeholder(tf.float32, [3, 2])
        step = Muon.descend([gradient], [kernel], 0.5)
        session.run(tf.global_variables_initializer())
        for count in range(1200):
            session.run(step, {gradient: np.full((3, 2), float(count == 0))})
        assert not session.run(tf.global_variables("k/Muon"))[0].any()


@pytest.mark.parametrize("iterations, diverges", [(Muon.ITERATIONS, False), ((5,), True)])
def test_it_holds_when_products_are_rounded_as_on_a_recent_gpu(monkeypatch, iterations, diverges):
    def short(x):
        """TF32 keeps ten bits of the mantissa."""
        bits = tf.bitcast(x, tf.int32) + 0x1000
        return tf.bitcast(tf.bitwise.bitwise_and(bits, ~0x1FFF), tf.float32)

    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(512, 64)), False)
    matrix, exact = np.float32(left * np.geomspace(1, 1e-8, 64) @ right), tf.matmul
    monkeypatch.setattr(Muon, "ITERATIONS", iterations)
    monkeypatch.setattr(muon.tf, "matmul", lambda a, b, **how: exact(short(a), short(b), **how))
    with tf.Graph().as_default(), tf.Session() as session:
        result = session.run(Muon.orthogonalised(tf.constant(matrix)))
    assert (not np.linalg.norm(np.nan_to_num(result), 2) < 1.3) == diverges
