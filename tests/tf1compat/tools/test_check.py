import subprocess
import sys

import hypothesis
import pytest
from hypothesis import strategies

from tests.commands import ROOT
from tf1compat import legacy

if not legacy.is_needed():
    pytest.skip("check asks the current runtime", allow_module_level=True)

from tf1compat.tools.check import source

TF = "import tensorflow as tf\n"
ESTIMATOR = "tensorflow.contrib.learn.Estimator"
OLD = TF + "# caf\xe9\ntf.contrib.learn.Estimator\n"

# A file -> the line and subject of each finding.
FILES = {
    "provided": (
        TF + "import gym, numpy as np\nfrom tensorflow.contrib import rnn\n"
        "tf.layers.dense, rnn.GRUCell, tf.app.flags.FLAGS.mine, np.float, gym.make('Pong-v0')",
        [],
    ),
    "alias": (
        TF + "e = tf.contrib\ndef f():\n    e.ffmpeg.decode_audio",
        [(4, "tensorflow.contrib.ffmpeg.decode_audio")],
    ),
    "keywords": (
        TF + "sync = tf.train.SyncReplicasOptimizer\nsync(1, 2, replica_id=0, name='a', **more)\n"
        "tf.concat(concat_dim=1, values=[])\ntf.estimator.Estimator(model_function=f)",
        [
            (3, "tensorflow.train.SyncReplicasOptimizer(replica_id=)"),
            (4, "tensorflow.concat(concat_dim=)"),
            (5, "tensorflow.estimator.Estimator(model_function=)"),
        ],
    ),
    "keywords_of_a_lazy_layer": (
        "from tensorflow.python.layers import normalization, core\n"
        "normalization.BatchNormalization(momentum=0.9), core.dropout(x, keep_prob=1)",
        [(2, "tensorflow.python.layers.core.dropout(keep_prob=)")],
    ),
    "a_module_that_is_called": (
        TF + "from tensorflow.python.ops.parallel_for import pfor\n"
        "pfor(f, 2), tf.contrib.framework.arg_scope([f]), tf.keras.preprocessing.text.one_hot(text=t)",
        [(3, "tensorflow.python.ops.parallel_for.pfor()")],
    ),
    "moved": ("from tensorflow.python.distribute.all_reduce import build_ring_all_reduce", []),
    "keywords_that_1_15_takes": (
        TF
        + "tf.reduce_sum(x, keep_dims=True), tf.nn.conv2d(x, filter=f), tf.Variable(0, name='a')\n"
        "tf.contrib.lookup.index_table_from_tensor(mapping=m), tf.flags.FLAGS.mine.get(default=1)",
        [],
    ),
    "from_import": (
        "from tensorflow.contrib.learn import SVM",
        [(1, "tensorflow.contrib.learn.SVM")],
    ),
    "shadowed": (TF + "def f(tf):\n    return tf.contrib.learn.Estimator", []),
    "only_text": (TF + "'tf.contrib.learn.Estimator'  # tf.contrib.ffmpeg", []),
    "with_a_fallback": ("try:\n    import cPickle\nexcept ImportError:\n    import pickle", []),
    "other_libraries": (
        "import gym, numpy as np\nnp.rank(1)\ngym.make('FetchReach-v1')",
        [(2, "numpy.rank"), (3, "FetchReach-v1")],
    ),
    "never_run": ("import os\nos._exit(9)", []),
    "crlf": (OLD.replace("\n", "\r\n"), [(3, ESTIMATOR)]),
    "bom": (OLD.encode("utf-8-sig"), [(3, ESTIMATOR)]),
    "declared_latin": (f"# coding: latin-1\n{OLD}".encode("latin-1"), [(4, ESTIMATOR)]),
    "undeclared_latin": (OLD.encode("latin-1"), [(2, "encoding"), (3, ESTIMATOR)]),
    "utf16": (OLD.encode("utf-16"), [(1, "UTF-16"), (3, ESTIMATOR)]),
    "python2": (
        TF + "for i in xrange(3):\n    print 'x', tf.mul(i,\n 2)\ntf.contrib.learn.Estimator",
        [(2, "xrange"), (3, "Python 2 syntax"), (3, "tensorflow.mul"), (5, ESTIMATOR)],
    ),
    "venv/lib": (OLD, []),
}


def check(*paths):
    command = [sys.executable, "-m", "tf1compat", "check", *paths]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_project_is_listed_by_file_and_line(tmp_path):
    (tmp_path / "venv").mkdir()
    (tmp_path / "venv/pyvenv.cfg").touch()
    for name, (text, _) in FILES.items():
        (tmp_path / f"{name}.py").write_bytes(text if isinstance(text, bytes) else text.encode())
    done = check(tmp_path)
    *lines, total = done.stdout.splitlines()
    expected = [
        [f"{tmp_path / name}.py:{line}", subject]
        for name in sorted(FILES)
        for line, subject in FILES[name][1]
    ]
    assert [line.split(": ")[:2] for line in lines] == expected
    assert done.returncode == 1 and total.startswith(f"{len(expected)} findings")
    assert "those of tf.estimator" in done.stdout and "only: opt, replicas_to" in done.stdout


def test_a_clean_project_passes_and_a_wrong_path_is_bad_usage(tmp_path):
    assert "holds no Python file" in check(tmp_path).stderr
    assert check(tmp_path / "absent").returncode == 2
    (tmp_path / "fine.py").write_text("import collections\ncollections.Mapping")
    done = check(tmp_path)
    assert (done.returncode, done.stdout) == (0, "Nothing found in 1 file.\n")


@hypothesis.given(strategies.binary() | strategies.text("print \"'\\\n\r\t([:`x0").map(str.encode))
def test_any_bytes_give_findings_within_the_file(data):
    lines = len(data.splitlines()) + 1
    assert all(1 <= finding.line <= lines for finding in source.parse(data)[1])
