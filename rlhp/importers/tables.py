"""The rows of a label file, as programs and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from pathlib import Path
from typing import Any, Dict, Iterator, Tuple

from rlhp.system.errors import UsageError

Row = Tuple[int, Dict[str, str]]  # its line, and its filled cells by column
MAX_BYTES, MAX_TITLE_LINES = 200 * 2**20, 30
DELIMITERS = ",;\t|"


def read_rows(path: Path) -> Iterator[Row]:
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
    for line, cells in read(path, list(io.StringIO(text, newline=""))):
        filled = {
            _column(name): str(cell).strip()
            for name, cell in cells
            if cell is not None and str(cell).strip()
        }
        if filled:
            yield line, filled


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
            if any(cell.strip() for cell in cells[len(names) :]):
                raise csv.Error(
                    f"it has more cells than the header has columns. Quote text that holds {delimiter!r}"
                )
            if [_column(cell) for cell in cells] != names:  # files that were joined repeat it
                yield line + 1, zip(names, cells)
            line = header + reader.line_num
    except csv.Error as error:
        raise UsageError(f"{path}, line {line + 1}: {error}.") from None


def _jsonl(path: Path, lines: list[str]) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(lines, 1):
        try:
            yield line, json.loads(text).items() if text.strip() else ()
        except (ValueError, AttributeError, RecursionError):
            raise UsageError(f"{path}, line {line}: this is not one JSON object.") from None
