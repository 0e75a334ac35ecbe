"""Where the names of TensorFlow 1.15 are today. Every row has a generated test.

A public name needs no row if `tf.compat.v1` has it, nor a private one that `moves` finds.
"""

from __future__ import annotations

_OURS = "tf1compat.legacy.contrib"
_SEQUENCES = f"{_OURS}.sequences"
_KERAS = "tf_keras.api._v1.keras"
_CONTRIB = "tensorflow.contrib"
_PRIVATE = "tensorflow.python"
_LEARN = f"{_CONTRIB}.learn.python.learn"
_DATASETS = f"{_LEARN}.datasets"
_ESTIMATOR = "tensorflow_estimator.python.estimator"
_SUMMARY = f"{_PRIVATE}.ops.summary_ops_v2"


def _each(old: str, new: str, names: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in names.split()}


def _all(old: str, names: str, new: str) -> dict[str, str]:
    return {f"{old}.{name}": new for name in names.split()}


# A module that is gone -> the modules that have its names, the first one winning.
MODULES: dict[str, tuple[str, ...]] = {
    "tensorflow.keras": (_KERAS,),
    "tensorflow.layers": (f"{_KERAS}.__internal__.legacy.layers",),
    "tensorflow.examples": (),
    "tensorflow.examples.tutorials": (),
    "tensorflow.examples.tutorials.mnist": (),
    _CONTRIB: (),
    f"{_CONTRIB}.all_reduce": (f"{_PRIVATE}.distribute.all_reduce",),
    f"{_CONTRIB}.all_reduce.python": (),
    f"{_CONTRIB}.cluster_resolver": ("tensorflow.distribute.cluster_resolver",),
    f"{_CONTRIB}.crf": (f"{_SEQUENCES}.crf",),
    f"{_CONTRIB}.crf.python": (),
    f"{_CONTRIB}.crf.python.ops": (),
    f"{_CONTRIB}.data": ("tensorflow.data.experimental", "tensorflow.data"),
    f"{_CONTRIB}.distributions": ("tensorflow.distributions", f"{_OURS}.distributions"),
    f"{_CONTRIB}.eager": (),
    f"{_CONTRIB}.eager.python": (),
    f"{_CONTRIB}.estimator": ("tensorflow.estimator.experimental", "tensorflow.estimator"),
    f"{_CONTRIB}.framework": ("tf_slim.ops.arg_scope", "tf_slim.ops.variables"),
    f"{_CONTRIB}.framework.nest": (f"{_PRIVATE}.util.nest",),
    f"{_CONTRIB}.framework.python": (),
    f"{_CONTRIB}.framework.python.ops": ("tf_slim.ops.arg_scope", "tf_slim.ops.variables"),
    f"{_CONTRIB}.image": (f"{_OURS}.colours",),
    f"{_CONTRIB}.image.python": (),
    f"{_CONTRIB}.image.python.ops": (),
    f"{_CONTRIB}.layers": ("tf_slim.layers", f"{_OURS}.layers"),
    f"{_CONTRIB}.layers.python": (),
    f"{_CONTRIB}.learn": (),
    f"{_CONTRIB}.learn.python": (),
    _LEARN: (),
    f"{_LEARN}.preprocessing": (f"{_OURS}.learn.vocabularies",),
    _DATASETS: (),
    f"{_DATASETS}.base": (f"{_OURS}.learn.datasets",),
    f"{_CONTRIB}.legacy_seq2seq": (f"{_SEQUENCES}.legacy_seq2seq",),
    f"{_CONTRIB}.lookup": ("tensorflow.lookup", f"{_PRIVATE}.ops.lookup_ops"),
    f"{_CONTRIB}.losses": ("tf_slim.losses",),
    f"{_CONTRIB}.metrics": ("tf_slim.metrics",),
    f"{_CONTRIB}.opt": (f"{_OURS}.adam",),
    f"{_CONTRIB}.rnn": ("tensorflow.nn.rnn_cell", f"{_SEQUENCES}.rnn"),
    f"{_CONTRIB}.rnn.python": (),
    f"{_CONTRIB}.rnn.python.ops": (),
    f"{_CONTRIB}.seq2seq": tuple(
        f"{_SEQUENCES}.{part}" for part in ("seq2seq", "feeding", "attention", "beam_search")
    ),
    f"{_CONTRIB}.seq2seq.python": (),
    f"{_CONTRIB}.seq2seq.python.ops": (),
    f"{_CONTRIB}.slim": ("tf_slim",),
    f"{_CONTRIB}.slim.python": (),
    f"{_CONTRIB}.staging": (),
    f"{_CONTRIB}.summary": (),
    f"{_CONTRIB}.tensorboard": (),
    f"{_CONTRIB}.tensorboard.plugins": (),
    f"{_CONTRIB}.tpu": ("tensorflow.estimator.tpu", "tensorflow.tpu"),
    f"{_CONTRIB}.tpu.python": (),
    f"{_CONTRIB}.tpu.python.tpu": (f"{_ESTIMATOR}.tpu", f"{_PRIVATE}.tpu"),
    f"{_CONTRIB}.training": ("tf_slim.training.training", "tf_slim.training.evaluation"),
    f"{_CONTRIB}.training.python": (),
    f"{_CONTRIB}.training.python.training": ("tf_slim.training",),
    f"{_CONTRIB}.util": (),
    # Keras 2 as a package of its own. The Keras 3 that TensorFlow installs has no graph mode.
    "keras": (_KERAS, "tf_keras.src"),
    "keras.backend": (f"{_KERAS}.backend", "tf_keras.src.backend"),
    "keras.engine": ("tf_keras.src.engine", f"{_KERAS}.layers", f"{_KERAS}.models"),
    "keras.layers": (f"{_KERAS}.layers",),
    "keras.utils": (f"{_KERAS}.utils", "tf_keras.src.utils"),
}

# A name or module that has moved -> where it is.
NAMES: dict[str, str] = {
    "tensorflow.pywrap_tensorflow": f"{_PRIVATE}.pywrap_tensorflow",
    "tensorflow.examples.tutorials.mnist.input_data": f"{_OURS}.learn.mnist",
    "tensorflow.examples.tutorials.mnist.mnist": f"{_OURS}.learn.mnist_model",
    # Estimator
    **_all("tensorflow", "estimator compat.v1.estimator", "tensorflow_estimator.estimator"),
    "tensorflow.compat.v2.estimator": f"{_ESTIMATOR}.api._v2.estimator",
    f"{_PRIVATE}.estimator": _ESTIMATOR,
    **_each(f"{_PRIVATE}.tpu", f"{_ESTIMATOR}.tpu", "tpu_config tpu_context tpu_estimator"),
    # tf.contrib
    **_each(_CONTRIB, "tensorflow", "keras signal"),
    f"{_CONTRIB}.all_reduce.python.all_reduce": f"{_CONTRIB}.all_reduce",
    f"{_CONTRIB}.crf.python.ops.crf": f"{_CONTRIB}.crf",
    f"{_CONTRIB}.eager.python.tfe": f"{_CONTRIB}.eager",
    f"{_CONTRIB}.eager.Variable": f"{_PRIVATE}.ops.resource_variable_ops.ResourceVariable",
    f"{_CONTRIB}.eager.Checkpoint": "tensorflow.train.Checkpoint",
    f"{_CONTRIB}.eager.Iterator": "builtins.iter",
    f"{_CONTRIB}.eager.defun": "tensorflow.function",
    f"{_CONTRIB}.eager.implicit_gradients": f"{_PRIVATE}.eager.backprop.implicit_grad",
    f"{_CONTRIB}.eager.implicit_value_and_gradients": f"{_PRIVATE}.eager.backprop.implicit_val_and_grad",
    f"{_CONTRIB}.eager.in_eager_mode": "tensorflow.executing_eagerly",
    f"{_CONTRIB}.eager.num_gpus": f"{_PRIVATE}.eager.context.num_gpus",
    **_each(f"{_CONTRIB}.eager", f"{_PRIVATE}.eager.backprop", "gradients_function"),
    **_each(
        f"{_CONTRIB}.eager", "tensorflow", "GradientTape enable_eager_execution executing_eagerly"
    ),
    f"{_CONTRIB}.framework.nest.is_sequence": "tensorflow.nest.is_nested",
    **_each(
        f"{_CONTRIB}.framework",
        "tensorflow",
        "TensorSpec argsort assert_same_float_dtype assert_scalar is_tensor sort "
        "convert_to_tensor_or_sparse_tensor",
    ),
    **_each(
        f"{_CONTRIB}.framework",
        f"{_OURS}.keywords",
        "init_from_checkpoint list_variables load_checkpoint load_variable",
    ),
    **_each(
        f"{_CONTRIB}.framework",
        f"{_PRIVATE}.util.deprecation",
        "deprecated deprecated_arg_values deprecated_args",
    ),
    **_each(
        f"{_CONTRIB}.framework",
        f"{_PRIVATE}.framework.smart_cond",
        "smart_case smart_cond smart_constant_value",
    ),
    **_each(
        f"{_CONTRIB}.framework",
        f"{_PRIVATE}.framework.ops",
        "get_name_scope prepend_name_scope strip_name_scope",
    ),
    f"{_CONTRIB}.framework.python.ops.variables": "tf_slim.ops.variables",
    f"{_CONTRIB}.image.python.ops.distort_image_ops": f"{_OURS}.colours",
    f"{_CONTRIB}.layers.safe_embedding_lookup_sparse": "tensorflow.nn.safe_embedding_lookup_sparse",
    f"{_CONTRIB}.layers.python.layers": "tf_slim.layers",
    f"{_CONTRIB}.learn.ModeKeys": f"{_OURS}.learn.modes.ModeKeys",
    **_each(f"{_CONTRIB}.learn", _LEARN, "datasets preprocessing"),
    **_all(
        f"{_LEARN}.preprocessing",
        "categorical categorical_vocabulary text",
        f"{_OURS}.learn.vocabularies",
    ),
    f"{_DATASETS}.load_dataset": f"{_OURS}.learn.datasets.load_dataset",
    f"{_DATASETS}.mnist": f"{_OURS}.learn.mnist",
    f"{_DATASETS}.base.Datasets": f"{_OURS}.learn.mnist.Datasets",
    f"{_CONTRIB}.lookup.HashTable": "tensorflow.lookup.StaticHashTable",
    f"{_CONTRIB}.lookup.MutableDenseHashTable": f"{_PRIVATE}.ops.lookup_ops.DenseHashTable",
    **_each(
        f"{_CONTRIB}.lookup",
        f"{_OURS}.keywords",
        "index_table_from_tensor index_to_string_table_from_tensor",
    ),
    f"{_CONTRIB}.memory_stats": f"{_OURS}.memory_stats",
    **_each(f"{_CONTRIB}.metrics", "tensorflow", "confusion_matrix"),
    **_each(f"{_CONTRIB}.opt", f"{_OURS}.optimizers", "ScipyOptimizerInterface"),
    f"{_CONTRIB}.rnn.LayerRNNCell": "tf_keras.src.layers.rnn.legacy_cells.LayerRNNCell",
    **_each(
        f"{_CONTRIB}.rnn",
        "tensorflow.nn",
        "static_bidirectional_rnn static_rnn static_state_saving_rnn",
    ),
    **_all(f"{_CONTRIB}.rnn.python.ops", "core_rnn_cell rnn rnn_cell", f"{_CONTRIB}.rnn"),
    **_all(
        f"{_CONTRIB}.seq2seq.python.ops",
        "attention_wrapper basic_decoder beam_search_decoder decoder helper loss",
        f"{_CONTRIB}.seq2seq",
    ),
    f"{_CONTRIB}.slim.python.slim": "tf_slim",
    f"{_CONTRIB}.staging.StagingArea": f"{_PRIVATE}.ops.data_flow_ops.StagingArea",
    **_each(
        f"{_CONTRIB}.summary",
        _SUMMARY,
        "SummaryWriter always_record_summaries audio create_file_writer create_summary_file_writer "
        "eval_dir generic histogram image import_event initialize never_record_summaries "
        "record_summaries_every_n_global_steps scalar summary_writer_initializer_op",
    ),
    f"{_CONTRIB}.summary.all_summary_ops": f"{_SUMMARY}.all_v2_summary_ops",
    f"{_CONTRIB}.summary.flush": f"{_SUMMARY}.legacy_raw_flush",
    f"{_CONTRIB}.summary.graph": f"{_SUMMARY}.graph_v1",
    f"{_CONTRIB}.summary.should_record_summaries": f"{_SUMMARY}._legacy_contrib_should_record_summaries",
    f"{_CONTRIB}.tensorboard.plugins.projector": "tensorboard.plugins.projector",
    f"{_CONTRIB}.training.HParams": f"{_OURS}.hparams.HParams",
    f"{_CONTRIB}.training.python.training.hparam": f"{_OURS}.hparams",
    f"{_CONTRIB}.util.constant_value": "tensorflow.get_static_value",
    **_each(f"{_CONTRIB}.util", "tensorflow", "make_ndarray make_tensor_proto"),
    # Private names
    f"{_PRIVATE}.autograph.core.naming": f"{_PRIVATE}.autograph.pyct.naming",
    f"{_PRIVATE}.autograph.pyct.compiler": f"{_PRIVATE}.autograph.pyct.loader",
    f"{_PRIVATE}.ops.linalg.linear_operator_util.matrix_triangular_solve_with_broadcast": (
        "tensorflow.linalg.triangular_solve"
    ),
    f"{_PRIVATE}.pywrap_tensorflow.TF_TryEvaluateConstant_wrapper": f"{_OURS}.shapes.evaluate_constant",
    f"{_PRIVATE}.training.training_ops": f"{_PRIVATE}.ops.gen_training_ops",
    f"{_PRIVATE}.data.experimental.ops.threadpool": f"{_OURS}.thread_pools",
    **_each(f"{_PRIVATE}.keras", "tensorflow.keras", "applications datasets preprocessing"),
    **_each(
        f"{_PRIVATE}.framework.ops",
        "tensorflow",
        "IndexedSlices Tensor convert_to_tensor_or_indexed_slices "
        "register_tensor_conversion_function",
    ),
    f"{_PRIVATE}.framework.ops.IndexedSlicesValue": f"{_PRIVATE}.framework.indexed_slices.IndexedSlicesValue",
    **_each(
        f"{_PRIVATE}.framework.graph_util",
        "tensorflow.graph_util",
        "convert_variables_to_constants",
    ),
    **_each(f"{_PRIVATE}.framework.tensor_shape", f"{_OURS}.shapes", "matrix scalar vector"),
    **_each(
        f"{_PRIVATE}.ops.nn",
        "tensorflow.nn",
        "bidirectional_dynamic_rnn dynamic_rnn raw_rnn static_rnn static_state_saving_rnn",
    ),
    f"{_PRIVATE}.ops.variables.VariableV1": "tensorflow.Variable",
    f"{_PRIVATE}.ops.variable_scope.variable": "tensorflow.Variable",
    f"{_PRIVATE}.pywrap_tensorflow.EventsWriter": f"{_PRIVATE}.client._pywrap_events_writer.EventsWriter",
    **_each(f"{_PRIVATE}.pywrap_tensorflow", "tensorflow.train", "NewCheckpointReader"),
    **_each(
        f"{_PRIVATE}.layers.layers",
        "tensorflow.layers",
        "BatchNormalization InputSpec batch_normalization",
    ),
    f"{_PRIVATE}.util.nest.is_sequence": "tensorflow.nest.is_nested",
    # TensorFlow itself still looks here for the batch normalisation that tf-slim uses.
    "tf_keras.legacy_tf_layers": "tf_keras.src.legacy_tf_layers",
    # Keras 2
    "keras.__version__": "tf_keras.__version__",
    "keras.backend.tensorflow_backend": "keras.backend",
    "keras.engine.topology": "keras.engine",
    "keras.utils.vis_utils": "keras.utils",
    **_all(
        "keras.layers",
        "advanced_activations convolutional core embeddings merge noise normalization pooling "
        "recurrent wrappers",
        "keras.layers",
    ),
}

# A module that a function of the same name hides in its package -> where the module is.
HIDDEN = {f"{_CONTRIB}.framework.python.ops.arg_scope": "tf_slim.ops.arg_scope"}

# Parts of the API whose names are also those of packages with something else in them.
NAMESAKES = ("distribute", "distribute.experimental", "lite", "lite.experimental")

_OLD_RUNTIME = "run the program on TensorFlow 1.15"

_BEFORE_1_0 = {
    "batch_matmul": "matmul",
    "batch_svd": "svd",
    "concat_v2": "concat",
    "histogram_summary": "summary.histogram",
    "image_summary": "summary.image",
    "merge_all_summaries": "summary.merge_all",
    "merge_summary": "summary.merge",
    "mul": "multiply",
    "neg": "negative",
    "pack": "stack",
    "scalar_summary": "summary.scalar",
    "select": "where",
    "sub": "subtract",
    "train.SummaryWriter": "summary.FileWriter",
    "unpack": "unstack",
}

# What is not provided -> what to do instead. The longest prefix of a name counts.
ADVICE: dict[str, str] = {
    "tensorflow": f"Check the name, or {_OLD_RUNTIME}.",
    **{
        f"tensorflow.{old}": f"It left TensorFlow in 1.0. Use tf.{new}."
        for old, new in _BEFORE_1_0.items()
    },
    "keras": "The launcher's keras is tf-keras. Use the name that it has there.",
    **_all(
        "tensorflow.estimator",
        "BoostedTreesClassifier BoostedTreesEstimator BoostedTreesRegressor",
        f"TensorFlow has removed its boosted trees. Use scikit-learn's, or {_OLD_RUNTIME}.",
    ),
    "tensorflow.examples": "Only mnist.input_data and mnist.mnist are provided. Copy the module into the program.",
    "tensorflow.models": "It left TensorFlow before 1.0. Copy the module from github.com/tensorflow/models.",
    _PRIVATE: f"It was private. Use the public tf name, or {_OLD_RUNTIME}.",
    f"{_PRIVATE}.keras": "What is left there is a part of an old Keras. Import from tensorflow.keras.",
    _CONTRIB: f"Only the common parts of tf.contrib are provided. Use the core API, or {_OLD_RUNTIME}.",
    f"{_CONTRIB}.cudnn_rnn": "Use tf.keras.layers.CuDNNLSTM or CuDNNGRU, or tf.nn.dynamic_rnn.",
    f"{_CONTRIB}.distribute": "Use tf.distribute.",
    f"{_CONTRIB}.distributions": "Only what tf.distributions has is provided. Use tensorflow-probability.",
    f"{_CONTRIB}.estimator": f"Only what tf.estimator took over is provided. Use that, or {_OLD_RUNTIME}.",
    f"{_CONTRIB}.factorization": "Use scikit-learn's clustering.",
    f"{_CONTRIB}.learn": "The estimators of contrib.learn are not provided. Use those of tf.estimator.",
    f"{_CONTRIB}.lite": "Use tf.lite.",
    f"{_CONTRIB}.opt": f"Use an optimizer of tf.train, or {_OLD_RUNTIME}.",
    f"{_CONTRIB}.summary": "Only summaries in event files are provided. Use create_file_writer.",
    f"{_CONTRIB}.tensor_forest": "Use scikit-learn's forests.",
    f"{_CONTRIB}.tpu": "Only TPUEstimator without a TPU, and what tf.tpu has, are provided. Pass use_tpu=False.",
}
