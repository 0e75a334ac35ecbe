"""The API of TensorFlow 1.15, on top of TensorFlow 2."""
