"""The small helpers of `gym.utils` that have nothing to do with environments."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import sys
import weakref
from typing import IO, Any, Iterator, NoReturn

import numpy as np


class Closer:
    """Closes, at the latest on exit, the objects that are registered and still alive."""

    def __init__(self, atexit_register: bool = True) -> None:
        self.closeables: Any = weakref.WeakValueDictionary()
        self._ids = itertools.count()
        if atexit_register:
            atexit.register(self.close)

    def register(self, closeable: Any) -> int:
        number = next(self._ids)
        self.closeables[number] = closeable
        return number

    def unregister(self, id: int) -> None:
        self.closeables.pop(id, None)

    def close(self) -> None:
        for closeable in list(self.closeables.values()):
            closeable.close()


@contextlib.contextmanager
def atomic_write(filepath: str, binary: bool = False, fsync: bool = False) -> Iterator[IO[Any]]:
    draft = f"{filepath}.{os.getpid()}~"
    try:
        with open(draft, "wb" if binary else "w") as file:
            yield file
            if fsync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, filepath)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)


def json_encode_np(obj: Any) -> Any:
    return obj.tolist() if isinstance(obj, (np.ndarray, np.generic)) else obj


class ReraisedException(Exception):
    """An error with words before and after it."""


def reraise(prefix: str | None = None, suffix: str | None = None) -> NoReturn:
    error = sys.exc_info()[1]
    parts = (prefix, f"{type(error).__name__}: {error}", suffix)
    raise ReraisedException("\n\n".join(filter(None, parts))) from error
