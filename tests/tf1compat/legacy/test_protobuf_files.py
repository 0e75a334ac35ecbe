"""The `_pb2.py` files of TensorFlow 1.15 are real output of an old protoc."""

import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tf1compat import legacy

OLD = next(ROOT.glob(".venv-legacy/lib/*/site-packages/tensorflow_core"), None)
PROGRAM = """import feature_pb2 as old
features = old.Features(feature={"a": old.Feature(int64_list=old.Int64List(value=[3]))})
print(features.SerializeToString().hex(), features.feature["a"].WhichOneof("kind"))"""


@pytest.mark.skipif(not (OLD and legacy.is_needed()), reason="needs both runtimes")
def test_an_old_generated_file_gives_working_messages(tmp_path):
    shutil.copy(OLD / "core/example/feature_pb2.py", tmp_path)
    (tmp_path / "use.py").write_text(PROGRAM)

    def run(*flags):
        command = [sys.executable, "-m", "tf1compat", "run", *flags, tmp_path / "use.py"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert "Descriptors cannot be created directly" in run("--without", "protobuf").stderr
    # A map entry with the key "a", whose value has a packed list of one 3 in field 3.
    assert run().stdout == "0a0a0a016112051a030a0103 int64_list\n"
