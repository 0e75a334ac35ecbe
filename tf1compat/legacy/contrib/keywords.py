"""Functions that moved out of `tf.contrib`, and changed the name of their first argument."""

from __future__ import annotations

from tensorflow.python.ops import lookup_ops

from tf1compat.core.backend import tf
from tf1compat.legacy.calls import as_before

_MAPPING = {"mapping": "vocabulary_list"}
_FOLDER = {"checkpoint_dir": "ckpt_dir_or_file"}

index_table_from_tensor = as_before(lookup_ops.index_table_from_tensor, renamed=_MAPPING)
index_to_string_table_from_tensor = as_before(
    lookup_ops.index_to_string_table_from_tensor, renamed=_MAPPING
)
init_from_checkpoint = as_before(tf.train.init_from_checkpoint, renamed=_FOLDER)
list_variables = as_before(tf.train.list_variables, renamed=_FOLDER)
load_checkpoint = as_before(tf.train.load_checkpoint, renamed={"filepattern": "ckpt_dir_or_file"})
load_variable = as_before(tf.train.load_variable, renamed=_FOLDER)
