"""Give a voice to the waits between steps: for the chief, of a ps, and of Estimator's evaluator."""

from __future__ import annotations

import functools
import json
import logging
import os
import sys
import threading
from typing import Any

from tf1compat.access.errors import ClusterError
from tf1compat.cluster.readiness import REMINDER_SECONDS
from tf1compat.cluster.roster import SILENCE_SECONDS, outlive
from tf1compat.core.backend import tf
from tf1compat.core.imports import after_import
from tf1compat.launcher import peers
from tf1compat.launcher.options import current_options
from tf1compat.launcher.tasks import addresses_of

log = logging.getLogger(__name__)

_TRAINING = "tensorflow_estimator.python.estimator.training"


def patch() -> None:
    _name_the_wait_for_the_chief()
    after_import(_TRAINING, _end_the_evaluator)


def outlive_workers(master: peers.Master) -> bool:
    """Wait for as long as the task is wanted. False, at once, if its cluster shows no worker."""
    tasks, end = peers.workers(master, master.task[0]), current_options().exit_with_workers
    if tasks:
        advice = "It stays up; with the launcher's --exit_with_workers it would end."
        outlive(
            master.name,
            peers.vigil(master, tasks),
            end,
            "It ends unless one comes." if end else advice,
        )
    return bool(tasks)


def _name_the_wait_for_the_chief() -> None:
    real = tf.train.SessionManager.wait_for_session

    @functools.wraps(real)
    def wait_for_session(self: Any, master: Any, *args: Any, **kwargs: Any) -> Any:
        own, over = peers.masters.get(tf.compat.as_str(master or "")), threading.Event()
        if own is not None:
            threading.Thread(target=_remind_of_the_chief, args=(own, over), daemon=True).start()
        try:
            return real(self, master, *args, **kwargs)
        finally:
            over.set()

    tf.train.SessionManager.wait_for_session = wait_for_session


def _remind_of_the_chief(master: peers.Master, over: threading.Event) -> None:
    others, pause = peers.vigil(master), SILENCE_SECONDS
    while not over.wait(pause):
        others.look()
        absent = f" {others.describe()}." if others.absent else ""
        log.warning("%s waits for the chief to initialise the variables.%s", master.name, absent)
        pause = REMINDER_SECONDS


def _end_the_evaluator() -> None:
    """It ends only at `max_steps`, which a chief that fails or runs out of data never reaches."""
    executor = sys.modules[_TRAINING]._TrainingExecutor
    real = executor.run_evaluator

    @functools.wraps(real)
    def run_evaluator(self: Any) -> Any:
        jobs = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster")
        if jobs and not current_options().in_process:
            task = (peers.EVALUATOR, 0)
            cluster = addresses_of(tf.train.ClusterSpec(jobs).as_cluster_def())
            master = peers.Master(task, cluster, peers.roster_of(cluster, current_options().access))
            self._execute_evaluator_once = _until_deserted(self._execute_evaluator_once, master)
        return real(self)

    executor.run_evaluator = run_evaluator


def _until_deserted(evaluate: Any, master: peers.Master) -> Any:
    deserted = threading.Event()

    def wait() -> None:
        try:
            if outlive_workers(master):
                deserted.set()
        except ClusterError as error:  # An evaluator may rightly start after the others have ended.
            log.warning("%s", error)
            deserted.set()

    def evaluate_once(*args: Any, **kwargs: Any) -> Any:
        # Asked first, so that the workers' last checkpoint is still evaluated.
        last = deserted.is_set()
        result, stop = evaluate(*args, **kwargs)
        return result, stop or last

    threading.Thread(target=wait, daemon=True).start()
    return evaluate_once
