"""What old_models.py compares exactly: text, files, summaries and arguments."""

import glob
import os

import numpy as np
import tensorflow as tf
from tensorboard import summary as counters
from tensorflow.contrib import learn

TEXTS = ["The cat's HTMLParser, the well-fed CamelCase cat.", "a cat the the café a", ""]


def rows(arrays):
    return [[str(array.dtype), array.tolist()] for array in arrays]


def vocabularies(mode, folder):
    words, path = learn.preprocessing.VocabularyProcessor(6), os.path.join(folder, "vocabulary")
    common = learn.preprocessing.VocabularyProcessor(6, min_frequency=1).fit(TEXTS)
    ids = list(words.fit_transform(TEXTS))
    if mode == "save":
        words.save(path)
    saved = learn.preprocessing.VocabularyProcessor.restore(path)
    letters = learn.preprocessing.ByteProcessor(5)
    table = [["a", 1.0], ["b", float("nan")], ["a", 2.0], ["c", 2.0]]
    categories = [learn.preprocessing.CategoricalProcessor(*how) for how in ((0, True), (1, False))]
    return [
        rows(ids),
        list(words.reverse(ids)),
        [words.vocabulary_._mapping, common.vocabulary_._mapping, len(common.vocabulary_)],
        rows(saved.transform(["the unheard cat"])),
        rows(letters.transform(TEXTS)),
        list(letters.reverse(letters.transform(["é", "abcdé"]))),
        [rows(processor.fit_transform(table)) for processor in categories],
    ]


def tables_in_files(mode, folder):
    path, base = os.path.join(folder, "table.csv"), learn.datasets.base
    with open(path, "w") as file:
        file.write("2,2,0\n1.5,2,1\n3,4,0\n")
    return rows(
        [
            *base.load_csv_with_header(path, int, np.float32),
            *base.load_csv_without_header(path, np.float32, np.float64, target_column=0),
        ]
    )


def summaries(mode, folder):
    summary, logs = tf.contrib.summary, os.path.join(folder, f"events-{mode}")
    with tf.Graph().as_default(), tf.Session() as session:
        step = tf.train.create_global_step()
        advance = step.assign_add(1)
        with summary.create_file_writer(logs).as_default():
            summary.scalar("not recorded", 1.0)
            with summary.record_summaries_every_n_global_steps(2):
                summary.scalar("half", step / 2)
                summary.histogram("spread", [1.0, 2.0], family="weights")
            session.run(step.initializer)
            summary.initialize(session=session)
            for _ in range(4):
                session.run(summary.all_summary_ops())
                session.run(advance)
            session.run(summary.flush())
    events = [e for path in glob.glob(f"{logs}/*") for e in tf.train.summary_iterator(path)]
    written = sorted([e.step, v.tag, v.simple_value] for e in events for v in e.summary.value)
    return [
        written,
        counters.scalar_pb("loss", 1).value[0].tag,
        callable(counters.custom_scalar_pb),
    ]


def lenient_arguments(mode, folder):
    refused = []
    for dimension in (2.5, -1.0, float("nan")):
        try:
            tf.TensorShape([dimension])
        except (TypeError, ValueError):
            refused.append(str(dimension))
    with tf.Graph().as_default(), tf.Session() as session:
        variable = tf.get_variable("v", [np.bool_(True), True, 8 / 2, np.float32(2)])
        x = tf.placeholder(tf.float32)
        bounded = [tf.maximum(1.0, x), tf.math.minimum(1.0, x), tf.maximum(x, 1.0)]
        table = tf.contrib.lookup.index_table_from_tensor(mapping=tf.constant(["a", "b"]))
        session.run(tf.tables_initializer())
        values = session.run([bounded, table.lookup(tf.constant("b"))], {x: [0, 2, np.nan]})
        shapes = [repr(variable.shape.as_list()), tf.contrib.memory_stats.BytesInUse().dtype.name]
        return [refused, shapes, [op.name for op in bounded], str(values[0]), int(values[1])]


def lazy_adam(mode, folder):
    found = []
    for resource in (False, True):
        with tf.Graph().as_default(), tf.Session() as session:
            table = tf.Variable([[1.0], [2.0], [3.0]], use_resource=resource)
            used = tf.placeholder(tf.int32)
            loss = tf.reduce_sum(tf.gather(table, used) ** 2)
            train = tf.contrib.opt.LazyAdamOptimizer(0.1).minimize(loss)
            session.run(tf.global_variables_initializer())
            for batch in ([0, 1, 1], [2], [0]):
                session.run(train, {used: batch})
            values = session.run(tf.global_variables())
            found.append([np.round(np.float64(value), 4).tolist() for value in values])
    return found


def private_modules(mode, folder):
    """What tf_cnn_benchmarks, Sonnet and TensorFlow Probability import."""
    from tensorflow.contrib.eager.python import tfe
    from tensorflow.python import pywrap_tensorflow
    from tensorflow.python.data.experimental.ops import threadpool
    from tensorflow.python.distribute import all_reduce

    with tf.Graph().as_default() as graph, tf.Session() as session, tf.device("/cpu:0"):
        parts = [tf.constant([1.0, 2.0]), tf.constant([3.0, 4.0])]
        sums = all_reduce.build_ring_all_reduce(parts, 2, 1, [0], tf.add)
        pool = threadpool.PrivateThreadPool(1, display_name="one")
        numbers = threadpool.override_threadpool(tf.data.Dataset.range(3, 5), pool)
        iterator = tf.data.make_initializable_iterator(numbers)
        session.run(iterator.initializer)
        evaluate = pywrap_tensorflow.TF_TryEvaluateConstant_wrapper
        known = evaluate(graph._c_graph, (parts[0] * 2)._as_tf_output())
        return [rows([*session.run([*sums, iterator.get_next()]), known]), tfe.executing_eagerly()]


HELPERS = [vocabularies, tables_in_files, summaries, lenient_arguments, lazy_adam, private_modules]
