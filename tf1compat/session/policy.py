"""How long a session waits, and what it retries."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class RetryPolicy:
    """A step against a dead or frozen peer raises within `seconds + step_timeout`.

    writes: what becomes of a failed step that changes state. "raise" hands it to the caller;
        "retry" runs it again, with a warning that it may have been applied partly or twice.
    attempts: the most times that one step is tried.
    seconds: no attempt starts later than this.
    step_timeout: the limit on one attempt against a remote target, in seconds; None for no limit.
    """

    writes: str = "raise"
    attempts: int = 100
    seconds: float = 60.0
    step_timeout: float | None = 60.0

    def __post_init__(self) -> None:
        if self.writes not in ("raise", "retry"):
            raise ValueError(f"writes must be 'raise' or 'retry', not {self.writes!r}.")
        if not isinstance(self.attempts, int) or self.attempts < 1:
            raise ValueError(f"attempts must be a whole number from 1 up, not {self.attempts!r}.")
        if not 0 <= self.seconds < math.inf:
            raise ValueError(f"seconds must be finite and not negative, not {self.seconds!r}.")
        if self.step_timeout is not None and not 0 < self.step_timeout < math.inf:
            raise ValueError(f"step_timeout must be positive or None, not {self.step_timeout!r}.")
