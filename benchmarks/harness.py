"""Run the real command, timing it and watching its memory."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

import psutil

ROOT = Path(__file__).parent.parent


def source_digest(root: Path) -> str:
    """Of the code, its defaults and the locked libraries: all that a learning run depends on."""
    patterns = ("rlhp/**/*.py", "rlhp/**/*.yaml", "tf1compat/**/*.py", "benchmarks/**/*.py")
    paths = sorted(path for pattern in (*patterns, "Pipfile.lock") for path in root.glob(pattern))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()[:12]


# An interrupted benchmark carries on from the runs here, but never from those of other code.
KEPT = ROOT / "runs/benchmarks" / source_digest(ROOT)
MAIN_JOB = "train_policy_with_preferences"
TRUE_REWARD = "train_policy_with_original_rewards"
PONG = "PongNoFrameskip-v4"
TORCH = "torch==2.13.0"
PIP = "-m", "pip", "install", "-q"
TURNS = 3


@dataclass(frozen=True)
class Figure:
    """`value` is None where it could not be measured here."""

    name: str
    value: float | None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def text(self) -> str:
        if self.value is None:
            return "not measured"
        return f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.4g}"

    @property
    def target(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        return ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)

    @property
    def met(self) -> bool | None:
        if self.value is None or not self.target:
            return None
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_low or (self.at_most is not None and self.value > self.at_most))


Benchmark = Callable[[Path], Iterator[Figure]]


@dataclass(frozen=True)
class Measured:
    """`gigabytes` is the peak resident memory of the process and its children together."""

    output: str
    seconds: float
    gigabytes: float


def measure(*command: Any, limit: float = 3600) -> Measured:
    """After `limit` seconds the command is interrupted, which makes rlhp save."""
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([str(word) for word in command], stdout=output, stderr=errors)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if time.monotonic() - started > limit:
                process.terminate()
            time.sleep(0.25)
        output.seek(0), errors.seek(0)
        if process.returncode not in (0, 130):
            raise RuntimeError(f"{command} failed:\n{output.read()[-2000:]}{errors.read()[-4000:]}")
        return Measured(output.read(), time.monotonic() - started, peak / 1e9)


def python(legacy: bool = False) -> str:
    if not legacy:
        return sys.executable
    subprocess.run([ROOT / "scripts/setup", "--legacy"], check=True)
    return str(ROOT / ".venv-legacy/bin/python")


def _install(folder: Path, requirements: tuple[str, ...], *commands: list[Any]) -> None:
    pins = folder / "installed-pins"
    if not pins.exists() or pins.read_text() != " ".join(requirements):
        print(f"Installing {', '.join(requirements)} into {folder.name}.", file=sys.stderr)
        for command in commands:
            subprocess.run(command, check=True)
        pins.write_text(" ".join(requirements))


def peer(name: str, *requirements: str) -> Path:
    """The Python of `.venv-NAME`, which holds another library apart from our own environment."""
    folder = ROOT / f".venv-{name}"
    pip = [folder / "bin/python", *PIP, *requirements]
    _install(folder, requirements, [sys.executable, "-m", "venv", folder], pip)
    return folder / "bin/python"


def add_libraries(name: str, *requirements: str) -> None:
    """For the runs that are started from now on. They lie in `.venv-NAME`, without what they depend on."""
    folder = ROOT / f".venv-{name}"
    pip = [sys.executable, *PIP, "--no-deps", "--upgrade", "--target", folder, *requirements]
    _install(folder, requirements, pip)
    sys.path.append(str(folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(
        [os.environ.get("PYTHONPATH", str(ROOT)), str(folder)]
    )


def train(
    folder: Path, *words: Any, legacy: bool = False, limit: float = 3600
) -> tuple[Measured, dict[str, Any]]:
    """Run a training mode; return its measurements and its summary."""
    measured = measure(python(legacy), ROOT / "run.py", *words, "--log_dir", folder, limit=limit)
    return measured, json.loads((folder / "summary.json").read_text())


def compare_speeds(
    contenders: Mapping[str, Callable[[int], float]], targets: dict[tuple[str, str], float]
) -> Iterator[Figure]:
    """Each contender gives its steps per second in a numbered turn. A shared machine's speed
    drifts, so they take turns, and a ratio is the median of those within a turn."""
    turns = [{name: speed(turn) for name, speed in contenders.items()} for turn in range(TURNS)]
    for name in contenders:
        yield Figure(f"{name}: steps/s", statistics.median(turn[name] for turn in turns))
    for (ours, other), target in targets.items():
        ratios = [turn[ours] / turn[other] for turn in turns]
        yield Figure(f"{ours} over {other}", statistics.median(ratios), at_least=target)
        yield Figure(f"{ours} over {other}: worst turn", min(ratios))


def mean_return(folder: Path, episodes: int = 100) -> float:
    words = ("evaluate", folder, "--episodes", episodes, "--json")
    return json.loads(measure(python(), ROOT / "run.py", *words).output)["mean_return"]
