"""The parts of `tf.contrib.learn`, and of the tutorials, that read data."""
