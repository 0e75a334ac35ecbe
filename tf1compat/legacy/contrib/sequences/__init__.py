"""The sequence models of `tf.contrib`: cells, decoders, attention and random fields."""
