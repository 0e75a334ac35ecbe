"""A reward for vectors: a sparse Bayesian model, linear in many simple terms. It needs no TensorFlow."""
