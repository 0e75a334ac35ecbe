"""The network of the MNIST tutorial, with the variables' names that its checkpoints have."""

from __future__ import annotations

from typing import Any

from tf1compat.core.backend import tf

NUM_CLASSES, IMAGE_SIZE = 10, 28
IMAGE_PIXELS = IMAGE_SIZE**2


def _layer(scope: str, inputs: Any, fan_in: int, units: int, activation: Any) -> Any:
    with tf.name_scope(scope):
        start = tf.truncated_normal([fan_in, units], stddev=fan_in**-0.5)
        weights = tf.Variable(start, name="weights")
        return activation(inputs @ weights + tf.Variable(tf.zeros([units]), name="biases"))


def inference(images: Any, hidden1_units: int, hidden2_units: int) -> Any:
    """Map images `[batch, 784]` to logits `[batch, 10]`."""
    hidden = _layer("hidden1", images, IMAGE_PIXELS, hidden1_units, tf.nn.relu)
    hidden = _layer("hidden2", hidden, hidden1_units, hidden2_units, tf.nn.relu)
    return _layer("softmax_linear", hidden, hidden2_units, NUM_CLASSES, lambda logits: logits)


def loss(logits: Any, labels: Any) -> Any:
    return tf.losses.sparse_softmax_cross_entropy(tf.cast(labels, tf.int64), logits)


def training(loss: Any, learning_rate: Any) -> Any:
    tf.summary.scalar("loss", loss)
    steps = tf.Variable(0, name="global_step", trainable=False)
    return tf.train.GradientDescentOptimizer(learning_rate).minimize(loss, steps)


def evaluation(logits: Any, labels: Any) -> Any:
    """The number of right answers."""
    return tf.reduce_sum(tf.cast(tf.nn.in_top_k(logits, labels, 1), tf.int32))
