"""Parse a source file of any age, and as much as possible of one that today's Python refuses."""

from __future__ import annotations

import ast
import codecs
import contextlib
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from tf1compat.legacy import python2

# A statement is parsed alone, so a part of a compound one needs the other parts around it.
FRAMES = (
    "{}",
    "{}\n pass",
    "if 0: pass\n{}",
    "if 0: pass\n{}\n pass",
    "try: pass\n{}",
    "try: pass\n{}\n pass",
    "{}\nfinally: pass",
    "{}\n pass\nfinally: pass",
    "{}\ndef _(): pass",
)
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(\.[A-Za-z_]\w*)+")


class Finding(NamedTuple):
    line: int
    subject: str
    advice: str


def parse(data: bytes) -> tuple[ast.Module, list[Finding]]:
    """The file's syntax tree, and the reasons why Python would refuse it."""
    text, findings = _decode(data)
    text = re.sub(r"\r\n?", "\n", text)
    try:
        return _parse(text), findings
    except SyntaxError as error:
        tree, refused = _parse_each_statement(text)
        advice = "indent with spaces only" if isinstance(error, TabError) else error.msg
        if not refused or isinstance(error, TabError):
            refused.append(Finding(error.lineno or 1, "syntax", advice))
        return tree, findings + refused


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Old escapes such as "\d" still work.
        try:
            return ast.parse(text)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def _decode(data: bytes) -> tuple[str, list[Finding]]:
    advice = "save the file as UTF-8, or name its encoding in a coding line"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace"), [Finding(1, "UTF-16", "save the file as UTF-8")]
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding), []
    except (SyntaxError, LookupError, UnicodeError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        text = data.replace(codecs.BOM_UTF8, b"", 1).decode("latin-1")
        return text, [Finding(line, "encoding", advice)]


def _parse_each_statement(text: str) -> tuple[ast.Module, list[Finding]]:
    """A flat tree: the nesting is lost, and the names and their lines are kept."""
    tree, refused = ast.Module([], []), []
    for line, statement in _statements(text):
        parsed = _parse_alone(statement, line)
        if parsed is None:
            advice = python2.syntax_advice(statement)
            if advice:
                refused.append(Finding(line, "Python 2 syntax", advice))
            else:
                refused.append(Finding(line, "syntax", "Python 3 cannot parse this statement"))
            names = "; ".join(m[0] for m in _DOTTED.finditer(python2.without_strings(statement)))
            parsed = _parse_alone(names, line)
        tree.body += parsed or []
    return tree, refused


def _parse_alone(statement: str, line: int) -> list[ast.stmt] | None:
    for frame in FRAMES:
        with contextlib.suppress(SyntaxError):
            lines_before = frame.partition("{}")[0].count("\n")
            tree = _parse(frame.format(statement))
            return ast.increment_lineno(tree, line - 1 - lines_before).body
    return None


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each logical line, with the number of its first physical one."""
    # Not `tokenize`, which since Python 3.12 stops at the first Python 2 token.
    pieces = re.compile(rf"{python2.STRING_OR_COMMENT}|\\\n|[][(){{}}\n]")
    depth, start, line = 0, 0, 1
    for match in pieces.finditer(text + "\n"):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match[0] == "\n" and (depth <= 0 or match.end() > len(text)):
            statement = text[start : match.start()]
            yield line, statement.strip()
            depth, start, line = 0, match.end(), line + statement.count("\n") + 1
