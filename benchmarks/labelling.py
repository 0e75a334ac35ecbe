"""The labelling server under load and under kill -9, how quickly the page answers, and what it teaches."""

from __future__ import annotations

import contextlib
import http.client
import random
import shutil
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from benchmarks.harness import MAIN_JOB, PONG, Figure, train
from benchmarks.labeller import CENTRE, CORNER, pixels_from, teach
from rlhp.feedback.labels import CHOICES
from rlhp.feedback.store.label_store import LabelStore
from tests.commands import Command, Page

LABELLERS, KILLS = 20, 15
GONE = (OSError, http.client.HTTPException, ValueError)  # ValueError: half a JSON reply
TIME_A_KEY = """async () => {
    const stage = document.getElementById("stage"), before = stage.dataset.pair, start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "l", bubbles: true}));
    do await new Promise(requestAnimationFrame); while ([before, undefined].includes(stage.dataset.pair));
    await new Promise(requestAnimationFrame);  // the frame that drew it has been painted
    return performance.now() - start;
}"""


@contextlib.contextmanager
def _running(folder: Path, *words: object) -> Iterator[Page]:
    command = Command(*words)
    try:
        yield command.page(folder)
    finally:
        command.kill()


def _record_clips(folder: Path) -> None:
    many = ("--n_initial_prefs", 500)
    train(folder, "gather_initial_prefs", "MovingDot-v0", "--synthetic_prefs", *many)


def labellers_killed(scratch: Path) -> Iterator[Figure]:
    """20 labellers at once, who resend what was not acknowledged, and kill -9 at random moments."""
    _record_clips(scratch)
    acknowledged: list[tuple[str, str, str]] = []
    pages, done = [], threading.Event()

    def work(name: str) -> None:
        rng, unsent = random.Random(name), None
        while not done.is_set():
            try:
                pair = unsent[0] if unsent else pages[-1].get(f"api/pair?client={name}")
                unsent = unsent or (pair, rng.choice(CHOICES))
                if pages[-1].label(*unsent, name) < 300:
                    acknowledged.append((pair["pair_id"], unsent[1], name))
                unsent = None
            except (*GONE, IndexError):
                time.sleep(0.05)

    rng = random.Random(0)
    with ThreadPoolExecutor(LABELLERS) as pool:
        workers = [pool.submit(work, f"labeller{number}") for number in range(LABELLERS)]
        try:
            for _ in range(KILLS):
                with _running(scratch, "label", scratch, "--port", 0) as page:
                    pages.append(page)
                    time.sleep(rng.uniform(0.2, 2))
        finally:
            done.set()
        for worker in workers:
            worker.result()
    with LabelStore(scratch) as store:
        stored = [(label.pair_id, label.choice, label.labeller) for label in store.history()]
    doubled = sum(len(rows) - len({row[0] for row in rows}) for rows in (stored, acknowledged))
    yield Figure(f"labels acknowledged across {KILLS} kills", len(acknowledged), at_least=100)
    yield Figure("lost", len(set(acknowledged) - set(stored)), at_most=0)
    yield Figure("doubled", doubled, at_most=0)


def request_time(scratch: Path) -> Iterator[Figure]:
    """The median time to get a pair, label it and read the status, at 500 and 50,000 labels."""
    few, many = scratch / "500", scratch / "50000"
    _record_clips(few)
    shutil.copytree(few, many)
    with LabelStore(many) as store, store.transaction():
        clips = [store.clip(clip_id) for clip_id, _ in store.newest_clips(2)]
        while store.n_labels < 50_000:
            store.put_label(store.add_pair(*store.add_clips(clips)).pair_id, "left", "synthetic")
    with contextlib.ExitStack() as stack:
        pages = [
            stack.enter_context(_running(run, "label", run, "--port", 0)) for run in (few, many)
        ]
        times: list[list[float]] = [[], []]
        for _ in range(200):  # in turns, so that a busy moment slows both
            for page, taken in zip(pages, times):
                started = time.perf_counter()
                page.label(page.pair()), page.get("api/status")
                taken.append(1000 * (time.perf_counter() - started))
    small, large = map(statistics.median, times)
    yield Figure("500 labels: ms", small)
    yield Figure("50,000 labels: ms", large)
    yield Figure("ratio", large / small, at_most=1.25)


def next_pair_time(scratch: Path) -> Iterator[Figure]:
    """From a key to the next pair of Pong clips on screen, in headless Chromium."""
    from playwright.sync_api import sync_playwright

    from tests.rlhp.web.conftest import CHROMIUM, OFFLINE

    words = (
        MAIN_JOB,
        PONG,
        "--n_envs",
        16,
        "--n_initial_prefs",
        40,
        "--port",
        0,
        "--log_dir",
        scratch,
    )
    with _running(scratch, *words) as page, sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        tab.goto(page.url)
        tab.wait_for_selector("body[data-phase=labelling] #stage[data-pair]", timeout=120_000)
        times = []
        for _ in range(30):
            tab.wait_for_timeout(600)
            times.append(tab.evaluate(TIME_A_KEY))
    yield Figure("median ms", statistics.median(times))
    yield Figure("slowest of 30, ms", max(times), at_most=100)


def first_pair(scratch: Path) -> Iterator[Figure]:
    """Seconds from the command to the first pair."""
    for env in ("Pendulum-v1", "BreakoutNoFrameskip-v4"):
        started = time.monotonic()
        with _running(
            scratch / env, MAIN_JOB, env, "--port", 0, "--log_dir", scratch / env
        ) as page:
            page.get(page.pair()["sheets"][0])
            yield Figure(env, time.monotonic() - started, at_most=15)


def change_of_mind(scratch: Path) -> Iterator[Figure]:
    """MovingDot is taught the centre from the page's pictures, and then a corner, with 75 labels each."""
    # A dot at random is 71 pixels from the centre, and the centre is 132 from the corner.
    lessons = (
        ("the centre", CENTRE, 25, (MAIN_JOB, "--n_prefs", 75, "--log_dir", scratch)),
        ("a corner", CORNER, 40, ("resume", scratch, "--new_goal")),
    )
    for name, goal, near, words in lessons:
        command = Command(*words, "--port", 0)
        try:
            teach(command.page(scratch), 75, goal)
            command.finish()
        finally:
            command.kill()
        yield Figure(f"pixels from {name}", pixels_from(goal, scratch), at_most=near)


ALL = [labellers_killed, request_time, next_pair_time, first_pair, change_of_mind]
