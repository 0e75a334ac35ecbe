"""What one row of a label file says, however a spreadsheet has rewritten it."""

from __future__ import annotations

import collections
import contextlib
import datetime
import math
import re
import unicodedata
from dataclasses import dataclass
from typing import Dict, Iterable, Tuple

from rlhp.config.declaring import suggestion
from rlhp.feedback.labels import CHOICES, LATEST_TIME
from rlhp.media.video_in import ARRAY, ENDINGS

Cells = Dict[str, str]
Place = Tuple[str, int, int]  # an episode's name, a first step and a number of steps
SIDES = ("left", "right")
MAX_NAME = 100
_NUMBER = r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?"


class BadRow(ValueError):
    pass


@dataclass(frozen=True)
class Row:
    """It names its clips by their `places` in recorded episodes, by their ids, or only by its pair."""

    choice: str
    labeller: str
    pair_id: str
    places: tuple[Place, ...]
    clips: tuple[int, ...]
    repeat_of: str
    time: float | None
    changed: float | None
    seconds: float | None
    step: int

    @property
    def has_own_id(self) -> bool:
        """Whether its pair's id is of rlhp's making, so that no other pair anywhere has it."""
        return bool(re.fullmatch(r"[pi][0-9a-f]{16}", self.pair_id))

    @property
    def is_exported(self) -> bool:
        return bool(self.clips) or self.has_own_id or not self.places

    def predates(self, change: float) -> bool:
        """For a row with a time. Format 2 exported whole seconds, and now there are milliseconds."""
        is_rounded = self.changed is not None and self.changed.is_integer()
        return (self.changed or self.time or 0) + (1 if is_rounded else 0.002) < change


class RowReader:
    def __init__(self, lengths: dict[str, int]) -> None:
        """`lengths` has the steps of each recorded episode."""
        self._lengths, self._names = lengths, collections.defaultdict(list)
        for name in lengths:
            self._names[_loosely(name)].append(name)

    def __call__(self, cells: Cells) -> Row:
        choice, labeller = cells.get("choice", "").lower(), cells.get("labeller", "")
        if choice not in CHOICES:
            raise BadRow(
                f"choice must be one of {', '.join(CHOICES)}, not {cells.get('choice', '')!r}."
            )
        if len(labeller) > MAX_NAME or re.search(r"[\0-\x1f\ud800-\udfff]", labeller):
            raise BadRow(
                f"labeller must be at most {MAX_NAME} characters, with no control characters."
            )
        has_ids = {"left_clip", "right_clip"} <= set(cells)
        has_places = bool(set(SIDES) & set(cells)) or not (has_ids or "pair_id" in cells)
        return Row(
            choice,
            labeller,
            cells.get("pair_id", ""),
            tuple(self._place(cells, side) for side in SIDES if has_places),
            tuple(_whole(cells, f"{side}_clip") or 0 for side in SIDES if has_ids),
            cells.get("repeat_of", ""),
            _time(cells, "time"),
            _time(cells, "changed"),
            _seconds(cells),
            _whole(cells, "step") or 0,
        )

    def _place(self, cells: Cells, side: str) -> Place:
        written, lengths = cells.get(side, ""), self._lengths
        exact = [name for name in (written, written.strip()) if name in lengths]
        names = exact[:1] or self._names.get(_loosely(written), [])
        if len(names) != 1:
            problem = (
                f"{written!r} could be {' or '.join(map(repr, names))}"
                if names
                else f"there is no episode {written!r}"
            )
            hint = suggestion(written, list(lengths)[:5000])
            hint = hint if lengths else " This run has no recorded episodes."
            raise BadRow(f"in the column {side}, {problem}.{hint}")
        length = lengths[names[0]]
        start, steps = _whole(cells, f"{side}_start") or 0, _whole(cells, "steps", 1)
        if start and not steps:
            raise BadRow(f"it has a {side}_start, and so needs steps too.")
        if start + (steps or 0) > length:
            raise BadRow(f"{names[0]} has {length} steps, so {steps} from step {start} do not fit.")
        return names[0], start, steps or length


def _loosely(name: str) -> str:
    """A name as it may come back from a spreadsheet, which drops a number's zeros. Three more
    zeros are not dropped here: 2.000 may be two thousand."""
    name = _composed(name).casefold().lstrip("'").strip()
    name = name.rpartition(".")[0].strip() if name.endswith((ARRAY, *ENDINGS)) else name
    number = re.fullmatch(r"(?:episode_)?0*(\d+?)(?:[.,]0{1,2})?", name)
    return number[1] if number else name


def _composed(name: str) -> str:
    """macOS writes an accent as a character of its own."""
    return unicodedata.normalize("NFC", name)


def spelt_otherwise(name: str, known: Iterable[str]) -> list[str]:
    """The known names that a spreadsheet may have turned into this one, as 007 into 7."""
    if name.lower() in ("true", "false"):
        return [other for other in known if other.lower() == name.lower()]
    if not re.fullmatch(_NUMBER, name, re.I):
        return [other for other in known if _composed(other).strip() == _composed(name)]
    # A long number comes back with an exponent, and with only its first digits.
    digits = len(re.sub(r"e.*|\D", "", name.lower())) if "e" in name.lower() else 15

    def rounded(number: str) -> str:
        return f"{float(number.replace(',', '.')):.{max(digits, 3)}g}"

    numbers = (other for other in known if re.fullmatch(_NUMBER, other, re.I))
    return [other for other in numbers if rounded(other) == rounded(name)]


def _whole(cells: Cells, column: str, least: int = 0) -> int | None:
    if column not in cells:
        return None
    number = re.fullmatch(r"(\d{1,12})(?:[.,]0{1,2})?", cells[column])
    if not number or int(number[1]) < least:
        raise BadRow(
            f"{column} must be a whole number from {least} up, in plain digits, not {cells[column]!r}."
        )
    return int(number[1])


def _seconds(cells: Cells) -> float | None:
    """Like the time, it is only a note, which a spreadsheet may have rewritten beyond use."""
    with contextlib.suppress(ValueError):
        seconds = float(cells.get("seconds", "").replace(",", "."))
        return seconds if math.isfinite(seconds) and seconds >= 0 else None
    return None


def _time(cells: Cells, column: str) -> float | None:
    try:
        when = datetime.datetime.fromisoformat(cells.get(column, "").replace("Z", "+00:00"))
    except ValueError:
        return None
    seconds = when.replace(tzinfo=when.tzinfo or datetime.timezone.utc).timestamp()
    if not 0 <= seconds <= LATEST_TIME:
        raise BadRow(f"{column} must be from 1970 to 2105, or empty, not {cells[column]!r}.")
    return seconds
