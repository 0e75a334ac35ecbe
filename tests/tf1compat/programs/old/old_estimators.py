"""Estimators for old_models.py. Each carries on from the checkpoint that `save` wrote."""

import os
import shutil

import numpy as np
import tensorflow as tf

columns = tf.feature_column
X = np.random.RandomState(0).randn(4, 2).astype("f")
FEATURES = {"x": X, "word": np.array(["a", "b", "c", "a"])}
LABELS = np.array([[0], [1], [1], [0]])


def data(params):
    return tf.data.Dataset.from_tensors((FEATURES, LABELS))


def model(features, labels, mode, spec):
    logits = tf.layers.dense(tf.layers.dense(features["x"], 3, tf.tanh), 1)
    if mode == tf.estimator.ModeKeys.PREDICT:
        return spec(mode, {"logits": logits})
    loss = tf.losses.sigmoid_cross_entropy(labels, logits)
    train = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return spec(mode, loss=loss, train_op=train)


def own_estimator(folder):
    def model_fn(features, labels, mode):
        return model(features, labels, mode, tf.estimator.EstimatorSpec)

    return tf.estimator.Estimator(model_fn, folder)


def tpu_estimator(folder):
    def model_fn(features, labels, mode, params):
        return model(features, labels, mode, tf.contrib.tpu.TPUEstimatorSpec)

    config = tf.contrib.tpu.RunConfig(model_dir=folder, tpu_config=tf.contrib.tpu.TPUConfig(2))
    return tf.contrib.tpu.TPUEstimator(
        model_fn, config=config, use_tpu=False, export_to_tpu=False, train_batch_size=4
    )


def wide_and_deep(folder):
    x = columns.numeric_column("x", [2])
    word = columns.categorical_column_with_vocabulary_list("word", ["a", "b"], num_oov_buckets=1)
    wide = [word, columns.crossed_column([word, columns.bucketized_column(x, [0])], 5)]
    deep = [x, columns.embedding_column(word, 2), columns.indicator_column(word)]
    return tf.estimator.DNNLinearCombinedClassifier(
        folder, wide, dnn_feature_columns=deep, dnn_hidden_units=[3]
    )


def served(estimator):
    inputs = {"x": tf.placeholder(tf.float32, [None, 2]), "word": tf.placeholder(tf.string, [None])}
    receiver = tf.estimator.export.build_raw_serving_input_receiver_fn(inputs)
    export = estimator.export_saved_model(estimator.model_dir, receiver)
    with tf.Session(graph=tf.Graph()) as session:
        signatures = tf.saved_model.load(session, ["serve"], export).signature_def
        signature = signatures["predict" if "predict" in signatures else "serving_default"]
        feed = {signature.inputs[name].name: FEATURES[name] for name in FEATURES}
        return session.run(signature.outputs["logits"].name, feed)


def run(make, mode, folder):
    first = os.path.join(folder, make.__name__)
    if mode == "save":
        make(first).train(data, steps=1)
    estimator = make(shutil.copytree(first, f"{first}-{mode}"))
    estimator.train(lambda params: data(params).repeat(), max_steps=4)
    metrics = estimator.evaluate(data, steps=1)
    stored = {name: estimator.get_variable_value(name) for name in estimator.get_variable_names()}
    with tf.Graph().as_default():
        values = [served(estimator), [row["logits"] for row in estimator.predict(data)]]
    values += [group[name] for group in (metrics, stored) for name in sorted(group)]
    return {
        "variables": [[name, np.shape(stored[name])] for name in sorted(stored)] + sorted(metrics),
        "values": [np.asarray(value, float).tolist() for value in values],
    }


ESTIMATORS = [own_estimator, tpu_estimator, wide_and_deep]
