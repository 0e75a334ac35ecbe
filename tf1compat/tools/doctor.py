"""`python -m tf1compat doctor`: find what is wrong with an installation, and say how to fix it.

TensorFlow is imported only in child processes, so the report survives whatever it does.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, Tuple

SUMMARY = "check the versions, each GPU and a parameter server, and say how to fix what fails"
REMINDER_SECONDS = 10.0
OK, WARN, FAIL = "ok", "warn", "FAIL"

_TENSORFLOWS = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "nvidia-tensorflow", "tf-nightly")
_COMPANIONS = ("numpy", "protobuf", "h5py", "tf-keras", "tf-slim")
_NVIDIA_TF1 = "Use NVIDIA's build (its 23.03-tf1-py3 image), or move to TensorFlow 2.17 or later."

Release = Tuple[int, ...]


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

# What a failed GPU's message may hold, and the fix. The first match counts.
GPU_FIXES = (
    (r"out.of.memory|\bOOM|ALLOC_FAILED", "Free the card: nvidia-smi lists what holds its memory."),
    (r"driver version is insufficient", "Update the NVIDIA driver, or use an older CUDA."),
    (
        r"no kernel image|INVALID_PTX|UNSUPPORTED_PTX|did not finish",
        "This TensorFlow may have no kernels for the card: use a newer one, or NVIDIA's image.",
    ),
    (r"libdevice|ptxas", "Set XLA_FLAGS=--xla_gpu_cuda_data_dir=DIR to the CUDA toolkit's folder."),
    (
        r"cudnn|DNN library|convolution algorithm",
        "Install the cuDNN this TensorFlow was built for, and take others off LD_LIBRARY_PATH.",
    ),
    (r"", "See the whole error with: CUDA_LAUNCH_BLOCKING=1 python -m tf1compat.probe {device}"),
)


class ChildError(Exception):
    """A child process failed. The message holds its last words."""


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
    cards, driver = check_driver(seconds)
    yield driver
    try:
        build = json.loads(_python(["tf1compat.tools.doctor", "import"], "the import", seconds))
    except ChildError as error:
        fix = "Mend any failure above, or install TensorFlow afresh in a new environment."
        if "No module named 'tensorflow'" in str(error):
            fix = f"{sys.executable} -m pip install tensorflow"
        elif "SIGILL" in str(error):
            fix = "This CPU lacks instructions that the wheel needs (AVX). Use a build made for it."
        yield Finding(FAIL, "tensorflow", f"{error}\nNo device or ps can be tried without it.", fix)
        return
    kind = "with" if build["cuda"] else "without"
    yield Finding(OK, "tensorflow", f"{build['version']} imports, built {kind} CUDA")
    yield from check_cards(cards, build, by_nvidia(versions))
    for device in ["cpu", *(f"gpu:{index}" for index in range(build["gpus"]))]:
        yield check_device(device, seconds)
    yield check_ps(seconds)


def installed_versions() -> dict[str, str]:
    """Read the packages' metadata, which works even where importing them does not."""
    if sys.version_info >= (3, 8):
        from importlib.metadata import distributions

        found = [(each.metadata["Name"] or "", each.version) for each in distributions()]
    else:
        from pkg_resources import working_set

        found = [(each.project_name, each.version) for each in working_set]
    # Reversed, so that the first on the path wins, as it does on import.
    versions = {name.lower().replace("_", "-"): version for name, version in reversed(found)}
    return {name: versions[name] for name in _TENSORFLOWS + _COMPANIONS if name in versions}


def by_nvidia(versions: dict[str, str]) -> bool:
    return "nvidia-tensorflow" in versions or "+nv" in versions.get("tensorflow", "")


def check_versions(versions: dict[str, str]) -> Iterator[Finding]:
    listing = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield Finding(OK, "packages", listing or "neither TensorFlow nor numpy is installed")
    names = [name for name in _TENSORFLOWS if name in versions]
    if not names:
        return
    if len(names) > 1:
        text = f"{' and '.join(names)} write to the same folder"
        yield Finding(WARN, "versions", text, "Uninstall them all, then install one.")
    version = versions[names[0]]
    tf = _release(version)
    if tf != (1, 15) and tf < (2, 17):
        text = f"tf1compat is not tested on TensorFlow {version}"
        yield Finding(WARN, "versions", text, "Use 1.15, or 2.17 or later.")
    for clash in CLASHES:
        other = versions.get(clash.package)
        spared = clash.spares_nvidia and by_nvidia(versions)
        if other and not spared and clash.applies(tf, _release(other)):
            text = f"TensorFlow {version} with {clash.package} {other}: {clash.effect}"
            fix = f"{sys.executable} -m pip install '{clash.package}{clash.wanted.format(*tf)}'"
            yield Finding(clash.level, "versions", text, fix)


def check_driver(seconds: float) -> tuple[list[tuple[str, Release]], Finding]:
    """Ask nvidia-smi for each card's name and compute capability, `()` if it cannot tell."""
    if not shutil.which("nvidia-smi"):
        return [], Finding(OK, "driver", "no nvidia-smi (a container gets it from --gpus all)")

    def query(fields: str) -> list[list[str]]:
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        lines = _run(command, "nvidia-smi", seconds).splitlines()
        return [line.split(", ") for line in lines if ", " in line]

    try:
        try:
            rows = query("name,driver_version,compute_cap")
        except ChildError:  # Older drivers do not know the last field.
            rows = query("name,driver_version")
    except ChildError as error:
        fix = "Reboot if the NVIDIA driver was just updated; else install it again."
        return [], Finding(FAIL, "driver", str(error), fix)
    cards = [(name, _release("".join(capability))) for name, _, *capability in rows]
    text = f"{rows[0][1]}, with {', '.join(name for name, _ in cards)}" if rows else "no GPU"
    return cards, Finding(OK, "driver", text)


def check_cards(
    cards: Sequence[tuple[str, Release]], build: dict[str, Any], nvidia_build: bool
) -> Iterator[Finding]:
    """Hold the cards that the driver shows against what this TensorFlow can use."""
    tf1 = _release(build["version"]) < (2, 0)
    seen = f"nvidia-smi shows {len(cards)} GPU(s), TensorFlow sees {build['gpus']}"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if len(cards) > build["gpus"] and visible is not None:
        text = f"{seen}, with CUDA_VISIBLE_DEVICES={visible!r}"
        yield Finding(WARN, "gpu", text, "Unset it to try every card.")
        if visible in ("", "-1"):
            return
    recent = [name for name, capability in cards if capability >= (8, 0)]
    if recent and tf1 and not nvidia_build:
        text = f"TensorFlow 1's public wheels stop at CUDA 10.0, which predates the {recent[0]}"
        yield Finding(FAIL, "gpu", text, _NVIDIA_TF1)
    elif len(cards) > build["gpus"] and (visible is None or not build["gpus"]):
        if nvidia_build:
            fix = "Update the driver to one that NVIDIA's notes for this build ask for."
        elif tf1:
            fix = f"It takes tensorflow-gpu, CUDA 10.0 and cuDNN 7. Or: {_NVIDIA_TF1}"
        else:
            fix = f"{sys.executable} -m pip install 'tensorflow[and-cuda]=={build['version']}'"
        cause = (
            "a CUDA library is missing or the driver too old" if build["cuda"] else "a CPU build"
        )
        yield Finding(FAIL, "gpu", f"{seen} ({cause})", fix)


def check_device(device: str, seconds: float) -> Finding:
    try:
        _python(["tf1compat.session.probe", device], "a test convolution", seconds)
    except ChildError as error:
        fix = "Mend any failure above, or install TensorFlow afresh in a new environment."
        if device != "cpu":
            fix = next(fix for sign, fix in GPU_FIXES if re.search(sign, str(error), re.I))
        return Finding(FAIL, device, str(error), fix.format(device=device))
    return Finding(OK, device, "a convolution and its gradient ran, with the right result")


def check_ps(seconds: float) -> Finding:
    try:
        _python(["tf1compat.tools.doctor", "ps"], "the round trip", seconds)
    except ChildError as error:
        fix = "Mend any failure above; then check that lo is up and no firewall blocks 127.0.0.1."
        return Finding(FAIL, "ps", str(error), fix)
    return Finding(OK, "ps", "a worker wrote a variable and read it back over loopback")


def _release(version: str) -> Release:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def _python(module: list[str], what: str, seconds: float) -> str:
    """Return the last line that the module prints: an import may print others before it."""
    return _run([sys.executable, "-m", *module], what, seconds).rpartition("\n")[2]


def _run(command: list[str], what: str, seconds: float) -> str:
    try:
        child = subprocess.Popen(
            command,
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )
    except OSError as error:
        raise ChildError(f"{what} could not start: {error}") from None
    try:
        output, errors = _wait(child, what, seconds)
    finally:
        child.kill()
    if child.returncode == 0:
        return output.strip()
    names = {-number: f"killed by {number.name}" for number in signal.Signals}
    ending = names.get(child.returncode, f"exit status {child.returncode}")
    raise ChildError("\n".join([f"{what} failed ({ending})", *_last_words(output, errors)]))


def _last_words(output: str, errors: str) -> list[str]:
    """The child's own report, else the start of its last exception, else the end of its log."""
    _, traceback, rest = errors.rpartition("Traceback (most recent call last):")
    lines = [line for line in rest.splitlines() if line.strip() and not line.startswith("  ")]
    words = output.strip().splitlines()[-4:] or (lines[:3] if traceback else lines[-3:])
    return [line[:300] for line in words]


def _wait(child: subprocess.Popen[str], what: str, seconds: float) -> tuple[str, str]:
    while True:
        try:
            return child.communicate(timeout=min(seconds, REMINDER_SECONDS))
        except subprocess.TimeoutExpired:
            seconds -= REMINDER_SECONDS
            if seconds <= 0:
                raise ChildError(f"{what} did not finish within --timeout") from None
            print(f"Waiting up to {seconds:.0f} s more for {what}.", file=sys.stderr, flush=True)


def _describe_tensorflow() -> None:
    from tf1compat.core.backend import tf
    from tf1compat.session.devices import count_gpus

    cuda = tf.test.is_built_with_cuda()
    print(json.dumps({"version": tf.__version__, "cuda": bool(cuda), "gpus": count_gpus()}))


def _round_trip() -> None:
    from tf1compat.cluster.cluster import Cluster
    from tf1compat.core.backend import tf

    with Cluster.local({"ps": 1, "worker": 1}, {"worker": "cpu"}) as cluster:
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
