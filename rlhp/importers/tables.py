"""The rows of a label file, as programs and spreadsheets save it."""

from __future__ import annotations

import csv
import difflib
import io
import itertools
import json
import logging
import re
from pathlib import Path
from typing import Any, Dict, Iterator, Sequence, Tuple

from rlhp.feedback.label_export import unmarked
from rlhp.feedback.labels import CHOICES
from rlhp.system.errors import UsageError

log = logging.getLogger(__name__)
Row = Tuple[int, Dict[str, str]]  # its line, and its filled cells by column
MAX_BYTES, MAX_TITLE_LINES = 200 * 2**20, 30
DELIMITERS = ",;\t|"
NAMES = ("left", "right")  # of episodes, which may differ only in their spaces


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """`columns` are the known ones. Another is named as unused, or refused if it looks misspelt."""
    read = {".csv": _csv, ".tsv": _csv, ".jsonl": _jsonl}.get(path.suffix.lower())
    if read is None:
        raise UsageError(f"Cannot tell a format from {path}. Save it as .csv or .jsonl.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is beyond the limit of {MAX_BYTES // 2**20} MiB. Split it.")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f'{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8").'
        ) from None
    used: dict[str, None] = {}
    for line, cells in read(path, list(io.StringIO(text, newline=""))):
        filled = {
            _column(name): str(cell) if _column(name) in NAMES else str(cell).strip()
            for name, cell in cells
            if cell is not None and str(cell).strip()
        }
        if filled:
            used.update(dict.fromkeys(filled))
            yield line, filled
    _require_known(path, list(used), columns)


def _require_known(path: Path, used: list[str], columns: Sequence[str]) -> None:
    missing = {_sorted_words(name): name for name in columns if name not in used and name != "step"}
    unknown = [name for name in used if name not in columns]
    # Only an export has the policy's step. In a table of one's own, it is the clips' length.
    suspects = unknown + ["step"] * ("step" in used and not {"pair_id", "left_clip"} & set(used))
    slips = [
        f"{name} (did you mean {missing[close]}?)"
        for name in suspects
        for close in difflib.get_close_matches(_sorted_words(name), missing, 1, 0.85)
    ]
    if slips:
        raise UsageError(
            f"{path} has columns that look misspelt: {', '.join(slips)}. Rename or remove them. "
            "Nothing was imported."
        )
    if unknown:
        names = ", ".join(name or "one without a name" for name in unknown)
        log.warning("These columns of %s are not used: %s.", path, names)


def _sorted_words(name: str) -> str:
    return "_".join(sorted(name.split("_")))


def _column(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _csv(path: Path, lines: list[str]) -> Iterator[tuple[int, Any]]:
    """The header is the first line that names the column `choice` among others."""
    line = 0
    try:
        for line, delimiter in itertools.product(
            range(min(len(lines), MAX_TITLE_LINES)), DELIMITERS
        ):
            dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
            names = [
                _column(name) for name in next(csv.reader(lines[line : line + 1], **dialect), [])
            ]
            if "choice" in names and {"left", "right", "left_clip", "pair_id"} & set(names):
                break
        else:
            raise UsageError(f"{path} has no header with the columns left, right and choice.")
        header, named = line + 1, [name for name in names if name]
        if len(set(named)) < len(named):
            raise csv.Error("a column is named twice")
        reader, line = csv.reader(lines[header:], **dialect), header
        for cells in reader:
            later = lines[line + 1 : header + reader.line_num]
            # In a sound row, the choice follows the line break instead of coming before it too.
            choices = sum(_looks_like_a_row(text, delimiter) for text in [lines[line], *later])
            if choices > 1:
                raise csv.Error(
                    "a quote opens here and swallows the rows below. Close or remove it"
                )
            if any(cell.strip() for cell in cells[len(names) :]):
                raise csv.Error(
                    f"it has more cells than the header has columns. Quote text that holds {delimiter!r}"
                )
            if [_column(cell) for cell in cells] != names:  # files that were joined repeat it
                yield line + 1, zip(names, map(unmarked, cells))
            line = header + reader.line_num
    except csv.Error as error:
        raise UsageError(f"{path}, line {line + 1}: {error}.") from None


def _looks_like_a_row(text: str, delimiter: str) -> bool:
    cells = [cell.strip(' "\r\n').lower() for cell in text.split(delimiter)]
    return len(cells) > 1 and not set(cells).isdisjoint(CHOICES)


def _jsonl(path: Path, lines: list[str]) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(lines, 1):
        try:
            yield line, json.loads(text).items() if text.strip() else ()
        except (ValueError, AttributeError, RecursionError):
            raise UsageError(f"{path}, line {line}: this is not one JSON object.") from None
