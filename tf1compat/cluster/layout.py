"""Read and check the description of a cluster. Needs no TensorFlow."""

from __future__ import annotations

import dataclasses
import json
import re
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from tf1compat.access.errors import ClusterError
from tf1compat.access.proof import Access, adopted
from tf1compat.core.network import is_loopback, split_address
from tf1compat.session.target import PS, Target

EXAMPLE_JOBS = (PS, "worker")
_TF_CONFIG_KEYS = ("cluster", "devices", "task", "environment", "rpc_layer", "job", "trial")


@dataclasses.dataclass(frozen=True)
class Layout:
    """The tasks of a cluster, with their addresses and pins, and who may reach them."""

    jobs: dict[str, list[str]]
    devices: dict[str, str] = dataclasses.field(default_factory=dict)
    secret: str | Path | None = None
    expose: bool = False
    _host: Any = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "jobs", check_jobs(self.jobs))
        object.__setattr__(self, "devices", check_devices(self.devices, self.jobs))

    def to_json(self) -> str:
        return json.dumps({"cluster": self.jobs, "devices": self.devices}, indent=2)

    @property
    def is_local(self) -> bool:
        return all(map(is_loopback, self.addresses))

    @property
    def addresses(self) -> list[str]:
        return [address for addresses in self.jobs.values() for address in addresses]

    @property
    def access(self) -> Access:
        """By the cluster's own options, or else by the launcher's."""
        own = Access.of(self.secret, self.expose)
        return own if self.secret or self.expose else adopted() or own

    def require_access(self) -> None:
        """Raise `AccessError` unless strangers can be kept out, or the cluster is exposed."""
        if not self._host:
            self.access.require(self.addresses)

    def require_task(self, job: str, index: int = 0) -> None:
        if job not in self.jobs:
            raise ClusterError(f"The cluster has no job {job!r}. It has: {', '.join(self.jobs)}.")
        if type(index) is not int or not 0 <= index < len(self.jobs[job]):
            raise ClusterError(
                f"Job {job} has no task {index!r}: the index runs from 0 to "
                f"{len(self.jobs[job]) - 1}."
            )

    def device_of(self, job: str, index: int = 0) -> str | None:
        """The task's pin, else its job's. A ps without either is on the CPU."""
        self.require_task(job, index)
        default = self.devices.get(job, "cpu" if job == PS else None)
        return self.devices.get(f"{job}:{index}", default)

    def target(self, job: str, index: int = 0) -> str:
        """The task's `grpc://` target.

        A `tf1compat.Session` on it waits only for that task, the ps, and those its graph names.
        """
        self.require_task(job, index)
        target = Target("" if self._host else f"grpc://{self.jobs[job][index]}")
        target.task, target.host = f"/job:{job}/task:{index}", self._host
        target.cluster, target.access, target.pin = self, self.access, self.device_of(job, index)
        target.device_filters = (f"/job:{PS}",) if job == PS else (target.task, f"/job:{PS}")
        return target


def parse(text: str | bytes, example_jobs: Sequence[str] = EXAMPLE_JOBS) -> dict[str, Any]:
    """Return JSON of either shape in the shape of TF_CONFIG."""
    example = _example(example_jobs)
    try:
        # Given bytes, json finds out UTF-8, -16 or -32 by itself, with or without a BOM.
        document = json.loads(
            text.lstrip("\ufeff") if isinstance(text, str) else text, object_pairs_hook=_unique
        )
    except UnicodeDecodeError:
        raise ClusterError("It is not text. Save it as UTF-8.") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise ClusterError(f"It is not JSON ({error}). Write it like {example}.") from None
    if not isinstance(document, dict):
        raise ClusterError(f"It must be a JSON object, like {example}.")
    if "cluster" not in document:
        devices = document.pop("devices", {})
        document = {"cluster": document, "devices": devices}
    _require_a_job(document["cluster"], example)
    unknown = [key for key in document if key not in _TF_CONFIG_KEYS]
    if unknown:
        raise ClusterError(f'Unknown key {unknown[0]!r}: jobs go in "cluster", pins in "devices".')
    if document.get("rpc_layer", "grpc") != "grpc":
        raise ClusterError(f'"rpc_layer" is {document["rpc_layer"]!r}; only "grpc" is supported.')
    return {"devices": {}, **document}


def _example(jobs: Sequence[str]) -> str:
    return json.dumps({job: [f"host:{port}"] for port, job in enumerate(jobs, 2222)})


def _require_a_job(jobs: Any, example: str) -> None:
    if not isinstance(jobs, Mapping) or not jobs:
        raise ClusterError(f"A cluster needs at least one job, like {example}.")


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ClusterError(f"{key!r} appears twice. Keep one.")
        result[key] = value
    return result


def check_jobs(jobs: Any) -> dict[str, list[str]]:
    """Return a copy of `jobs`, or raise what is wrong with it."""
    _require_a_job(jobs, _example(EXAMPLE_JOBS))
    owners: dict[tuple[str, int], str] = {}
    for job, addresses in jobs.items():
        if not isinstance(job, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", job):
            raise ClusterError(
                f"{job!r} is not a job name: use a lower-case letter, then letters, digits or _."
            )
        if not isinstance(addresses, (list, tuple)) or not addresses:
            raise ClusterError(
                f'Job {job} needs a list of addresses, like ["host:2222"], not {addresses!r}.'
            )
        for index, address in enumerate(addresses):
            parts = split_address(address) if isinstance(address, str) else None
            if parts is None or parts[1] == 0:
                raise ClusterError(
                    f"The address of {job}:{index}, {address!r}, is not host:port with a port "
                    "from 1 to 65535."
                )
            place = ("localhost" if is_loopback(address) else parts[0].lower(), parts[1])
            if place in owners:
                raise ClusterError(
                    f"{owners[place]} and {job}:{index} share {address}. Give each its own port."
                )
            owners[place] = f"{job}:{index}"
    return {job: list(addresses) for job, addresses in jobs.items()}


def check_devices(devices: Any, jobs: Mapping[str, list[str]]) -> dict[str, str]:
    """Return a copy of `devices`, or raise what is wrong with it."""
    if not isinstance(devices, Mapping):
        example = json.dumps(dict.fromkeys(list(jobs)[-1:], "gpu:0"))
        raise ClusterError(f'"devices" must be an object, like {example}.')
    known = [*jobs, *(f"{job}:{index}" for job in jobs for index in range(len(jobs[job])))]
    for owner, device in devices.items():
        if owner not in known:
            raise ClusterError(f'"devices" names {owner!r}. The cluster has: {", ".join(known)}.')
        if not isinstance(device, str) or not re.fullmatch(r"(?i)(cpu|gpu)(:[0-9]+)?", device):
            raise ClusterError(
                f"{device!r}, for {owner}, is not a device: write cpu, gpu or gpu:N."
            )
    return {owner: device.lower() for owner, device in devices.items()}
