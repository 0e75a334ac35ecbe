"""`python -m tf1compat doctor`: find what is wrong with an installation, and say how to fix it.

TensorFlow is imported only in child processes, so the report survives whatever it does.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import sys
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Sequence

from tf1compat.core import gpu_advice
from tf1compat.core.cards import Card, find_cards
from tf1compat.core.children import ChildError, run_module
from tf1compat.core.gpu_advice import Build
from tf1compat.core.packages import (
    CUDNN,
    TENSORFLOWS,
    Release,
    by_nvidia,
    installed_versions,
    python_command,
    release,
)

SUMMARY = "check the versions, each GPU and a parameter server, and say how to fix what fails"
OK, WARN, FAIL = "ok", "warn", "FAIL"
_REINSTALL = "Mend any failure above, or install TensorFlow afresh in a new environment."
# Elsewhere a server cannot be kept from other hosts, so the doctor starts none.
_WITH_SERVERS = sys.platform == "linux"


@dataclass(frozen=True)
class Finding:
    level: str
    topic: str
    text: str
    fix: str = ""

    def __str__(self) -> str:
        lines = self.text.splitlines() + ([f"Fix: {self.fix}"] if self.fix else [])
        return f"{self.level:<6}{self.topic:<12}" + f"\n{'':18}".join(lines)


@dataclass(frozen=True)
class Clash:
    """A known bad combination: `applies` takes TensorFlow's (major, minor), then the package's."""

    package: str
    applies: Callable[[Release, Release], bool]
    level: str
    effect: str
    wanted: str
    spares_nvidia: bool = False


# fmt: off
CLASHES = (
    Clash("numpy", lambda tf, it: tf >= (2, 22) and it < (2, 0), FAIL,
          'every fetch fails ("ndarray was 0 bytes") or crashes', ">=2"),
    Clash("numpy", lambda tf, it: tf == (2, 22) and it >= (2, 6), FAIL,
          "the import fails (\"has no attribute '_tf_api_names'\")", "<2.6"),
    Clash("numpy", lambda tf, it: tf < (2, 18) and it >= (2, 0), FAIL,
          "this TensorFlow was compiled for numpy 1", "<2"),
    Clash("protobuf", lambda tf, it: tf < (2, 0) and it >= (4, 0), FAIL,
          'the import fails ("Descriptors cannot not be created directly")', "<3.21"),
    Clash("numpy", lambda tf, it: tf < (2, 0) and it >= (1, 20), WARN,
          'shapes that hold a tensor fail ("Cannot convert a symbolic Tensor")', "<1.19",
          spares_nvidia=True),
    Clash("h5py", lambda tf, it: tf < (2, 0) and it >= (3, 0), WARN,
          "Keras cannot load .h5 files (\"'str' object has no attribute 'decode'\")", "<3"),
    Clash("tf-keras", lambda tf, it: tf >= (2, 0) and it != tf, WARN,
          "each tf-keras, which provides tf.layers, is made for one TensorFlow", "=={0}.{1}.*"),
)
# fmt: on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="how long each check may take (default: 120)",
    )


def main(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    if not 0 < arguments.timeout < float("inf"):
        parser.error("--timeout needs a number of seconds above 0.")
    failures = 0
    try:
        for finding in examine(arguments.timeout):
            print(finding, flush=True)
            failures += finding.level == FAIL
    except KeyboardInterrupt:
        return 130
    print(f"\n{failures} check(s) failed." if failures else "\nNo check failed.")
    return 1 if failures else 0


def examine(seconds: float) -> Iterator[Finding]:
    yield Finding(OK, "python", f"{platform.python_version()} at {sys.executable}")
    versions = installed_versions()
    yield from check_versions(versions)
    cards, driver, finding = _ask_the_driver(seconds)
    yield finding
    try:
        build = json.loads(run_module(["tf1compat.tools.doctor", "import"], "the import", seconds))
    except ChildError as error:
        fix = _REINSTALL
        if "No module named 'tensorflow'" in str(error):
            fix = python_command("pip", "install", "tensorflow")
        elif "SIGILL" in str(error):
            fix = "This CPU lacks instructions that the wheel needs (AVX). Use a build made for it."
        yield Finding(FAIL, "tensorflow", f"{error}\nNo device or ps can be tried without it.", fix)
        return
    kind = "with" if build["cuda"] else "without"
    yield Finding(OK, "tensorflow", f"{build['version']} imports, built {kind} CUDA")
    build.update(cudnn=versions.get(CUDNN, ""), driver=driver)
    installed = Build(build["version"], build["cuda"], by_nvidia(versions), build["cudnn"])
    yield from check_cards(cards, build, by_nvidia(versions))
    for device in ["cpu", *(f"gpu:{index}" for index in range(build["gpus"]))]:
        yield check_device(device, seconds, cards, installed)
    yield check_ps(seconds)


def check_versions(versions: dict[str, str]) -> Iterator[Finding]:
    listing = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield Finding(OK, "packages", listing or "neither TensorFlow nor numpy is installed")
    names = [name for name in TENSORFLOWS if name in versions]
    if not names:
        return
    if len(names) > 1:
        text = f"{' and '.join(names)} write to the same folder"
        yield Finding(WARN, "versions", text, "Uninstall them all, then install one.")
    version = versions[names[0]]
    tf = release(version)
    if tf != (1, 15) and tf < (2, 17):
        text = f"tf1compat is not tested on TensorFlow {version}"
        yield Finding(WARN, "versions", text, "Use 1.15, or 2.17 or later.")
    for clash in CLASHES:
        other = versions.get(clash.package)
        spared = clash.spares_nvidia and by_nvidia(versions)
        if other and not spared and clash.applies(tf, release(other)):
            text = f"TensorFlow {version} with {clash.package} {other}: {clash.effect}"
            fix = python_command("pip", "install", clash.package + clash.wanted.format(*tf))
            yield Finding(clash.level, "versions", text, fix)


def check_driver(seconds: float) -> tuple[list[Card], Finding]:
    """Ask nvidia-smi for each card's name and compute capability, `()` if it cannot tell."""
    cards, _, finding = _ask_the_driver(seconds)
    return cards, finding


def _ask_the_driver(seconds: float) -> tuple[list[Card], str, Finding]:
    try:
        cards, version = find_cards(seconds)
    except ChildError as error:
        return [], "", Finding(FAIL, "driver", str(error), gpu_advice.MEND_THE_DRIVER)
    text = f"{version}, with {', '.join(card.name for card in cards)}"
    none = "no NVIDIA card shows (a container gets them from --gpus all)"
    return cards, version, Finding(OK, "driver", text if cards else none)


def check_cards(
    cards: Sequence[tuple[str, Release]], build: dict[str, Any], nvidia_build: bool
) -> Iterator[Finding]:
    """Hold the cards that the driver shows against what this TensorFlow can use."""
    shown = [Card(*card) for card in cards]
    installed = Build(build["version"], build["cuda"], nvidia_build, build.get("cudnn", ""))
    seen = f"nvidia-smi shows {len(shown)} GPU(s), TensorFlow sees {build['gpus']}"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if len(shown) > build["gpus"] and visible is not None:
        text = f"{seen}, with CUDA_VISIBLE_DEVICES={visible!r}"
        yield Finding(WARN, "gpu", text, "Unset it to try every card.")
        if gpu_advice.is_hidden():
            return
    misfit = gpu_advice.misfit(shown, installed)
    if len(shown) > build["gpus"] and (visible is None or not build["gpus"]):
        advice = gpu_advice.why_unseen(shown, installed, build.get("driver", ""))
        yield Finding(FAIL, "gpu", f"{seen}: {advice.cause}", advice.fix)
    elif misfit:
        # TensorFlow 2 may get by with what the driver compiles, which the device's test shows.
        yield Finding(FAIL if installed.is_tf1 else WARN, "gpu", *misfit)


def check_device(
    device: str, seconds: float, cards: Sequence[Card] = (), build: Build | None = None
) -> Finding:
    try:
        run_module(["tf1compat.session.probe", device], "a test convolution", seconds)
    except ChildError as error:
        fix = gpu_advice.fix_for_failure(str(error), device, cards, build)
        return Finding(FAIL, device, str(error), _REINSTALL if device == "cpu" else fix)
    return Finding(OK, device, "a convolution, its gradient and sqrt, exp and pow ran rightly")


def check_ps(seconds: float) -> Finding:
    try:
        run_module(["tf1compat.tools.doctor", "ps"], "the round trip", seconds)
    except ChildError as error:
        fix = "Mend any failure above; then check that lo is up and no firewall blocks 127.0.0.1."
        return Finding(FAIL, "ps", str(error), fix)
    way = "over loopback" if _WITH_SERVERS else "in process"
    return Finding(OK, "ps", f"a worker wrote a variable and read it back {way}")


def _describe_tensorflow() -> None:
    from tf1compat.core.backend import tf
    from tf1compat.session.devices import count_gpus

    cuda = tf.test.is_built_with_cuda()
    print(json.dumps({"version": tf.__version__, "cuda": bool(cuda), "gpus": count_gpus()}))


def _round_trip() -> None:
    from tf1compat.cluster.cluster import Cluster
    from tf1compat.core.backend import tf

    tasks = {"ps": 1, "worker": 1}
    with Cluster.local(tasks, {"worker": "cpu"}, in_process=not _WITH_SERVERS) as cluster:
        for job in cluster.jobs:
            cluster.start_server(job)
        with tf.device(cluster.device_setter("worker")):
            sent = tf.placeholder(tf.float32, [])
            stored = tf.Variable(sent * 2)
            returned = stored + 1
        with cluster.session("worker") as session:
            session.run(stored.initializer, {sent: 20})
            got = session.run(returned)
    if got != 41:
        sys.exit(f"the ps gave back {got}, not 41")


if __name__ == "__main__":
    {"import": _describe_tensorflow, "ps": _round_trip}[sys.argv[1]]()
