"""Old programs under the launcher, against what real TensorFlow 1.15 made of them."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.commands import ROOT
from tests.tf1compat.legacy.tensorflow.make_saved_by_1_15 import ARCHIVE, PROGRAM, digest
from tf1compat.core.runtime import is_tf1


def listed(name, program):
    text = PROGRAM.with_name(program).read_text()
    return re.findall(r"\w+", re.search(rf"{name} = \[(.*?)]", text, re.S)[1])


MODELS = listed("MODELS", PROGRAM.name) + listed("ESTIMATORS", "old_estimators.py")
HELPERS = listed("HELPERS", "old_helpers.py")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(is_tf1(), reason="TensorFlow 1.15 is the reference"),
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parity") / "saved"
    shutil.unpack_archive(str(ARCHIVE), str(folder.parent))
    assert (folder / "digest").read_text() == digest(), "run make_saved_by_1_15.py again"
    done = subprocess.run(
        [sys.executable, "-m", "tf1compat", "run", PROGRAM, "--rate", "0.1", "restore", folder],
        env={**os.environ, "TF2_BEHAVIOR": "0"},  # TensorFlow 2 has set it in our environment
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads((folder / f"{mode}.json").read_text()) for mode in ("save", "restore")]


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
