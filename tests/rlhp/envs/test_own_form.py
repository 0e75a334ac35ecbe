import json

import numpy as np
import pytest

from rlhp.core.specs import select
from rlhp.envs import nested, own_form
from rlhp.envs.spaces import Actions, Observations, describe, spec_of
from tests.rlhp.envs.samples import spaces

BOX = spaces.Box(np.float32([-3, 10]), np.float32([5, 11]))
PARTS = {
    "box": BOX,
    "grid": spaces.Box(0, 9, (2, 3), np.int32),
    "one": spaces.Discrete(4),
    "few": spaces.MultiDiscrete([2, 3]),
    "many": spaces.MultiDiscrete([9, 9, 2]),
    "bits": spaces.MultiBinary(3),
}
SPACES = {**PARTS, "nested": spaces.Dict(all=spaces.Dict(PARTS), pair=spaces.Tuple([BOX, BOX]))}


def stored(seen, done, keys=()):
    return spec_of("task", "other", json.loads(json.dumps(describe(seen, done, keys))))


def assert_alike(found, expected):
    if isinstance(expected, (dict, tuple)):
        assert isinstance(found, dict if isinstance(expected, dict) else tuple)
        assert len(found) == len(expected)
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_alike(found[key], expected[key])
    else:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", SPACES)
def test_what_was_encoded_comes_back_with_any_leading_axes(name):
    space = SPACES[name]
    spec, drawn = stored(space, space), [space.sample() for _ in range(6)]
    frames, actions = Observations.of(spec).encode_all(drawn), Actions.of(spec).encode_all(drawn)
    batch = nested.mapped(np.asarray, nested.as_columns(drawn))
    for rows in (np.arange(6), np.arange(6).reshape(2, 3), np.arange(0)):
        expected = nested.mapped(lambda x, rows=rows: x[rows], batch)
        assert_alike(own_form.observations(spec, select(frames, rows)), expected)
        assert_alike(own_form.actions(spec, actions[rows]), expected)


def test_picked_keys_and_images_keep_their_places_and_actions_their_bounds():
    picture = spaces.Box(0, 255, (40, 40, 3), np.uint8)
    seen = spaces.Dict(a=picture, b=spaces.Tuple([BOX, PARTS["one"]]), c=picture, d=BOX)
    spec = stored(seen, BOX, ["a", "b", "c"])
    one = {"a": np.full((40, 40, 3), 7, np.uint8), "b": (np.float32([1, 10]), 2)}
    frames = Observations.of(spec).encode_all([{**one, "c": one["a"] + 1}])
    expected = {key: np.full((1, 84, 84, 3), x, np.uint8) for key, x in (("a", 7), ("c", 8))}
    expected["b"] = np.float32([[1, 10]]), np.array([2])
    assert_alike(own_form.observations(spec, frames), expected)
    assert own_form.actions(spec, np.float32([[-7, 0]])).tolist() == [[-3, 10.5]]
