"""Import TensorFlow, and tell its two generations apart."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import sys
import tempfile
import warnings
from typing import Any, Iterator

_KERAS = "keras.src.optimizers"


def load(quiet: bool = False, keras: bool = True) -> Any:
    """Return TensorFlow's version 1 API in graph mode, whichever TensorFlow is installed.

    `quiet` hides the start-up messages, unless the import fails. TensorFlow imports Keras if it can,
    which takes a second or two; without `keras`, that is left to whatever needs it.
    """
    if quiet:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    with _no_sweeping(), contextlib.ExitStack() as stack:
        if quiet:
            stack.enter_context(_held_back_stderr())
        if not keras and _KERAS not in sys.modules:
            sys.modules[_KERAS] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, _KERAS)
        import tensorflow

        tf = tensorflow.compat.v1
        if quiet:
            logging.getLogger("tensorflow").setLevel(logging.ERROR)
        if tf.executing_eagerly():
            tf.disable_v2_behavior()
    return tf


def is_tf1() -> bool:
    import tensorflow

    return tensorflow.__version__.startswith("1.")


@contextlib.contextmanager
def _no_sweeping() -> Iterator[None]:
    """The import makes very many objects that never die. Sweeping them would take a second."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _held_back_stderr() -> Iterator[None]:
    # Some messages are written by C++ before TensorFlow has read its own log level.
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as held, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(real, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)
