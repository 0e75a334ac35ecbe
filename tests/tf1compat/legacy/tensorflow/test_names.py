"""Every row of the TensorFlow tables, and the errors, in one launched process."""

import json
import os
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tests.forked import PROGRAMS
from tf1compat.core.runtime import is_tf1
from tf1compat.launcher import Options
from tf1compat.legacy.tensorflow import moves
from tf1compat.legacy.tensorflow.tables import ADVICE, MODULES, NAMES

current_only = pytest.mark.skipif(is_tf1(), reason="TensorFlow 1.15 has these names itself")
PROGRAM = PROGRAMS / "old" / "old_names.py"
TF = "import tensorflow as tf\n"
LOOKUP = "from tf1compat.legacy.tensorflow.lookup import resolve, why_missing\n"

# In the order in which they run: the first imports TensorFlow, and eager mode precedes any graph.
BEHAVIOUR = {
    "keras first": "import keras, tensorflow as tf\nresult = keras.Model is tf.keras.Model",
    "graph mode": TF + "result = not tf.executing_eagerly()",
    "eager on request": TF + "tf.enable_eager_execution()\nx = tf.contrib.eager.Variable(2.0) * 3\n"
    "result = isinstance(x, tf.Tensor) and float(x) == 6",
    "probes": TF + "result = not (hasattr(tf, 'models') or hasattr(tf.contrib, 'ffmpeg'))",
    "submodules": TF + "from tensorflow.train import Saver\nresult = Saver is tf.train.Saver",
    "nested submodules": TF
    + "import tensorflow.nn.rnn_cell as cells\nresult = cells.GRUCell is tf.contrib.rnn.GRUCell",
    "one copy of a module": "import tensorflow.contrib.slim.nets.vgg as old, tf_slim.nets.vgg as new\n"
    "result = old is new and new.__spec__.name == 'tf_slim.nets.vgg'",
    "wildcard": "from tensorflow.contrib.layers import *\nresult = callable(xavier_initializer)",
    "version 2 is intact": "import tensorflow.compat.v2 as v2\nresult = not hasattr(v2, 'Session')",
    "estimator under every name": TF
    + "import tensorflow.compat.v1 as v1, tensorflow_estimator as e\n"
    "result = v1.estimator is tf.compat.v1.estimator is tf.estimator is e.estimator",
    "memory statistics": TF + "with tf.Graph().as_default():\n"
    "    result = bool(tf.Session().run(tf.contrib.memory_stats.MaxBytesInUse()) == 0) or tf.test.is_gpu_available()",
    "signatures of 1.15": "import gast, tensorflow.compat.v2 as v2\n"
    "from tensorflow.python.util.tf_inspect import getfullargspec as spec\n"
    "result = spec(v2.zeros) == spec(lambda shape, dtype=v2.float32, name=None: 0)\n"
    "result &= spec(v2.size) == spec(lambda input, out_type=v2.int32, name=None: 0)\n"
    "result &= spec(v2.math.log) == spec(lambda x, name=None: 0)\n"
    "result &= isinstance(gast.parse('1').body[0].value, gast.Num)",
    "flags are not judged": LOOKUP + "result = why_missing('tensorflow.flags.FLAGS.mine') is None",
}
REFUSALS = {
    "from tensorflow.contrib.tpu import keras_to_tpu_model": [
        "keras_to_tpu_model",
        "use_tpu=False",
    ],
    "from tensorflow.contrib.learn import DNNClassifier": ["learn.DNNClassifier", "tf.estimator"],
    TF + "tf.estimator.BoostedTreesRegressor": ["BoostedTreesRegressor", "scikit-learn"],
    TF + "import os, unittest.mock as mock\n"
    """with mock.patch.dict(os.environ, TF_CONFIG='{"cluster": {"chief": ["localhost:1"]}}'):\n"""
    "    tf.estimator.RunConfig(train_distribute=object())": ["strategy", "through its ps"],
    TF + "tf.contrib.rnn.GridLSTMCell": ["rnn.GridLSTMCell", "TensorFlow 1.15"],
    "from tensorflow.examples.tutorials.mnist import input_data\n"
    "input_data.read_data_sets('nowhere')": ["nowhere/train-images", "downloads nothing"],
}


def name_row(old):
    parent, _, name = old.rpartition(".")
    return f"{LOOKUP}from {parent} import {name} as it\nresult = it is resolve({NAMES[old]!r})"


def module_row(old):
    """It imports, is not empty, and every name that it lists is there."""
    return f"import {old} as it\nresult = bool([getattr(it, name) for name in it.__all__])"


def move_row(old):
    """The names that the old module lacks."""
    return LOOKUP + (
        f"import importlib, inspect\nold = importlib.import_module({old!r})\nresult = []\n"
        f"for home, names in {moves.table()[old]!r}.items():\n"
        "    new = importlib.import_module(home)\n"
        "    own = [n for n, v in vars(new).items() if inspect.getmodule(v) is new] or ['DESCRIPTOR']\n"
        "    result += [n for n in (own if names == '*' else names.split()) if not hasattr(old, n)]"
    )


def advice_row(prefix):
    return f"{LOOKUP}result = why_missing('{prefix}.Unheard')"


@pytest.fixture(scope="module")
def results():
    rows = [*map(module_row, MODULES), *map(name_row, NAMES), *map(advice_row, ADVICE)]
    rows += map(move_row, moves.table())
    done = subprocess.run(
        [sys.executable, PROGRAM],
        input=json.dumps([*BEHAVIOUR.values(), *REFUSALS, *rows]),
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@current_only
class TestUnderTheLauncher:
    @pytest.mark.parametrize("old", MODULES)
    def test_a_removed_module(self, results, old):
        assert results[module_row(old)] is True

    @pytest.mark.parametrize("old", NAMES)
    def test_a_moved_name(self, results, old):
        assert results[name_row(old)] is True

    @pytest.mark.parametrize("old", moves.table())
    def test_no_name_is_missing_that_only_moved(self, results, old):
        assert results[move_row(old)] == []

    @pytest.mark.parametrize("prefix", ADVICE)
    def test_advice(self, results, prefix):
        assert results[advice_row(prefix)] == ADVICE[prefix]

    @pytest.mark.parametrize("name", BEHAVIOUR)
    def test_behaviour(self, results, name):
        assert results[BEHAVIOUR[name]] is True

    @pytest.mark.parametrize("snippet", REFUSALS)
    def test_an_error_names_the_symbol_and_the_way_out(self, results, snippet):
        assert all(words in results[snippet] for words in REFUSALS[snippet]), results[snippet]

    def test_install_works_after_the_import(self, results):
        assert results["late"] == [False, ["dense/kernel:0", "dense/bias:0", "BatchNorm/beta:0"]]


@pytest.mark.parametrize("flags", [[], ["--without", "gym", "--without", "tensorflow"]])
def test_a_group_is_installed_only_where_wanted_and_needed(tmp_path, flags):
    script = tmp_path / "loaded.py"
    script.write_text("import sys; print(*sys.modules)")
    command = [sys.executable, "-m", "tf1compat", "run", *flags, script]
    loaded = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert ("tf1compat.legacy.tensorflow.api" in loaded) == (not flags and not is_tf1())
    assert ("tf1compat.legacy.numpy_names" in loaded) == (not is_tf1())
    assert "tensorflow" not in loaded


def test_an_unknown_group_is_refused():
    with pytest.raises(ValueError, match="without must be among python, numpy"):
        Options(without=["torch"])
