import sysconfig
from pathlib import Path

import pytest

from tests.commands import ROOT
from tf1compat import legacy
from tf1compat.legacy.tensorflow import moves
from tf1compat.tools.trees import compare, read_tree

OLD = next(ROOT.glob(".venv-legacy/lib/*/site-packages/tensorflow_core"), None)


def test_a_move_is_told_from_a_namesake(tmp_path):
    files = {
        "old/python/gone.py": "def ring(parts): pass\ndef tree(parts): pass",
        "old/python/kept.py": "def stack(values): pass\ndef scalar(): pass\ndef stays(): pass",
        "new/python/v1/gone.py": "def ring(parts): pass\ndef tree(parts): pass",
        "new/python/kept.py": "def stays(): pass",
        "new/python/split.py": "def stack(values): pass\ndef scalar(tag): pass\ndef stays(): pass",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert compare(read_tree(tmp_path / "old"), read_tree(tmp_path / "new")) == {
        "tensorflow.python.gone": {"tensorflow.python.v1.gone": "*"},
        "tensorflow.python.kept": {"tensorflow.python.split": "stack"},
    }


@pytest.mark.skipif(not (OLD and legacy.is_needed()), reason="needs both runtimes")
def test_the_table_has_every_move_between_the_two_runtimes():
    """After an upgrade of TensorFlow, `python -m tf1compat.tools.trees` mends this."""
    new = Path(sysconfig.get_path("purelib"), "tensorflow")
    assert moves.table() == compare(read_tree(OLD), read_tree(new))
