"""The same programs on real TensorFlow 1.15 and under the launcher on the current runtime."""

import gzip
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.commands import ROOT
from tests.forked import PROGRAMS
from tf1compat.core.runtime import is_tf1

OLD_PYTHON = ROOT / ".venv-legacy" / "bin" / "python"
PROGRAM = PROGRAMS / "old" / "old_models.py"


def listed(name, program):
    text = PROGRAM.with_name(program).read_text()
    return re.findall(r"\w+", re.search(rf"{name} = \[(.*?)]", text, re.S)[1])


MODELS = listed("MODELS", PROGRAM.name) + listed("ESTIMATORS", "old_estimators.py")
HELPERS = listed("HELPERS", "old_helpers.py")

pytestmark = [
    pytest.mark.skipif(is_tf1(), reason="TensorFlow 1.15 is the reference"),
    pytest.mark.skipif(not OLD_PYTHON.exists(), reason="needs scripts/setup --legacy"),
]


def write_digits(folder):
    random = np.random.RandomState(0)
    for part in ("train", "t10k"):
        for kind, shape in [("images-idx3", (9, 2, 3)), ("labels-idx1", (9,))]:
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            content = header + random.randint(10, size=shape, dtype=np.uint8).tobytes()
            (folder / f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(content))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parity")
    write_digits(folder)

    def run(mode, *python):
        done = subprocess.run(
            [*python, PROGRAM, "--rate", "0.1", mode, folder],
            # TensorFlow 2 has set this in our environment, and 1.15 would obey it.
            env={**os.environ, "TF2_BEHAVIOR": "0"},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads((folder / f"{mode}.json").read_text())

    return run("save", OLD_PYTHON), run("restore", sys.executable, "-m", "tf1compat", "run")


@pytest.mark.parametrize("model", MODELS)
def test_an_old_checkpoint_gives_the_same_names_outputs_and_update(results, model):
    old, new = (result[model] for result in results)
    assert "error" not in old, old["error"]
    assert "error" not in new, new["error"]
    assert new["variables"] == old["variables"] != []
    assert len(new["values"]) == len(old["values"])
    for got, expected in zip(new["values"], old["values"]):
        assert np.shape(got) == np.shape(expected)
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("part", ["hyperparameters", "digits", "fitted_by_scipy", *HELPERS])
def test_what_needs_no_checkpoint_is_equal(results, part):
    old, new = results
    assert new[part] == old[part]
