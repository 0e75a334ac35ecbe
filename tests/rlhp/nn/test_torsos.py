import numpy as np
import pytest

from rlhp.core.specs import EnvSpec
from rlhp.nn import torsos
from rlhp.nn.model import Model


class Prepared(Model):
    def _build(self):
        self.inputs = self.observation_inputs()
        self.seen = torsos.prepare(self, torsos.POLICY_TORSOS["deep"], self.inputs["image"])


@pytest.mark.parametrize("kind", ["atari", "other"])
def test_a_game_shows_one_colour_of_each_frame_and_a_camera_all(kind):
    rng, model = (
        np.random.default_rng(0),
        Prepared(EnvSpec("", kind, 2, (8, 8, 3), stack=3), "cpu", 0),
    )
    images, background = (
        rng.integers(256, size=(2, 3, 8, 8, 3), dtype=np.uint8),
        rng.random((8, 8, 3)),
    )
    model.assign({"background": background})
    oldest, middle, newest = np.moveaxis(images - background, 1, 0)
    expected = np.concatenate([oldest, middle, newest], 3)
    if kind == "atari":
        expected = np.stack([middle[..., 0], newest[..., 1], oldest[..., 2]], 3)
    (seen,) = model.run_rows([model.seen], model.inputs, {"image": images})
    assert seen == pytest.approx(expected, abs=1e-4)
