"""Names and modules that scipy 1.2 had and later versions removed."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from types import ModuleType

from tf1compat.core.imports import after_import
from tf1compat.legacy.python_names import restore

_IMAGES = "tf1compat.legacy.scipy_images"
_IMAGE_NAMES = ("bytescale", "fromimage", "imread", "imresize", "imrotate", "imsave", "toimage")
_WINDOWS = ("blackman", "gaussian", "hamming", "hann")

# Module -> old name -> "module:name" of what stands in for it.
RENAMED: dict[str, dict[str, str]] = {
    "scipy.misc": {
        **{name: f"{_IMAGES}:{name}" for name in _IMAGE_NAMES},
        **{name: f"scipy.special:{name}" for name in ("comb", "factorial", "logsumexp")},
    },
    "scipy.ndimage": {"imread": f"{_IMAGES}:imread"},
    "scipy.signal": {name: f"scipy.signal.windows:{name}" for name in _WINDOWS},
}

# A module that is private now -> the package above it, which offers its names.
MOVED = {
    "scipy.sparse.linalg.eigen": "scipy.sparse.linalg",
    "scipy.sparse.linalg.eigen.arpack": "scipy.sparse.linalg",
    "scipy.misc.pilutil": "scipy.misc",
}


def install() -> None:
    for module, renames in RENAMED.items():
        after_import(module, functools.partial(restore, module, renames))
    for old, new in MOVED.items():
        after_import(new, functools.partial(_alias, old, new))


def why_missing(dotted: str) -> str | None:
    """Say why a "scipy..." name is not provided; None if it is, or if scipy is not installed."""
    if not importlib.util.find_spec("scipy"):
        return None
    found: object = importlib.import_module("scipy")
    for name in dotted.split(".")[1:]:
        if not isinstance(found, ModuleType) or name in RENAMED.get(found.__name__, ()):
            break
        path = f"{found.__name__}.{name}"
        if path in MOVED or name == "arpack":
            found = importlib.import_module(MOVED.get(path, found.__name__))
        elif hasattr(found, name):
            found = getattr(found, name)
        elif hasattr(found, "__path__") and importlib.util.find_spec(path):
            found = importlib.import_module(path)
        else:
            return "scipy has removed it; see its release notes"
    return None


def _alias(old: str, new: str) -> None:
    sys.modules[old] = sys.modules[new]
