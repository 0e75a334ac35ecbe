"""What every `Forked` program starts from."""

import gc

gc.disable()
import tensorflow.compat.v1  # noqa: E402, F401

gc.freeze()  # or each fork would sweep, and so copy, all that was imported
gc.enable()
