"""Carry a plan out: in one process, as a supervised cluster, or as one task of a cluster."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import socket
import time
from typing import Any, Callable

from rlhp.cluster.supervisor import supervise
from rlhp.cluster.task import Task, guarded
from rlhp.nn.workload import is_small
from rlhp.run import folder as folders
from rlhp.run.plan import Plan
from rlhp.system import runtime
from rlhp.system.errors import UsageError
from rlhp.system.signals import Stop
from rlhp.training import parts
from rlhp.training.status import display
from rlhp.web import server
from tf1compat import Cluster

log = logging.getLogger(__name__)


def launch(
    plan: Plan,
    task: Task | None = None,
    stop: Stop | None = None,
    showing: display.Showing = display.showing,
) -> dict[str, Any]:
    """Run to the end, or until a signal or `stop`; return the summary. A failure is raised. In one
    process, the run's progress goes to `showing`.

    Whatever can be refused (the port, a device, the other tasks) is tried before the folder is made.
    """
    config, stop, started = plan.config, stop or Stop(), time.monotonic()
    with contextlib.ExitStack() as stack:

        def open_folder() -> None:
            stack.enter_context(folders.made(plan.folder))
            stack.enter_context(folders.locked(plan.folder))
            plan.lay_out()
            log.info("Run folder: %s", plan.folder)
            for line in parts.announcement(config):
                log.info("%s", line)

        listener = None
        if config.serves_page:
            listener = stack.enter_context(server.listen(config, plan.folder))
        if task:
            return _train_task(plan, task, listener, open_folder)
        if config.cluster == "ps":
            if listener and os.name != "posix":
                raise UsageError(
                    "--cluster ps cannot serve the page on Windows. Use --cluster local."
                )
            cluster = stack.enter_context(
                Cluster.local({"ps": 1, "train": 1, "a2c": config.n_actors})
            )
            guarded(cluster, vars(config))
            for name in {config.device_for(job) for job in ("train", "a2c")} - {"auto", "cpu"}:
                runtime.load_tensorflow(config.debug, config.op_threads)
                runtime.choose_device(name)
            stack.enter_context(stop.on_signals())
            open_folder()
            return supervise(plan, cluster, listener, stop, started)

        runtime.load_tensorflow(config.debug, config.op_threads)
        from rlhp.training import train_role
        from rlhp.training.rollouts.pool import ThreadPool

        choose = functools.lru_cache(None)(runtime.choose_device)
        small = is_small(plan.spec, config)
        device, actor_device = (choose(config.device_for(job), small) for job in ("train", "a2c"))
        stack.enter_context(stop.on_signals())
        open_folder()
        for chosen in dict.fromkeys((device, actor_device)):
            log.info("Device: %s (%s)", chosen, chosen.reason)
        pool = ThreadPool(actor_device, stop)
        return train_role.run(plan, pool, device, listener, stop, started, showing)


def _train_task(
    plan: Plan, task: Task, listener: socket.socket | None, open_folder: Callable[[], None]
) -> dict[str, Any]:
    config, stop, started = plan.config, Stop(), time.monotonic()
    runtime.load_tensorflow(config.debug, config.op_threads)
    from rlhp.cluster.heartbeats import Heartbeats
    from rlhp.cluster.remote_pool import RemotePool
    from rlhp.training import train_role

    device = runtime.choose_device(task.device(config), is_small(plan.spec, config))
    summary = folders.summary_of(config, "interrupted")
    with stop.on_signals():
        heartbeats = Heartbeats(task, config, plan.spec, stop)
        with stop.catching():
            heartbeats.wait_for_all()
            open_folder()
            log.info("%s trains on %s (%s).", task.name, device, device.reason)
            pool = RemotePool(heartbeats)
            summary = train_role.run(plan, pool, device, listener, stop, started)
        heartbeats.leave("failed" if stop.failure else summary["status"])
        heartbeats.mailbox.close()
    if stop.failure:
        raise stop.failure
    return summary


def as_task(plan: Plan, task: Task, listener: socket.socket | None = None) -> str:
    """Be a task that does not open the folder itself; return how the run ended."""
    if task.job == "train":
        return _train_task(plan, task, listener, lambda: None)["status"]
    if task.job == "ps" and runtime.owns_process and task.device(plan.config).startswith("cpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # so that no library can open a card
    runtime.load_tensorflow(plan.config.debug, plan.config.op_threads)
    from rlhp.cluster import ps_and_a2c

    return ps_and_a2c.serve(task, plan.config, plan.spec)
