"""Record what the old programs save and compute on real TensorFlow 1.15, for the parity tests.

After a change to them: .venv-legacy/bin/python -m tests.tf1compat.legacy.tensorflow.make_saved_by_1_15
"""

import gzip
import hashlib
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from tests.forked import PROGRAMS
from tf1compat.core.runtime import is_tf1

ARCHIVE = Path(__file__).with_name("saved_by_1_15.tar.xz")
PROGRAM = PROGRAMS / "old" / "old_models.py"


def digest():
    parts = (PROGRAM.with_name(f"old_{name}.py") for name in ("models", "estimators", "helpers"))
    return hashlib.sha256("".join(part.read_text("utf-8") for part in parts).encode()).hexdigest()


def write_digits(folder):
    random = np.random.RandomState(0)
    for part in ("train", "t10k"):
        for kind, shape in [("images-idx3", (9, 2, 3)), ("labels-idx1", (9,))]:
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            content = header + random.randint(10, size=shape, dtype=np.uint8).tobytes()
            (folder / f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(content))


def is_kept(entry):
    """Logs and graphs are not read again, and they name the machine or its folders."""
    name = Path(entry.name).name
    is_log = name.startswith("events") or name.endswith(("-save", ".meta", ".pbtxt"))
    return None if is_log or entry.name == "saved/checkpoint" else entry


if __name__ == "__main__":
    assert is_tf1(), "TensorFlow 1.15 is the reference"
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(ARCHIVE, "w:xz") as archive:
        write_digits(Path(scratch))
        subprocess.run([sys.executable, PROGRAM, "--rate", "0.1", "save", scratch], check=True)
        Path(scratch, "digest").write_text(digest())
        archive.add(scratch, "saved", filter=is_kept)
