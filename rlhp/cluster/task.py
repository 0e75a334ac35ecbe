"""Which task of which cluster this process is. Needs no TensorFlow."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterator

from rlhp.config import JOBS, Config
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from tf1compat import AccessError, Cluster, ClusterError

FROM_ENVIRONMENT = "TF_CONFIG"
ACCESS_SETTINGS = {"cluster_secret": None, "expose_cluster": False}


@dataclass(frozen=True)
class Task:
    cluster: Cluster
    job: str
    index: int

    @property
    def name(self) -> str:
        return f"{self.job}:{self.index}"

    @property
    def actors(self) -> list[str]:
        return [f"a2c:{index}" for index in range(len(self.cluster.jobs["a2c"]))]

    def device(self, config: Config) -> str:
        """The job's own flag, else what the cluster file says, else `--device`."""
        own = {"a2c": config.a2c_device, "train": config.train_device}.get(self.job)
        return own or self.cluster.device_of(self.job, self.index) or config.device


@contextlib.contextmanager
def usage_errors() -> Iterator[None]:
    """Say what is wrong with a cluster in the words of rlhp's command."""
    try:
        yield
    except AccessError as error:
        words = command("secret", "FILE"), "--cluster_secret FILE", "--expose_cluster"
        raise UsageError(error.worded(*words)) from None
    except ClusterError as error:
        raise UsageError(str(error)) from None


def guarded(cluster: Cluster, given: dict[str, Any]) -> Cluster:
    """With the settings that say who may join. Raises unless strangers can be kept out."""
    secret, expose = given.get("cluster_secret"), given.get("expose_cluster", False)
    cluster = replace(cluster, secret=secret, expose=expose)
    with usage_errors():
        cluster.require_access()
    return cluster


def find_task(given: dict[str, Any]) -> Task | None:
    """The task that the flags or TF_CONFIG name, or None if this process runs the whole job."""
    source = given.get("cluster", FROM_ENVIRONMENT)
    with usage_errors():
        found = Cluster.from_tf_config(example_jobs=JOBS) if source == FROM_ENVIRONMENT else None
        if source not in ("local", "ps", FROM_ENVIRONMENT):
            if not given.get("job"):
                raise UsageError(
                    f"--cluster takes local, ps or a cluster file. With the file {source}, also "
                    f"give --job ({', '.join(JOBS)})."
                )
            found = Cluster.from_file(Path(source).expanduser(), example_jobs=JOBS), given["job"], 0
        if found is None:
            is_asked_for = given.get("cluster") == FROM_ENVIRONMENT
            if is_asked_for or given.get("job") or given.get("task_index"):
                raise UsageError("One task of a cluster needs --cluster FILE, or TF_CONFIG set.")
            return None
        task = Task(found[0], given.get("job") or found[1], given.get("task_index", found[2]))
        sizes = {job: len(tasks) for job, tasks in task.cluster.jobs.items()}
        if set(sizes) != set(JOBS) or (sizes["ps"], sizes["train"]) != (1, 1):
            raise UsageError(
                f"A cluster needs one ps task, one train task and one or more a2c tasks, and "
                f"{source} has {', '.join(f'{count} {job}' for job, count in sizes.items())}."
            )
        task.cluster.require_task(task.job, task.index)
    return replace(task, cluster=guarded(task.cluster, given))
