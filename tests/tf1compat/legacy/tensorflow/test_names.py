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
    "a function that hides its module": TF
    + "from tensorflow.contrib.framework.python.ops.arg_scope import add_arg_scope\n"
    "from tensorflow.contrib.framework.python.ops import arg_scope\n"
    "f = add_arg_scope(lambda x=1: x)\n"
    "with arg_scope([f], x=3):\n    result = f() == 3 and arg_scope is tf.contrib.framework.arg_scope",
    "packages with the name of an API": TF
    + "from tensorflow.distribute.cluster_resolver import ClusterResolver\n"
    "from tensorflow.lite import Interpreter\n"
    "result = ClusterResolver is tf.distribute.cluster_resolver.ClusterResolver",
    "arguments in their old places": TF + "with tf.Graph().as_default():\n"
    "    best = tf.nn.top_k([1, 3, 2], 2, True, 'best').values\n"
    "    result = best.op.name == 'best' and tf.Session().run(best).tolist() == [3, 2]\n"
    "layer = tf.keras.layers.Conv2D(4, 3, 1, 'same', None, 1, 'relu', False)\n"
    "again = type(layer).from_config(layer.get_config())\n"
    "result &= (again.activation.__name__, again.use_bias, again.groups) == ('relu', False, 1)\n"
    "result &= tf.keras.preprocessing.text.text_to_word_sequence(text='a b') == ['a', 'b']",
    "flags are not judged": LOOKUP + "result = why_missing('tensorflow.flags.FLAGS.mine') is None",
}
AGAINST_THE_RECORD = (
    "from tests.tf1compat.legacy.originals import compare\nresult = compare('tensorflow')"
)
# The last parts of the names that are not as in 1.15, by the reason why they may stay so.
KNOWN_DIFFERENCES = {
    "they describe the real TensorFlow": "COMPILER_VERSION CXX11_ABI_FLAG GIT_VERSION "
    "GRAPH_DEF_VERSION VERSION",
    "another default means the same": "Input InputLayer safe_embedding_lookup_sparse shape size",
    "nothing is downloaded": "read_data_sets",
    "a keyword is gone, which fails and which `check` reports": "OptionalSpec OptionalStructure "
    "RaggedTensor Tensor UnknownError assert_shallow_structure flatten_up_to flatten_with_tuple_paths_up_to "
    "is_sequence is_sequence_or_composite serialize_keras_object visualize_embeddings",
    "a call fails, which `check` reports": "pfor",
    "it is called, and never derived from": "Iterator",
    "the manual lists their shifted parameters": "DNNLinearCombinedEstimator GRU LSTM defun function "
    "deserialize_keras_object set_loop_options",
}
OF_THE_OLDER_KERAS = (
    "tensorflow.contrib.keras.optimizers.",
    "tensorflow.contrib.keras.callbacks.TensorB",
)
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
        input=json.dumps([*BEHAVIOUR.values(), *REFUSALS, *rows, AGAINST_THE_RECORD]),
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

    def test_every_name_is_what_it_was_in_1_15(self, results):
        found, known = results[AGAINST_THE_RECORD], " ".join(KNOWN_DIFFERENCES.values()).split()
        differ = {
            n: how for n, how in found.items() if how and not n.startswith(OF_THE_OLDER_KERAS)
        }
        assert {n: how for n, how in differ.items() if n.rpartition(".")[2] not in known} == {}
        assert {name.rpartition(".")[2] for name in differ} == set(known)
        assert sum(how is not None for how in found.values()) > 4800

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
