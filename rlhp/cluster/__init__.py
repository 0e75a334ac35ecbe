"""The same roles as the jobs `ps`, `train` and `a2c` of a TensorFlow cluster."""
