"""The launcher's options, and how they travel to child processes."""

from __future__ import annotations

import json
import math
import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from tf1compat.access.proof import Access
from tf1compat.legacy import GROUPS

VARIABLE = "TF1COMPAT_OPTIONS"
STARTUP = str(Path(__file__).resolve().parent / "startup")


def _option(default: Any, text: str, *choices: str) -> Any:
    return field(default=default, metadata={"help": text, "choices": choices})


@dataclass(frozen=True)
class Options:
    """Each field is a flag of `python -m tf1compat run` and a keyword of `install`."""

    writes: str = _option(
        "raise",
        "what to do when a step that writes fails and cannot be shown to be complete; a retry may "
        "apply it partly or twice",
        "raise",
        "retry",
    )
    retry_seconds: float = _option(60.0, "how long a failed step is retried; 0 for no retries")
    ready_timeout: float = _option(
        600.0, "how long a session waits for the cluster's tasks to come up; 0 for no check"
    )
    step_timeout: float = _option(
        1800.0,
        "how long a step on a cluster may take, unless it waits by design, as a dequeue does; "
        "0 for no limit",
    )
    no_device_filters: bool = _option(False, "wait for every task, even those a graph does not use")
    secret: str = _option(
        "", "the file, from `python -m tf1compat secret`, that the tasks of several hosts share"
    )
    expose: bool = _option(False, "let anyone reach the cluster's ports, and run code there")
    ps_on_gpu: bool = _option(False, "let a ps open the GPUs, for variables that are placed there")
    in_process: bool = _option(False, "run a cluster's worker alone, with no ps and no socket")
    without: tuple[str, ...] = _option(
        (), "do not bring back this group of removed names; may be repeated", *GROUPS
    )
    rejoin_timeout: float = _option(10.0, "how long a task that has left may take to come back")
    exit_with_workers: bool = _option(False, "end a ps or an evaluator once its workers have left")

    def __post_init__(self) -> None:
        without = (self.without,) if isinstance(self.without, str) else tuple(self.without)
        object.__setattr__(self, "without", without)
        if self.secret is None or isinstance(self.secret, (str, os.PathLike)):
            # As a whole path, since the program or a child may change its folder.
            object.__setattr__(self, "secret", self.access.secret)
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata["choices"]
            if isinstance(option.default, tuple):
                valid, expected = set(value) <= set(choices), f"among {', '.join(choices)}"
            elif choices:
                valid, expected = value in choices, " or ".join(choices)
            elif isinstance(option.default, str):
                valid, expected = isinstance(value, str), "a file's name"
            elif isinstance(option.default, bool):
                valid, expected = isinstance(value, bool), "True or False"
            else:
                valid = isinstance(value, (int, float)) and 0 <= value < math.inf
                expected = "a number of seconds from 0 up"
            if not valid:
                raise ValueError(f"{option.name} must be {expected}, not {value!r}")

    @property
    def access(self) -> Access:
        return Access.of(self.secret, self.expose)

    @classmethod
    def inherited(cls) -> Options:
        """Return the options that a parent process exported."""
        return cls(**json.loads(os.environ[VARIABLE]))

    def export(self) -> None:
        """Make every Python started from this process install the launcher with these options."""
        os.environ[VARIABLE] = json.dumps(asdict(self))
        path = os.environ.get("PYTHONPATH")
        others = [entry for entry in path.split(os.pathsep) if entry != STARTUP] if path else []
        os.environ["PYTHONPATH"] = os.pathsep.join([STARTUP, *others])


_adopted: Options | None = None


def current_options() -> Options:
    return _adopted or Options()


def adopt(options: Options) -> bool:
    """Put `options` in force for this process; return whether they are its first."""
    global _adopted
    first, _adopted = _adopted is None, options
    return first
