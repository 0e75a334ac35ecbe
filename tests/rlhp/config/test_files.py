import pytest

from rlhp.config import files


@pytest.mark.parametrize(
    "text, value",
    [
        *(("1e-3", 0.001), ("2E5", 200000.0), ("-.5", -0.5), ("1.", 1.0), ("1_000.5", 1000.5)),
        *(("010", 10), ("09", 9), ("-3", -3), ("1_000", 1000), ("0x1f", 31)),
        *(("1:30", "1:30"), ("2024-01-02", "2024-01-02"), ("'010'", "010"), ("yes", True)),
    ],
)
def test_yaml_values_mean_what_they_say_at_any_depth(tmp_path, text, value):
    (tmp_path / "run.yaml").write_text(f"env_kwargs:\n  x: {text}\n")
    found = files.read_mapping(tmp_path / "run.yaml")["env_kwargs"]["x"]
    assert (found, type(found)) == (value, type(value))
