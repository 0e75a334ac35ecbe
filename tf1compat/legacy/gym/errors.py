"""`gym.error`. All derive from gymnasium's `Error`, so that one `except` catches both kinds."""

from gymnasium.error import DependencyNotInstalled, Error

__all__ = ["DependencyNotInstalled", "Error"]


class Unregistered(Error):
    """The registry has no such entry."""


class UnregisteredEnv(Unregistered):
    """No environment has this id."""


class DeprecatedEnv(Error):
    """The environment exists, but in another version."""


class InvalidAction(Error):
    """The action is not in the action space."""


class InvalidFrame(Error):
    """A video frame has the wrong shape or type."""


class ResetNeeded(Error):
    """`step` was called on an episode that is over."""


class ResetNotAllowed(Error):
    """`reset` was called in the middle of an episode."""


class UnsupportedMode(Error):
    """The environment cannot render in this mode."""


class VideoRecorderError(Error):
    """A video could not be written."""


class UnregisteredBenchmark(Unregistered):
    """No benchmark has this id."""


class UnseedableEnv(Error):
    """The environment takes no seed."""


class DoubleWrapperError(Error):
    """One wrapper was applied twice."""


class WrapAfterConfigureError(Error):
    """A wrapper was applied too late."""


class RetriesExceededError(Error):
    """An action failed too often."""
