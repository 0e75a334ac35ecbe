"""The label store's SQLite file: its tables, its older formats, and why one may not open."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import Iterator

from rlhp.feedback.labels import ASKED, CHOICES
from rlhp.system.errors import UsageError
from rlhp.system.files import flush_folder, no_locks, remove, why_no_locks

log = logging.getLogger(__name__)
FILE_NAME = "labels.sqlite"
FORMAT = 4
BUSY_SECONDS = 20
_LABELS = f"""labels (
    position INTEGER PRIMARY KEY AUTOINCREMENT, pair_id TEXT NOT NULL REFERENCES pairs (id),
    choice TEXT NOT NULL CHECK (choice IN {CHOICES}), labeller TEXT NOT NULL,
    time REAL NOT NULL, seconds REAL, step INTEGER NOT NULL, changed REAL, UNIQUE (pair_id, labeller))"""
_EPISODES = """episodes (
    name TEXT PRIMARY KEY, clip INTEGER NOT NULL REFERENCES clips, steps INTEGER NOT NULL,
    video_format TEXT, video BLOB, video_frames INTEGER)"""
# Format 1's tables. Each later format adds columns, given with their values in old rows.
_FIRST_TABLES = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT, step INTEGER NOT NULL, paired INTEGER NOT NULL DEFAULT 0,
    actions BLOB NOT NULL, rewards BLOB NOT NULL, terminated BLOB NOT NULL,
    image BLOB, vector BLOB, sheet BLOB);
CREATE INDEX unpaired_clips ON clips (id) WHERE NOT paired;
CREATE TABLE pairs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
    left_clip INTEGER NOT NULL REFERENCES clips, right_clip INTEGER NOT NULL REFERENCES clips,
    repeat_of TEXT REFERENCES pairs (id));
CREATE INDEX pairs_by_clips ON pairs (left_clip, right_clip);
CREATE INDEX repeats ON pairs (number) WHERE repeat_of IS NOT NULL;
"""
_ADDED = {
    2: {
        "clips": {
            "truncated BLOB": "NULL",
            "stride INTEGER": "1",
            "pooled INTEGER": "1",
            "episode TEXT": "NULL",
            "start INTEGER": "0",
        },
        "pairs": {"origin TEXT": f"'{ASKED}'"},
    },
    3: {
        "episodes": {"video_fps REAL": "0", "cameras TEXT": "NULL", "task TEXT": "''"},
        "labels": {"imported TEXT": "NULL"},
    },
    4: {"clips": {"memory BLOB": "NULL", "info BLOB": "NULL", "origin INTEGER": "NULL"}},
}
_TO_FORMAT_2 = f"""
ALTER TABLE labels RENAME TO old_labels;
CREATE TABLE {_LABELS};
INSERT INTO labels SELECT *, NULL FROM old_labels;
DROP TABLE old_labels;
CREATE TABLE {_EPISODES};"""


def _added_after(version: int) -> dict[str, dict[str, str]]:
    added: dict[str, dict[str, str]] = {}
    for tables in (tables for number, tables in _ADDED.items() if number > version):
        for table, columns in tables.items():
            added.setdefault(table, {}).update(columns)
    return added


def _additions(version: int) -> str:
    columns = "".join(
        f"ALTER TABLE {table} ADD COLUMN {column} DEFAULT {value};"
        for table, columns in _added_after(version).items()
        for column, value in columns.items()
    )
    index = "clips_of_episodes ON clips (episode, start) WHERE episode IS NOT NULL"
    return f"{columns} CREATE INDEX IF NOT EXISTS {index}; PRAGMA user_version = {FORMAT};"


def _disguise(version: int) -> str:
    """Temporary objects hide the stored ones, so an older store can be read and left as it is."""
    added, script = _added_after(version), ""
    sources = {table: f"main.{table}" for table in added}
    if version == 1:
        script = f"CREATE TEMP TABLE no_{_EPISODES};"
        sources.update(
            episodes="no_episodes", labels="(SELECT *, NULL AS changed FROM main.labels)"
        )
    for table, columns in added.items():
        values = ", ".join(f"{value} AS {column.split()[0]}" for column, value in columns.items())
        script += f"CREATE TEMP VIEW {table} AS SELECT *, {values} FROM {sources[table]};"
    return script


SCHEMA = f"""BEGIN; {_FIRST_TABLES} CREATE TABLE {_LABELS}; CREATE TABLE {_EPISODES};
{_additions(1)} COMMIT;"""
# SQLite's fixed texts for its result codes. Python gives the codes themselves only from 3.11 on.
_CAUSES = {
    "database is locked": "is locked by another program, such as a database browser. Close that one",
    "database or disk is full": "cannot be written, because the disk is full. Free some space",
    "attempt to write a readonly database": "cannot be written, because it or its folder is read-only. Copy the folder",
    "unable to open database file": "cannot be opened. Check the permissions on it and its folder, and the free space",
    "disk I/O error": "cannot be read or written: the disk may be full, or failing. Free some space",
}


def refusal(path: Path, error: Exception) -> UsageError:
    cause = _CAUSES.get(str(error)) if isinstance(error, sqlite3.OperationalError) else None
    if cause:
        return UsageError(f"{path} {cause}, then try again. Do not delete it: no damage was found.")
    return UsageError(f"{path} is damaged or not a label store: {error}.")


def connect(path: Path, read_only: bool, stack: contextlib.ExitStack) -> sqlite3.Connection:
    """A sound store in the current format. A read-only one's folder is left exactly as it is."""
    write_ahead = Path(f"{path}-wal")
    with open(path, "rb") as file:
        was_left_open = file.read(19)[18:] == b"\2"  # format 1 wrote ahead until it was closed
        # SQLite would call this an I/O error, or wait as if another program had the lock.
        lockless = why_no_locks(file)
    if lockless and not read_only:
        raise no_locks(path, lockless)
    if was_left_open and not write_ahead.exists():
        log.warning(
            "%s was not closed, and %s is not beside it. If it was copied without that file, its "
            "newest labels are missing: copy the whole folder.",
            path,
            write_ahead.name,
        )
    cannot_roll_back = Path(f"{path}-journal").exists() and not os.access(path.parent, os.W_OK)
    name, is_copied = str(path), read_only and bool(was_left_open or cannot_roll_back or lockless)
    if is_copied:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for ending in ("", "-wal", "-journal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", scratch / f"{path.name}{ending}")
        # Nobody else has the copy, and it may be on the same file system. Writing ahead needs locks.
        name = (scratch / path.name).absolute().as_uri() + "?nolock=1" * (not was_left_open)
    db = sqlite3.connect(
        name, BUSY_SECONDS, uri=is_copied, check_same_thread=False, isolation_level=None
    )
    stack.callback(db.close)
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {version}, and this release reads formats 1 to {FORMAT}")
    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise ValueError(verdict)
    if read_only:
        db.executescript(
            f"PRAGMA temp_store = MEMORY; {_disguise(version)} PRAGMA query_only = ON;"
        )
        return db
    # A rollback journal puts each label into the file itself, and works on network file systems.
    db.executescript(
        "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
    )
    if version < FORMAT:
        rebuilt = _TO_FORMAT_2 * (version == 1)
        db.executescript(f"BEGIN IMMEDIATE; {rebuilt} {_additions(version)} COMMIT;")
    return db


@contextlib.contextmanager
def new_file(folder: Path) -> Iterator[sqlite3.Connection]:
    """A database that gets the store's name only once it is complete."""
    partial = folder / f".{FILE_NAME}.partial"
    try:
        partial.write_bytes(b"")
        with contextlib.closing(sqlite3.connect(str(partial))) as db:
            yield db
            db.execute("PRAGMA journal_mode = DELETE")
        partial.replace(folder / FILE_NAME)
    finally:
        remove(partial)
    flush_folder(folder)
