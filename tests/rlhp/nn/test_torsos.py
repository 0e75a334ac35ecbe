import numpy as np
import pytest

from rlhp.nn import torsos
from tf1compat import tf


def result_of(function, *arrays):
    with tf.Graph().as_default(), tf.Session() as session:
        return session.run(function(*map(tf.constant, arrays)))


def test_moments_say_how_much_of_each_filter_there_is_and_where():
    maps = np.zeros((2, 3, 5, 2), np.float32)
    maps[0, 0, 3, 0] = 3  # at y = -1, x = 0.5
    maps[1, 1, 0, 1], maps[1, 2, 4, 1] = 1, 2  # at (0, -1) and (1, 1)
    assert result_of(torsos.moments, maps).tolist() == [
        [3, -6, 3, -3, 0, 0, 0, 0],
        [0, 0, 0, 0, 3, 4, 2, 4],
    ]


@pytest.mark.parametrize("seed", range(3))
def test_each_image_is_shifted_by_its_own_rows_and_its_edge_fills_the_gap(seed):
    rng = np.random.default_rng(seed)
    images, rows = rng.random((9, 5, 4, 3), np.float32), rng.integers(-7, 8, 9, np.int32)
    padded = np.pad(images, [(0, 0), (7, 7), (0, 0), (0, 0)], "edge")
    expected = [image[7 + up : 12 + up] for image, up in zip(padded, rows)]
    np.testing.assert_array_equal(result_of(torsos.shifted, images, rows), expected)
