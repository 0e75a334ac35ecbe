"""Install the launcher after importing TensorFlow, then try old names in a spawned child.

Reads a JSON list of Python snippets, and prints for each its `result`, or its error.
"""

import json
import multiprocessing
import sys

import tf1compat


def attempt(snippet):
    names = {}
    try:
        exec(snippet, names)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return names["result"]


def attempt_all(snippets):
    return {snippet: attempt(snippet) for snippet in snippets}


if __name__ == "__main__":
    import tensorflow as tf

    before = hasattr(tf, "placeholder")
    tf1compat.install()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        child = pool.apply_async(attempt_all, [json.load(sys.stdin)])
        tf.contrib.layers.batch_norm(tf.layers.dense(tf.placeholder(tf.float32, [None, 2]), 1))
        late = [before, [variable.name for variable in tf.trainable_variables()]]
        print(json.dumps({"late": late, **child.get()}))
