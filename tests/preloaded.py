"""What every `Forked` program starts from: TensorFlow as a program finds it, but without Keras yet."""

import gc
import sys

gc.disable()
sys.modules["keras.src.optimizers"] = None
import tensorflow.compat.v1  # noqa: E402, F401

del sys.modules["keras.src.optimizers"]
gc.freeze()  # or each fork would sweep, and so copy, all that was imported
gc.set_threshold(50_000)
gc.enable()
