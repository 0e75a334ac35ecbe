"""A run's folder: naming, locking and closing it, and laying it out so that no failure can spoil it."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import os
import shutil
import stat
import time
from pathlib import Path
from typing import Any, Iterator

import filelock

from rlhp.config import Config, RunSettings
from rlhp.core.bundle import FORMAT
from rlhp.core.progress import CURVES_FILE, EPISODE_FILE, FIRST_EPISODE_FILE, REPORT_FILE
from rlhp.core.specs import EnvSpec
from rlhp.feedback.store import database
from rlhp.run import checkpoints, experience, metadata
from rlhp.run.metadata import Metadata
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.files import flush_folder, require_locks, write_atomically

log = logging.getLogger(__name__)
CONFIG, SUMMARY, REPORT = metadata.FILE_NAME, "summary.json", REPORT_FILE
EVALUATION, LESSONS = "evaluation.json", "lessons"
# What a run leaves, apart from its labels.
_RESULTS = (
    *(CONFIG, SUMMARY, REPORT, EVALUATION, CURVES_FILE, EPISODE_FILE, FIRST_EPISODE_FILE),
    *(experience.FOLDER, LESSONS),
    *(checkpoints.folder_of(Path(), kind).name for kind in checkpoints.KEPT),
    "events.out.tfevents.*",
)
_HIDDEN_WARNING = b'id="stale" hidden'
_NEXT, _READY, _EARLIER = ".next", ".ready", "earlier"
_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def choose(config: RunSettings) -> Path:
    """Where a new run goes. Nothing is made yet."""
    if config.log_dir:
        return Path(config.log_dir).expanduser()
    if config.run_name:
        return Path("runs", config.run_name)
    return Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")


def require_free(folder: Path, may_hold_a_run: bool, for_a_study: bool = False) -> None:
    """A study's folder may stay open to other users, since each of its runs is closed."""
    try:
        existing = next(path for path in (folder, *folder.parents, Path()) if path.exists())
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot write the run to {folder}: {getattr(error, 'strerror', error)}."
        ) from None
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UsageError(f"Cannot write the run to {folder}: {existing} is not a writable folder.")
    require_locks(existing)
    taken = _of_a_run(folder)
    if taken and not may_hold_a_run:
        raise UsageError(
            f"{folder} already holds a run ({taken[0].name}). Name a new folder, carry that run on "
            f"with `{command('resume', folder)}`, or build on its labels with --load_prefs_dir."
        )
    if not for_a_study:
        _require_closable(folder)


def _of_a_run(folder: Path) -> list[Path]:
    return _found(folder, *_RESULTS, database.FILE_NAME, "*.pkl.gz")


def _is_open(folder: Path) -> bool:
    return os.name == "posix" and folder.exists() and bool(folder.stat().st_mode & _FOR_OTHERS)


def _require_closable(folder: Path) -> None:
    """To close a home, a project or a shared folder would shut people out of more than the run."""
    if not _is_open(folder):
        return
    about = folder.stat()
    is_shared = about.st_uid != os.geteuid() or about.st_mode & stat.S_ISVTX
    inside = [path for path in folder.iterdir() if path.is_dir() and path.name != _NEXT]
    if (is_shared or inside) and not _of_a_run(folder):
        raise UsageError(
            f"Other users could read a run in {folder}, which is open to them and is not for the run "
            f"alone. Name a new folder, such as {folder / 'run'}."
        )


def _close(folder: Path) -> None:
    """`require_free` has seen to it that this shuts nobody out of anything else."""
    if _is_open(folder):
        with contextlib.suppress(OSError):
            folder.chmod(folder.stat().st_mode & ~_FOR_OTHERS)
    if _is_open(folder):  # Some file systems, such as FAT, have one mode for all their files.
        log.warning("%s cannot be closed to other users, who may be able to read the run.", folder)


def _found(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


@contextlib.contextmanager
def made(folder: Path) -> Iterator[None]:
    """Make the folder. If that was needed, and a failure leaves nothing in it, take it away again."""
    was_there = folder.exists()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        if not was_there and {path.name for path in folder.iterdir()} <= {".lock"}:
            shutil.rmtree(folder, ignore_errors=True)
        raise


@contextlib.contextmanager
def new_layout(folder: Path) -> Iterator[Path]:
    """With the folder locked: close it, yield a place for a new run's files, then move them in.

    What an earlier run left, apart from its labels, goes to a new folder inside this one. One
    renaming decides: before it nothing has changed, and after it `settle` can finish the job.
    """
    _close(folder)
    staging = folder / _NEXT
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(0o700)  # until each file has its own mode
        yield staging
        if _found(folder, *_RESULTS):
            (staging / _EARLIER).mkdir()
        staging.rename(folder / _READY)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _move_in(folder)


def _move_in(folder: Path) -> None:
    ready = folder / _READY
    if (ready / _EARLIER).exists():
        for path in _found(folder, *_RESULTS):
            path.rename(ready / _EARLIER / path.name)
        places = (folder / f"earlier-{number}" for number in itertools.count(1))
        aside = next(place for place in places if not place.exists())
        (ready / _EARLIER).rename(aside)
        log.info("The earlier run's settings, curves and checkpoints are now in %s.", aside)
    for path in sorted(ready.iterdir(), key=lambda path: path.name == CONFIG):
        path.rename(folder / path.name)
    ready.rmdir()
    flush_folder(folder)


def settle(folder: Path) -> None:
    """Finish a change of layout that a failure cut short."""
    if os.path.isdir(folder / _READY):
        with locked(folder):
            _move_in(folder)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system lifts the lock when the process dies."""
    require_locks(folder)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(
            f"Another process is using {folder}. Stop it, or wait for its end."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            _mark_an_old_report(folder)
        lock.release()


def _mark_an_old_report(folder: Path) -> None:
    """Uncover the report's warning, if the labels or the reward have been written to since."""
    report, reward = folder / REPORT, checkpoints.folder_of(folder, checkpoints.REWARD)
    made = report.stat().st_mtime
    if any(path.stat().st_mtime > made for path in _found(folder, database.FILE_NAME, reward.name)):
        text = report.read_bytes()
        if _HIDDEN_WARNING in text:
            write_atomically(report, text.replace(_HIDDEN_WARNING, b'id="stale"', 1))


def read_metadata(folder: Path) -> Metadata:
    settle(folder)
    return Metadata.read(folder)


def read_config(folder: Path) -> tuple[Config, EnvSpec]:
    stored = read_metadata(folder)
    return stored.config, stored.spec


def summary_of(config: Config, status: str) -> dict[str, Any]:
    """The summary of a run that has done nothing yet."""
    about = {"status": status, "mode": config.mode, "env": config.env, "cluster": config.cluster}
    about.update({name: getattr(config, name) for name in ("terms", "base_reward")})
    counts = dict.fromkeys(("steps", "labels", "wall_seconds", "steps_per_second", "retries"), 0)
    return {"format": FORMAT, **about, **counts, "devices": {}, "verdict": None, "advice": []}


def read_summary(folder: Path) -> dict[str, Any] | None:
    try:
        return json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return None
