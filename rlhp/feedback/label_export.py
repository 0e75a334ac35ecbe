"""Write labels as a table, one a row."""

from __future__ import annotations

import csv
import datetime
import io
import json
import re
from pathlib import Path
from typing import Any, Iterable, Sequence

from rlhp.feedback.labels import LATEST_TIME, Label
from rlhp.feedback.store.label_store import LabelStore
from rlhp.system.errors import UsageError
from rlhp.system.files import require_writable, write_atomically

COLUMNS = (
    *("pair_id", "choice", "labeller", "time", "seconds", "step"),
    *("left_clip", "right_clip", "repeat_of", "changed", "origin"),
    *("left", "right", "left_start", "right_start", "steps"),  # for clips of recorded episodes
)
_MARKED = re.compile(r"'*[\s=+@-]")  # text that only looks marked is marked too


def export(store: LabelStore, path: Path) -> int:
    """Write every label, oldest first, in the format of the file's ending; return their number."""
    is_csv = require_writable(path, (".jsonl", ".csv")) == ".csv"
    rows = _rows(store)
    try:
        write_atomically(path, csv_bytes(COLUMNS, rows) if is_csv else _jsonl(rows))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    return len(rows)


def as_csv(store: LabelStore) -> bytes:
    return csv_bytes(COLUMNS, _rows(store))


def _rows(store: LabelStore) -> list[dict[str, Any]]:
    return [_row(store, label) for label in reversed(store.history())]


def _row(store: LabelStore, label: Label) -> dict[str, Any]:
    values = {**label._asdict(), "left_clip": label.left, "right_clip": label.right}
    values.update(time=_utc(label.time), changed=_utc(label.changed, "milliseconds"))
    values.update(left=None, right=None)
    if store.has_episodes():
        left, right = store.undecoded(label.left), store.undecoded(label.right)
        values["steps"] = len(left) if len(left) == len(right) else None
        for side, clip in (("left", left), ("right", right)):
            if clip.episode:
                values.update({side: clip.episode, f"{side}_start": clip.start})
    return {column: values.get(column) for column in COLUMNS}


def _utc(seconds: float | None, precision: str = "seconds") -> str | None:
    if seconds is None or not 0 <= seconds <= LATEST_TIME:  # format 2 let such times be imported
        return None
    when = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    if precision == "milliseconds" and when.microsecond < 1000:
        when = when.replace(microsecond=1000)  # or an import would take it for rounded to a second
    return when.isoformat(timespec=precision)


def _jsonl(rows: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def csv_bytes(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> bytes:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({k: _as_text(v) for k, v in row.items()} for row in rows)
    text = buffer.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run some names as formulas, or trim them; the apostrophe makes them text."""
    return f"'{cell}" if isinstance(cell, str) and _MARKED.match(cell) else cell


def unmarked(cell: str) -> str:
    """The text that `csv_bytes` wrote as this cell."""
    return cell[1:] if cell.startswith("'") and _MARKED.match(cell) else cell
