import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.core.bundle import Bundle, DamagedBundle
from rlhp.run import checkpoints
from rlhp.system.errors import RunError, UsageError

SAMPLE = Bundle({"step": 3}, {"policy/w": np.arange(50.0)})


@given(st.data())
def test_damage_is_never_read_as_other_numbers(data):
    damaged = bytearray(SAMPLE.to_bytes())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        bundle = Bundle.from_bytes(bytes(damaged))
    except DamagedBundle:
        return
    np.testing.assert_equal(vars(bundle), vars(SAMPLE))


def test_the_newest_sound_checkpoint_is_loaded(tmp_path):
    for step in range(5):
        checkpoints.save(tmp_path, "policy", step, Bundle({"step": step}, SAMPLE.arrays))
    with pytest.raises(RunError, match="NaN"):
        checkpoints.save(tmp_path, "policy", 9, Bundle({"step": 9}, {"w": np.array([np.nan])}))
    files = sorted((tmp_path / "policy_checkpoints").iterdir(), reverse=True)
    assert len(files) == 3
    for step, path in zip((4, 3, 2), files):
        assert checkpoints.load(tmp_path, "policy").meta["step"] == step
        path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(UsageError, match="damaged"):
        checkpoints.load(tmp_path, "policy")
