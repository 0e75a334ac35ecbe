"""The ways a run ends early that need no traceback."""


class UsageError(ValueError):
    """Bad flags or input, found before any training. The command exits with status 2."""


class RunError(RuntimeError):
    """A failure with a known cause while running. The command exits with status 1."""


class Interrupted(Exception):
    """Raised inside a role when the run has been asked to stop."""
