"""Start TensorFlow. Modules that import it are imported only after `load_tensorflow`."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import re
import sys
from typing import Any, Iterator

import tf1compat
from rlhp.system.commands import command
from rlhp.system.errors import RunError, UsageError
from rlhp.system.processes import usable_cores
from tf1compat.core.packages import python_command

log = logging.getLogger(__name__)
_FULL_DISK = re.compile("No space left|disk is full|Disk quota|File too large|disk I/O error")
owns_process = False  # the command sets it; a library leaves its caller's interpreter alone


def load_tensorflow(debug: bool = False, threads: int | None = None) -> None:
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on AMD, and much faster
    if threads:
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(threads)
    # TensorFlow's own count passes over a container's CPU limit.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(usable_cores()))
    if debug:
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    is_ours = owns_process and "tensorflow" not in sys.modules
    tf1compat.load(quiet=not debug, keras=not is_ours)
    if is_ours:
        gc.freeze()  # TensorFlow's many objects never die, so later sweeps may skip them


@contextlib.contextmanager
def quick_thread_switches() -> Iterator[None]:
    """Python's usual 5 ms would leave the environments idle whenever another thread computes."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(0.001)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


def choose_device(name: str, is_small: bool = False) -> Any:
    """`auto` leaves work that `is_small` on the CPU. The process opens no card but those chosen here."""
    if name == "auto" and is_small:
        return tf1compat.Device(reason="networks this small are faster there than on a GPU")
    try:
        device = tf1compat.choose_device(name)
    except tf1compat.DeviceError as error:
        raise UsageError(f"--device {name}: {error}") from None
    advice = tf1compat.why_gpu_unused(device)
    if advice:
        log.warning("%s", advice)
    tf1compat.keep_to(device)
    return device


def is_full_disk(error: BaseException) -> bool:
    return bool(_FULL_DISK.search(str(error)))


def explained(error: BaseException, folder: object) -> BaseException:
    """Give a failure of the disk, CUDA or memory the advice that it needs; leave any other as it is."""
    fault = tf1compat.classify(error)
    said = getattr(error, "message", str(error)).partition("\n\ntf1compat:")[0].strip()[:600]
    carry_on = f"The labels and the last good checkpoint are intact: `{command('resume', folder)}` carries on"
    if is_full_disk(error):
        advice = RunError(f"Cannot write to the disk, which may be full: {said}\n{carry_on}.")
    elif fault is tf1compat.Fault.CUDA:
        advice = RunError(
            f"CUDA failed: {said}\nA GPU works behind the program, so such an error surfaces late, "
            "often in an operation that did not cause it. With --debug, kernels are launched one by "
            "one and every layer is checked for NaN, which finds the real place. "
            f"`{python_command('tf1compat', 'doctor')}` tests the GPU. {carry_on}, and takes "
            "--debug and --device cpu."
        )
    elif fault is tf1compat.Fault.OUT_OF_MEMORY:
        advice = RunError(
            f"Out of memory: {said}\nLower --n_envs or --n_steps for the policy, and --batch_pairs "
            "or --max_prefs for the predictors, or give --clips_on host; a new run can also lower "
            f"--n_preds or --clip_steps. {carry_on}, and takes those flags."
        )
    else:
        return error
    advice.__cause__ = error
    return advice
