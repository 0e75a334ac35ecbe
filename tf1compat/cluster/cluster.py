"""A cluster of jobs on TensorFlow's distributed runtime.

Describing one needs no TensorFlow; the methods that do need it import it when called.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import sys
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Sequence

from tf1compat.access.errors import ClusterError
from tf1compat.access.proof import Access
from tf1compat.cluster import layout
from tf1compat.cluster.layout import EXAMPLE_JOBS, Layout
from tf1compat.cluster.readiness import wait_for_servers
from tf1compat.core import network
from tf1compat.session.policy import RetryPolicy


class Cluster(Layout):
    """`jobs` maps each job to its tasks' `host:port`. `devices` pins `job` or `job:index`.

    Only this user's processes on this machine get in. With `secret`, a file from `make_secret`,
    it is those who hold that file, on any host; with `expose` it is everyone.
    """

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        *,
        secret: str | Path | None = None,
        expose: bool = False,
        example_jobs: Sequence[str] = EXAMPLE_JOBS,
    ) -> Cluster:
        """Read JSON: either the jobs themselves, or `{"cluster": jobs, "devices": devices}`.

        An error that shows how to write a cluster uses the job names in `example_jobs`.
        """
        try:
            document = layout.parse(Path(path).read_bytes(), example_jobs)
            return cls(document["cluster"], document["devices"], secret, expose)
        except (OSError, ClusterError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise ClusterError(f"Cannot use the cluster file {path}: {cause}") from None

    @classmethod
    def from_tf_config(
        cls,
        *,
        secret: str | Path | None = None,
        expose: bool = False,
        example_jobs: Sequence[str] = EXAMPLE_JOBS,
    ) -> tuple[Cluster, str, int] | None:
        """Return the cluster, job and index in TF_CONFIG, or None if it is unset or empty."""
        text = os.environ.get("TF_CONFIG", "").strip()
        if text in ("", "{}"):
            return None
        try:
            document = layout.parse(text, example_jobs)
            task = document.get("task")
            if not isinstance(task, dict) or not isinstance(task.get("type"), str):
                raise ClusterError('It needs "cluster" and "task": {"type": JOB, "index": N}.')
            cluster = cls(document["cluster"], document["devices"], secret, expose)
            cluster.require_task(task["type"], task.get("index", 0))
        except ClusterError as error:
            raise ClusterError(f"Cannot use TF_CONFIG: {error}") from None
        return cluster, task["type"], task.get("index", 0)

    @classmethod
    @contextlib.contextmanager
    def local(
        cls,
        tasks: Mapping[str, int],
        devices: Mapping[str, str] | None = None,
        *,
        in_process: bool = False,
        expose: bool = False,
    ) -> Iterator[Cluster]:
        """A cluster on free loopback ports, which on Linux stay reserved until the block ends.

        With `in_process` it takes no port, and every task is in this process.
        """
        numbers = itertools.count(1)
        with contextlib.ExitStack() as holders:

            def address() -> str:
                if in_process:
                    return f"localhost:{next(numbers)}"
                return f"127.0.0.1:{holders.enter_context(network.reserve_port()).getsockname()[1]}"

            for job, count in tasks.items():
                if type(count) is not int or count < 1:
                    raise ClusterError(f"Job {job} needs 1 task or more, not {count!r}.")
            jobs = {job: [address() for _ in range(count)] for job, count in tasks.items()}
            cluster = cls(jobs, dict(devices or {}), expose=expose)
            if (
                sys.platform != "linux"
            ):  # Elsewhere a port that is held is closed to its server too.
                holders.close()
            yield cluster.in_process() if in_process else cluster

    def in_process(self) -> Cluster:
        """The same cluster with every task in this process. Its addresses go unused."""
        from tf1compat.cluster.in_process import Host

        return dataclasses.replace(self, _host=Host(self))

    def device_setter(self, job: str, index: int = 0) -> Any:
        """For `tf.device`: variables go to the ps tasks in turn, the rest to this task."""
        from tf1compat.cluster.servers import device_setter

        self.require_task(job, index)
        return device_setter(self, job, index)

    def start_server(
        self, job: str, index: int = 0, device: Any = None, *, confine: bool | None = None
    ) -> Any:
        """Start the task's `tf.train.Server`, which lasts as long as the process.

        It admits those who belong to the cluster. With `confine=True` that is this user on this
        machine, whatever the cluster says, and with `confine=False` it is everyone.
        """
        from tf1compat.cluster.servers import start_server

        self.require_task(job, index)
        if self._host:
            return self._host.server(self.target(job, index))
        if confine is None:
            self.require_access()
        access = self.access if confine is None else Access(exposed=not confine)
        return start_server(self, job, index, device or self.device_of(job, index), access)

    def wait_until_ready(self, jobs: Iterable[str] | None = None, seconds: float = 60) -> None:
        """Return once every task of `jobs` (default: all) answers; else raise, naming the rest."""
        names = [jobs] if isinstance(jobs, str) else list(self.jobs if jobs is None else jobs)
        for job in names:
            self.require_task(job)
        if not self._host:
            tasks = {f"{job}:{i}": a for job in names for i, a in enumerate(self.jobs[job])}
            wait_for_servers(tasks, seconds, self.access)

    def session(
        self,
        job: str,
        index: int = 0,
        graph: Any = None,
        config: Any = None,
        *,
        device: Any = None,
        retry: RetryPolicy = RetryPolicy(),  # noqa: B008
    ) -> Any:
        """A `Session` on the task's server, with its device filters, its pin and timeouts."""
        from tf1compat.session.session import Session

        device = device or self.device_of(job, index)
        return Session(self.target(job, index), graph, config, device=device, retry=retry)
