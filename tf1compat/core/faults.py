"""Tell TensorFlow's errors apart by their cause, which their class alone does not give."""

from __future__ import annotations

import enum
import re
from typing import Any

from tf1compat.core.backend import tf
from tf1compat.core.packages import python_command


class Fault(enum.Enum):
    """The cause of a failed step. The value says it in words."""

    DUPLICATE = "a request reached a task twice"
    PEER_LOST = "a task cannot be reached"
    RESTARTED = "a task has restarted or dropped this session"
    TIMEOUT = "the step ran out of time"
    BAD_INPUT = "the graph or the values fed to it are wrong"
    OUT_OF_MEMORY = "the device is out of memory"
    CUDA = "CUDA has failed"
    OTHER = "the step failed"


TRANSIENT = frozenset({Fault.DUPLICATE, Fault.PEER_LOST, Fault.TIMEOUT})
NETWORK = frozenset({Fault.DUPLICATE, Fault.PEER_LOST, Fault.RESTARTED})
RECOVERABLE = (tf.errors.AbortedError, tf.errors.UnavailableError)

_WAY_OUT = {
    Fault.DUPLICATE: "The session is still usable. If this keeps happening, look for a proxy or "
    "a bad link between the tasks; if they are forked, call tf1compat.protect_forks() first.",
    Fault.PEER_LOST: "Check that every task is running and that its port is open to this host.",
    Fault.RESTARTED: "Make a new session, and restore the variables from a checkpoint. "
    "MonitoredTrainingSession with a checkpoint_dir, and Estimator, do both by themselves.",
    Fault.TIMEOUT: "Check that every task is running. If the step is just slow, raise its timeout "
    "(RetryPolicy.step_timeout).",
    Fault.BAD_INPUT: "No retry mends that: check the shapes, types and devices named above.",
    Fault.OUT_OF_MEMORY: "Use a smaller batch, or give each job its own device.",
    Fault.CUDA: "The context may be poisoned, so restart the process. This tests the driver and "
    f"CUDA's libraries: {python_command('tf1compat', 'doctor')}",
}

_GPU_LIBRARIES = (
    r"No algorithm worked!|JIT compilation failed|DNN library (initialization failed|is not found)"
    r"|No (DNN|BLAS|blas) (in|for|support|found)|Failed to initialize (BLAS|DNN)|libdevice not found"
    r"|No PTX compilation provider|Couldn't find a suitable version of ptxas"
)
# In order: a message that names a cause outranks the class it came in.
_BY_TEXT = (
    (Fault.DUPLICATE, r"request was received twice"),
    (
        Fault.OUT_OF_MEMORY,
        r"OOM when|OUT_OF_MEMORY|(?i:out of memory)|STATUS_ALLOC_FAILED|Dst tensor is not initialized",
    ),
    (
        Fault.CUDA,
        r"CUDA_ERROR_|CU(DNN|BLAS)_STATUS_|cudaError|illegal memory access|launch fail"
        r"|GPU sync failed|Failed to get convolution algorithm|no kernel image"
        rf"|{_GPU_LIBRARIES}",
    ),
    (
        Fault.RESTARTED,
        r"has restarted|just restarted|different device incarnation|handle is not found"
        r"|Session \S+ is not found|Current version is \d+ but caller expected",
    ),
    # Status 14 is UNAVAILABLE. A client of TensorFlow 1 that has a timeout calls it a missed deadline.
    (
        Fault.PEER_LOST,
        r'Stream removed|Socket closed|RST_STREAM|Connection reset|GOAWAY|"grpc_status":14\b',
    ),
)
_BY_CLASS = (
    (Fault.PEER_LOST, tf.errors.UnavailableError),
    (Fault.TIMEOUT, tf.errors.DeadlineExceededError),
    (Fault.OUT_OF_MEMORY, (tf.errors.ResourceExhaustedError, MemoryError)),
    (Fault.BAD_INPUT, (tf.errors.InvalidArgumentError, ValueError, TypeError)),
)
# The text of these is about the program's own data, and may say anything, unless a line of it begins
# as a GPU library's failure does.
_OWN_TEXT = (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, tf.errors.NotFoundError)
_FROM_A_GPU = re.compile(
    rf"^\s*(\(\d+\) [\w ]+: +)?(\{{\{{.*?}}}} )?({_GPU_LIBRARIES})", re.MULTILINE
)
# A task cancels its part of a step when the connection breaks, and the others may hear of that
# first. Closing a queue or a session cancels steps on purpose.
_CUT = re.compile(r"RecvFromRemoteAsync is cancelled|Additional GRPC error")
_MEANT = re.compile(r"Enqueue operation was cancelled|is closed|has been closed")
_TASK = r"/job:(\w+)/replica:\d+/task:(\d+)"
_RESTARTED_TASK = (
    rf'worker job \("{_TASK}',
    rf"From {_TASK}:(?:(?!From /job).)*handle is not found",
    rf"handle is not found.*?worker \(\"{_TASK}",
)
_NO_VALUE = r"uninitialized value|Could not find variable|Error while reading resource variable"
_LONGEST = 1000
_MARK = "\n\ntf1compat: "


def classify(error: BaseException) -> Fault:
    """Return the cause of an error that any session raised."""
    text = error.message.partition(_MARK)[0] if isinstance(error, tf.errors.OpError) else ""
    if not isinstance(error, _OWN_TEXT) or _FROM_A_GPU.search(text):
        for fault, pattern in _BY_TEXT:
            if re.search(pattern, text):
                return fault
    if (
        isinstance(error, tf.errors.CancelledError)
        and _CUT.search(text)
        and not _MEANT.search(text)
    ):
        return Fault.PEER_LOST
    return next((fault for fault, kind in _BY_CLASS if isinstance(error, kind)), Fault.OTHER)


def explain(error: Any, outcome: str = "", master: str = "") -> None:
    """Add the cause and the way out to an `OpError` in place. `master` names the session's target."""
    fault = classify(error)
    if fault is Fault.OTHER or _MARK in error.message:
        return
    cause = _who_restarted(error.message, master) if fault is Fault.RESTARTED else fault.value
    sentences = (f"{cause}.", outcome, _WAY_OUT[fault])
    error._message = error.message + _MARK + " ".join(filter(None, sentences))


def explanation(error: Any) -> str:
    """What `explain` has added to an error."""
    return error.message.partition(_MARK)[2]


def _who_restarted(message: str, master: str) -> str:
    found = next(filter(None, (re.search(p, message, re.DOTALL) for p in _RESTARTED_TASK)), None)
    if found:
        return f"/job:{found[1]}/task:{found[2]} has restarted, and lost the variables that it held"
    if master and re.search(r"Session \S+ is not found", message):
        return f"{master} has restarted and lost the variables that it held, or was reset"
    return Fault.RESTARTED.value


def explain_lost_variable(error: Any) -> None:
    """To a session that was made after its ps restarted, the variables just have no value."""
    lost = isinstance(error, (tf.errors.FailedPreconditionError, tf.errors.NotFoundError))
    if lost and re.search(_NO_VALUE, error.message) and _MARK not in error.message:
        error._message = error.message + (
            f"{_MARK}the variable has no value on its task. If it had one before, that task (usually "
            "the ps) has restarted and lost its variables: restore them from a checkpoint, as "
            "MonitoredTrainingSession with a checkpoint_dir does. Otherwise run its initialiser."
        )


def recoverable(error: Any) -> Any:
    """A fault of the network in one of the two classes that `MonitoredSession` recovers from.

    It can come as a `CancelledError`, which a queue runner even takes for the end of its input.
    Any other error is returned as it is.
    """
    fault = classify(error)
    if fault not in NETWORK or isinstance(error, RECOVERABLE):
        return error
    kind = tf.errors.UnavailableError if fault is Fault.PEER_LOST else tf.errors.AbortedError
    return kind(error.node_def, error.op, error.message)


def drop_request_dump(error: Any) -> None:
    """Shorten the error for a duplicate, in place. It quotes the request, feeds and all.

    TensorFlow 2 would search that text for node names, which takes minutes if a feed is large.
    """
    if len(error.message) > _LONGEST and "received twice" in error.message[:_LONGEST]:
        error._message = error.message[:_LONGEST] + " [...]"
