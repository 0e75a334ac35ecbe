"""How a setting is declared: once, with its default, its help and its range."""

from __future__ import annotations

import dataclasses
import difflib
import json
import math
import re
from typing import Any, Callable, Iterable, Tuple

from rlhp.system.errors import UsageError

Rule = Tuple[str, Callable[[Any], Any]]
LARGEST = 10**12  # far beyond any real use, and well within what SQLite and the clocks take
ANY: Rule = ("anything", lambda value: True)
POSITIVE: Rule = ("above 0", lambda value: value > 0)
NOT_NEGATIVE: Rule = ("0 or more", lambda value: value >= 0)
FRACTION: Rule = ("from 0 to 1", lambda value: 0 <= value <= 1)
SHARE: Rule = ("at least 0 and below 1", lambda value: 0 <= value < 1)
_TYPES = {"int": int, "float": float, "bool": bool, "str": str, "dict[str,": dict}


def between(low: float, high: float) -> Rule:
    return f"from {low} to {high}", lambda value: low <= value <= high


def one_of(*names: str) -> Rule:
    return f"one of {', '.join(names)}", lambda value: value in names


def matching(text: str, pattern: str) -> Rule:
    return text, lambda value: re.fullmatch(pattern, value)


def named_part(names: str, own: str = "Class") -> Rule:
    """One of ours, or the user's own."""
    text = f"{', '.join(names.split())} or package.module:{own}"
    return matching(text, "|".join([*names.split(), ".+:.+"]))


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True


PLAIN_DATA: Rule = ("plain data that JSON can hold, so that the run can store it", _is_json)


def setting(default: Any, text: str, rule: Rule = ANY, since: int = 1) -> Any:
    """`since` is the first stored format that has it."""
    return dataclasses.field(default=default, metadata={"help": text, "rule": rule, "since": since})


def type_of(field: dataclasses.Field[Any]) -> type:
    return _TYPES[str(field.type).split()[0]]


def check(field: dataclasses.Field[Any], value: Any) -> None:
    """Raise unless `value` is of the right type and in range."""
    if value is None and field.default is None:
        return
    kind, (wanted, holds) = type_of(field), field.metadata["rule"]
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    if not isinstance(value, (int, float) if kind is float else kind) or (
        kind in (int, float) and not is_number
    ):
        wanted = f"of type {kind.__name__}"
    elif isinstance(value, float) and not math.isfinite(value):
        wanted = "a finite number"
    elif holds(value):
        if not isinstance(value, (int, float)) or abs(value) <= LARGEST:
            return
        wanted = f"at most {LARGEST:g}"
    raise UsageError(f"--{field.name} must be {wanted}, not {value!r}.")


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence to follow the refusal of an unknown name, or nothing."""
    close = difflib.get_close_matches(str(name).lower(), list(known), 1)
    return f" Did you mean {close[0]}?" if close else ""
