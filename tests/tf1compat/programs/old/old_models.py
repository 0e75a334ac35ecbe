"""Small TensorFlow 1 models. `save DIR` draws their weights, `restore DIR` loads them.

Either way each model's variables and outputs, before and after a step of training, go to
`DIR/MODE.json`.
"""

import json
import os
import traceback

import numpy as np
import old_estimators
import old_helpers
import tensorflow as tf
import tensorflow.contrib.slim as slim
from tensorflow.contrib import legacy_seq2seq, rnn, seq2seq
from tensorflow.contrib.image.python.ops import distort_image_ops
from tensorflow.examples.tutorials.mnist import input_data
from tensorflow.python.layers.core import Dense

tf.app.flags.DEFINE_float("rate", 0.0, "the learning rate")
FLAGS = tf.app.flags.FLAGS
LENGTHS = [3, 2]


def data(*shape):
    return tf.constant(np.random.RandomState(0).randn(*shape), tf.float32)


def symbols():
    return tf.constant([[1, 4, 2], [3, 0, 1]])


def layers():
    x = tf.layers.conv2d(data(2, 6, 6, 1), 2, 3, activation=tf.nn.relu)
    x = tf.layers.batch_normalization(tf.layers.max_pooling2d(x, 2, 2), training=True)
    x = tf.layers.dense(tf.layers.dense(tf.layers.flatten(x), 3), 2)
    return [x, tf.constant([type(x) is tf.Tensor, x.shape[1].value == 2])]


def random_field():
    crf, lengths = tf.contrib.crf, tf.constant([3, 2, 1, 0])
    scores = tf.layers.dense(data(4, 3, 2), 5)
    tags = tf.constant([[1, 4, 2], [3, 0, 1], [2, 2, 2], [0, 1, 0]])
    likelihood, moves = crf.crf_log_likelihood(scores, tags, lengths)
    best, best_score = crf.crf_decode(scores, moves, lengths)
    in_numpy = tf.py_func(
        lambda *both: np.float32(np.hstack(crf.viterbi_decode(*both))),
        [scores[0], moves],
        tf.float32,
    )
    allowed = tf.one_hot(tags, 5) + tf.one_hot(4 - tags, 5) > 0
    several = tf.stop_gradient(crf.crf_multitag_sequence_score(scores, allowed, lengths, moves))
    within = best * tf.sequence_mask(lengths, 3, tf.int32)
    return [likelihood, within, tf.stop_gradient(best_score[:3]), in_numpy, several]


def block_cell():
    return tf.nn.dynamic_rnn(rnn.GRUBlockCell(3), data(2, 3, 2), LENGTHS, dtype=tf.float32)


def gaussian_policy():
    normal = tf.contrib.distributions.MultivariateNormalDiag
    mean, spread = tf.layers.dense(data(4, 2), 3), tf.exp(tf.get_variable("log_spread", [3]))
    policy = normal(mean, spread)
    others = normal(data(3)), normal(data(3), spread, [1.0, 2, 3, 4]), normal(data(3), None, 2.0)
    shapes = tf.shape(policy.sample(5)), policy.batch_shape_tensor(), policy.event_shape_tensor()
    found = [policy.log_prob(data(4, 3)), policy.entropy(), policy.mode(), policy.covariance()]
    found += [tf.contrib.distributions.kl_divergence(policy, other) for other in others]
    return [*found, policy.stddev(), normal(**policy.parameters).variance(), tf.concat(shapes, 0)]


def colours_and_trees():
    pictures = tf.sigmoid(tf.get_variable("pictures", [2, 2, 3]))
    turned = distort_image_ops.adjust_hsv_in_yiq(pictures, 0.7, 0.6, 1.2)
    same = distort_image_ops.random_hsv_in_yiq(pictures, 0, 0.5, 0.5, 2, 2)
    ids, parents = np.random.RandomState(0).randint(4, size=(2, 6, 3, 4), dtype=np.int32)
    tree = seq2seq.gather_tree(ids, parents, [6, 3, 0], 2)
    return [pictures, tf.stop_gradient(turned), tf.stop_gradient(same), tree]


def contrib_layers():
    contrib = tf.contrib.layers
    with slim.arg_scope([slim.conv2d], weights_regularizer=contrib.l2_regularizer(0.1)):
        x = slim.repeat(data(2, 4, 4, 1), 2, slim.conv2d, 2, 3, normalizer_fn=slim.batch_norm)
    x = contrib.fully_connected(contrib.flatten(x), 3, None, contrib.layer_norm)
    words = contrib.embed_sequence(symbols(), 5, 2)
    return [x, words, tf.losses.get_regularization_loss()]


def keras_layers():
    return tf.keras.layers.Dense(2, name="head")(data(2, 3))


def core_cells():
    cell = rnn.MultiRNNCell([rnn.BasicLSTMCell(2), tf.nn.rnn_cell.GRUCell(2), rnn.LSTMCell(2)])
    return tf.nn.dynamic_rnn(cell, data(2, 3, 2), LENGTHS, dtype=tf.float32)


def contrib_cells():
    cell = rnn.MultiRNNCell([rnn.LayerNormBasicLSTMCell(4), rnn.LSTMBlockCell(2)])
    cell = rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(cell, 3), 2)
    return rnn.static_rnn(cell, tf.unstack(data(2, 2, 2)), dtype=tf.float32)


def stacked_cells():
    cells = [[rnn.BasicRNNCell(2) for _ in range(2)] for _ in range(2)]
    return rnn.stack_bidirectional_dynamic_rnn(
        *cells, data(2, 3, 2), sequence_length=LENGTHS, dtype=tf.float32
    )


def plain_seq2seq():
    steps = tf.unstack(data(2, 2, 2))
    return legacy_seq2seq.basic_rnn_seq2seq(steps, steps, rnn.BasicRNNCell(2))


def bucketed_seq2seq():
    def model(read, written):
        return legacy_seq2seq.embedding_rnn_seq2seq(
            read, written, rnn.BasicRNNCell(2), 5, 5, 2, feed_previous=True
        )

    steps, weights = tf.unstack(symbols(), axis=1), tf.unstack(tf.abs(data(3, 2)))
    return legacy_seq2seq.model_with_buckets(steps, steps, steps, weights, [(1, 2), (2, 3)], model)


def decoders():
    table, cell, head = tf.get_variable("table", [5, 2]), rnn.GRUCell(2), Dense(5)
    taught = seq2seq.TrainingHelper(tf.nn.embedding_lookup(table, symbols()), LENGTHS)
    greedy = seq2seq.GreedyEmbeddingHelper(table, [0, 1], 2)
    results = [
        seq2seq.dynamic_decode(
            seq2seq.BasicDecoder(cell, helper, data(2, 2), head),
            impute_finished=True,
            maximum_iterations=4,
        )
        for helper in (taught, greedy)
    ]
    scored = results[0][0].rnn_output, symbols(), tf.sequence_mask(LENGTHS, dtype=tf.float32) * 2
    modes = [(), (True, False), (False, True), (False, False), (False, False, True, True)]
    losses = [seq2seq.sequence_loss(*scored, *mode) for mode in modes]
    return [results, losses, seq2seq.tile_batch(table, 2)]


def nas_cell():
    return tf.nn.dynamic_rnn(rnn.NASCell(2), data(2, 2, 2), dtype=tf.float32)


def attentive_seq2seq():
    steps = tf.unstack(symbols(), axis=1)[:2]
    return legacy_seq2seq.embedding_attention_seq2seq(steps, steps, rnn.BasicRNNCell(2), 5, 5, 2)


def attention():
    memory = data(2, 3, 2)
    mechanisms = [
        seq2seq.LuongAttention(2, memory, LENGTHS, scale=True),
        seq2seq.BahdanauAttention(2, memory, LENGTHS, normalize=True),
    ]
    cell = seq2seq.AttentionWrapper(rnn.GRUCell(2), mechanisms, [2, 3])
    return tf.nn.dynamic_rnn(cell, data(2, 2, 2), dtype=tf.float32)


def beam_search():
    table, start = tf.get_variable("table", [5, 2]), seq2seq.tile_batch(data(2, 2), 3)
    decoder = seq2seq.BeamSearchDecoder(rnn.GRUCell(2), table, [0, 1], 2, start, 3, Dense(5), 0.6)
    output, _, lengths = seq2seq.dynamic_decode(decoder, maximum_iterations=4)
    scores = tf.stop_gradient(output.beam_search_decoder_output.scores)
    return [output.predicted_ids, scores, lengths, table * 1]


def run(model, mode, folder):
    with tf.Graph().as_default():
        tf.set_random_seed(0)
        outputs = tf.contrib.framework.nest.flatten(model())
        loss = tf.add_n([tf.reduce_sum(tf.sin(x)) for x in outputs if x.dtype.is_floating])
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            step = tf.train.MomentumOptimizer(FLAGS.rate, 0.9).minimize(loss)
        saver, path = tf.train.Saver(), os.path.join(folder, model.__name__)
        with tf.Session() as session:
            if mode == "save":
                session.run(tf.global_variables_initializer())
                saver.save(session, path, write_meta_graph=False)
            else:
                saver.restore(session, path)
            values = session.run(outputs)
            session.run(step)
            values += session.run(tf.global_variables())
        names = [[v.name, v.shape.as_list()] for v in tf.global_variables()]
        return {"variables": names, "values": [np.asarray(v, float).tolist() for v in values]}


def hyperparameters():
    chosen = tf.contrib.training.HParams(rate=0.1, sizes=[1, 2], name="a", on=False, n=1)
    chosen.parse("rate=1, sizes=[4,5,6],name=b/c.d,on=True").parse_json('{"n": 7}')
    refused = []
    for text in ["n=1.5", "other=1", "on=maybe", "sizes=3", "n=[1]", "n=1,n=2", "n"]:
        try:
            chosen.parse(text)
        except ValueError:
            refused.append(text)
    return [
        chosen.to_json(sort_keys=True),
        repr(chosen),
        "n" in chosen,
        chosen.get("x", 3),
        refused,
    ]


def fitted_by_scipy():
    with tf.Graph().as_default(), tf.Session() as session:
        free, bounded, unused = (tf.Variable(start) for start in ([[0.0, 0.0]], 0.0, 5.0))
        target, losses = tf.placeholder(tf.float32, [2]), []
        loss = tf.reduce_sum((free - target) ** 2) + (bounded - 3) ** 2
        fit = tf.contrib.opt.ScipyOptimizerInterface(loss, var_to_bounds={bounded: (-1, 1)})
        session.run(tf.global_variables_initializer())
        fit.minimize(feed_dict={target: [1, 2]}, fetches=[loss], loss_callback=losses.append)
        values = [*session.run([free, bounded, unused]), losses[0], losses[-1]]
        return [np.round(np.asarray(value, float), 3).tolist() for value in values]


def digits(folder):
    sets = input_data.read_data_sets(folder, one_hot=True, validation_size=2)
    arrays = [a for part in sets for a in (part.images, part.labels)]
    arrays += [a for _ in range(3) for a in sets.train.next_batch(3, shuffle=False)]
    return [sets.train.epochs_completed, [[str(a.dtype), a.tolist()] for a in arrays]]


MODELS = [
    layers,
    contrib_layers,
    random_field,
    keras_layers,
    core_cells,
    contrib_cells,
    stacked_cells,
    plain_seq2seq,
    bucketed_seq2seq,
    decoders,
    nas_cell,
    block_cell,
    gaussian_policy,
    colours_and_trees,
    attentive_seq2seq,
    attention,
    beam_search,
]


def main(argv):
    _, mode, folder = argv
    results = {"hyperparameters": hyperparameters(), "digits": digits(folder)}
    results["fitted_by_scipy"] = fitted_by_scipy()
    results.update({part.__name__: part(mode, folder) for part in old_helpers.HELPERS})
    for model in [*MODELS, *old_estimators.ESTIMATORS]:
        try:
            runner = run if model in MODELS else old_estimators.run
            results[model.__name__] = runner(model, mode, folder)
        except Exception:
            results[model.__name__] = {"error": traceback.format_exc()}
    with open(os.path.join(folder, mode + ".json"), "w") as file:
        json.dump(results, file)


if __name__ == "__main__":
    tf.app.run()
