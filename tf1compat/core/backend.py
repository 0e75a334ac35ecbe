"""The `tf` that tf1compat hands out. Importing this module imports TensorFlow."""

from tf1compat.core.runtime import load

tf = load()
