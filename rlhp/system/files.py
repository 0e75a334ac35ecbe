"""Write files so that a crash or a full disk leaves the old content or the new, never half, and
find out whether they can be locked."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import IO, Any, Collection, Iterator

from rlhp.system.errors import UsageError

OWNER_ONLY, USUAL_MODE = 0o600, 0o666


def require_writable(path: Path, endings: Collection[str]) -> str:
    """Before the work that fills the file. Return which of the endings it has."""
    if path.suffix.lower() not in endings:
        raise UsageError(f"Cannot write {path}: end the name with {' or '.join(endings)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"Cannot write {path}: name a file in a folder that exists.")
    return path.suffix.lower()


def why_no_locks(file: IO[bytes]) -> str | None:
    """None if the file's system has both kinds of lock. Closing the file ends the trial."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)  # a byte that SQLite never locks
    except OSError as error:
        return None if error.errno in (errno.EAGAIN, errno.EACCES) else error.strerror
    return None


def no_locks(path: Path, why: str) -> UsageError:
    return UsageError(
        f"{path.absolute()} is on a file system that cannot lock files ({why}), as some Lustre and NFS mounts "
        "cannot. Without locks, labels could be lost. Keep the run on a local disk, and copy its "
        "folder here afterwards; or ask for the mount option `flock` on Lustre, or for NFS's lock "
        "service. Nothing is damaged."
    )


def require_locks(folder: Path) -> None:
    # A folder that cannot be written to is for the caller's own write to report.
    with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=folder) as trial:
        why = why_no_locks(trial)
        if why:
            raise no_locks(folder, why)


def write_atomically(path: Path, data: bytes, mode: int = USUAL_MODE) -> None:
    with replacing(path, mode) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path, mode: int = USUAL_MODE) -> Iterator[IO[bytes]]:
    """What is written takes the place of `path` once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        remove(partial)  # one that a crash left would keep its own mode
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        remove(partial)
        raise OSError(error.errno, error.strerror, str(path)) from None
    flush_folder(path.parent)


def flush_folder(folder: Path) -> None:
    """Make a renaming last. Windows, and some network file systems, cannot and need not."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def write_json(path: Path, value: Any, mode: int = USUAL_MODE) -> None:
    write_atomically(path, (json.dumps(value, indent=2) + "\n").encode(), mode)


def mode_for(env_kwargs: Any) -> int:
    """Of a file that holds an environment's arguments, which may include a key or a password."""
    return OWNER_ONLY if env_kwargs else USUAL_MODE
