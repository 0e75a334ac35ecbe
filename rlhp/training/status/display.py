"""Show a run's progress and log messages: live on a terminal, as plain lines anywhere else."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from typing import Callable, ContextManager, Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlhp.core.progress import PHASES, Progress
from rlhp.core.trajectory import SUCCESS_KEYS
from rlhp.run.curves import INFO
from rlhp.system import threads
from rlhp.system.printing import say

Showing = Callable[[Callable[[], Progress]], ContextManager[None]]
POLL_SECONDS, LINE_SECONDS, REMINDER_SECONDS = 0.5, 5, 30
OWN_FIGURES = 3  # of the numbers in `info`, the most that a line has room for
ENDS = ("finished", "interrupted", "failed")
_HEADLINES = {
    "return/true": "true return {:.1f}",
    "reward/true": "true reward {:.2f} a step",
    "return/success_rate": "successes {:.0%} at some step",
    "return/end_success_rate": "{:.0%} at the end",
    "return/predicted": "predicted {:.1f}",
    "predictor/validation_accuracy": "accuracy {:.0%}",
    "labels/tie_rate": "ties {:.0%}",
    "policy/entropy": "entropy {:.2f}",
    "speed/steps_per_second": "{:,.0f} steps/s",
}


def _title(progress: Progress) -> str:
    missing = progress.labels_due - progress.labels
    if progress.phase == "labelling":
        sitting = f" of this sitting's {progress.sitting}" * (progress.sitting >= missing)
        return f"Waiting for {max(0, missing)} more label(s){sitting} at {progress.url}"
    if progress.url and progress.phase == "browsing":
        return f"Waiting for labels at {progress.url} ({progress.labels:,} so far)"
    if progress.url and progress.phase == "finished":
        return f"Finished; the page at {progress.url} waits for Done, or Ctrl-C here"
    if progress.url and progress.phase == "training" and progress.asks:
        if missing > 0:
            return f"{PHASES[progress.phase]}; {missing} label(s) are due at {progress.url}"
        if progress.sitting and progress.next_sitting is not None:
            coming = f"{progress.sitting} label(s) in about {about(progress.next_sitting)}"
            left = progress.likely_labels - progress.labels
            rest = f", of about {left} more in all" * (progress.sitting < left)
            return f"{PHASES[progress.phase]}; next sitting: {coming}{rest}"
    return PHASES[progress.phase]


def about(seconds: float) -> str:
    return f"{round(seconds / 60)} min" if seconds >= 90 else f"{max(5, round(seconds / 5) * 5)} s"


def _counts(progress: Progress) -> list[tuple[str, int, int]]:
    counts = [
        ("labels", progress.labels, progress.budget),
        ("steps", progress.step, progress.total_steps),
    ]
    if progress.phase == "pretraining":
        counts.insert(1, ("batches", progress.batches, progress.batches_due))
    if progress.phase == "gathering":
        counts.insert(0, ("clips", progress.clips, progress.clips_due))
    return [(name, min(done, total), total) for name, done, total in counts if total]


def _headlines(progress: Progress) -> list[str]:
    metrics = dict(progress.metrics)
    if not (metrics.get("return/true") or metrics.get("reward/true")):  # the task may have none
        metrics.pop("return/true", None)
        metrics.pop("reward/true", None)
    elif "return/true" in metrics:
        metrics.pop("reward/true", None)
    own = [
        f"{name[len(INFO) :]} {value:.3g}"
        for name, value in metrics.items()
        if name.startswith(INFO) and name[len(INFO) :] not in SUCCESS_KEYS
    ]
    if "predictor/held_out_accuracy" in metrics:  # as the page shows it
        metrics = {
            **metrics,
            "predictor/validation_accuracy": metrics["predictor/held_out_accuracy"],
        }
    usual = [text.format(metrics[name]) for name, text in _HEADLINES.items() if name in metrics]
    return [*own[:OWN_FIGURES], *usual]


def plain_line(progress: Progress) -> str:
    counts = [f"{name} {done:,}/{total:,}" for name, done, total in _counts(progress)]
    return " | ".join([_title(progress), *counts, *_headlines(progress)])


def _panel(progress: Progress) -> Group:
    bars = Table.grid(padding=(0, 1))
    for name, done, total in _counts(progress):
        bars.add_row(name, ProgressBar(total, done, width=40), f"{done:,} of {total:,}")
    style = "green" if progress.verdict == "learned" else "yellow"
    advice = (Text(sentence, style) for sentence in progress.judged())
    headlines = Text("  ".join(_headlines(progress)), "dim")
    return Group(Text(_title(progress), "bold"), bars, headlines, *advice)


@contextlib.contextmanager
def showing(look: Callable[[], Progress]) -> Iterator[None]:
    console = Console()
    if console.is_terminal and not console.is_dumb_terminal:
        with Live(console=console, get_renderable=lambda: _panel(look())):
            yield
        return
    done = threading.Event()
    thread = threads.started("display", _print_lines, look, done)
    try:
        yield
    finally:
        done.set()
        thread.join()
        progress = look()
        for line in (plain_line(progress), *progress.judged()):
            say(line)


def _gist(sentence: str) -> str:
    """A sentence is not new just because a figure in it has moved."""
    return re.sub(r"[\d.,]+", "", sentence)


def _print_lines(look: Callable[[], Progress], done: threading.Event) -> None:
    phase, line, printed = "starting", "", time.monotonic()
    advised: list[str] = []
    while not done.wait(POLL_SECONDS):
        progress = look()
        if (progress.phase in ENDS or progress.verdict) and not progress.url:
            continue  # `showing` has the last word
        advice = progress.judged()
        for sentence in (new for new in advice if _gist(new) not in advised):
            say(sentence)
        advised = [_gist(sentence) for sentence in advice]
        patience = REMINDER_SECONDS if plain_line(progress) == line else LINE_SECONDS
        if progress.phase != phase or time.monotonic() - printed >= patience:
            phase, line, printed = progress.phase, plain_line(progress), time.monotonic()
            say(line)
