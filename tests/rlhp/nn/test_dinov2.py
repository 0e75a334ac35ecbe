import numpy as np

from rlhp.nn import dinov2
from tests.rlhp.nn import tiny_dinov2
from tf1compat import tf

# What Dinov2Model of Transformers 5.27 gives for these weights: the first units of four tokens.
EXPECTED = [
    [-1.2098, -1.1893, -0.4469, -0.5975],
    [-1.8112, -0.213, -0.4287, 0.8196],
    [-2.2805, -0.0016, -0.4709, -0.2867],
    [-1.563, -0.4192, -0.4443, 0.3195],
]


def test_the_tokens_are_those_of_the_published_implementation():
    with tf.Graph().as_default(), tf.Session() as session:
        tokens = dinov2.tokens(tiny_dinov2.weights(), tf.constant(tiny_dinov2.picture()))
        found = session.run(tokens)
    assert found.shape == (1, 10, 128)
    np.testing.assert_allclose(found[0, [0, 1, 5, 9], :4], EXPECTED, atol=3e-4)
