import contextlib
import dataclasses
import functools
import os
import shutil
import threading

import numpy as np
import pytest

from rlhp.core.progress import Progress
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.choosing.chooser import Chooser
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import Collector
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import sheets
from rlhp.web import server
from rlhp.web.site import Site
from tests.commands import Page, wait_for
from tests.rlhp.fakes import DOT, config_for, random_clip
from tests.rlhp.web.firefox import Firefox

FRAMES = 7
# The first has no windows to draw, and so takes far less time.
BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def picture(clip_id, frame):
    """Black but for the top left corner, whose colour says which clip and frame it is."""
    pixels = np.zeros((21, 16, 3), np.uint8)
    pixels[:5, :5] = (255, clip_id, 10 * frame)
    return pixels


@functools.lru_cache(None)
def filmed(clip_id, steps=FRAMES, ending=None, stride=1):
    """`ending` is "terminated" or "truncated"."""
    clip = random_clip(DOT, np.random.default_rng(clip_id), steps)
    played = clip.trajectory
    if ending:
        last = {ending: np.arange(steps)[None] == steps - 1}
        played = dataclasses.replace(
            played, **last, final={"vector": played.frames["vector"][:, -1]}
        )
    sheet = sheets.encode([picture(clip_id, frame) for frame in range(0, steps, stride)])
    return Clip(played, sheet=sheet, stride=stride)


class Run:
    """The real store, collector and server, without training."""

    def __init__(self, folder, clips=None, spec=DOT, meta=(), tasks=(), store=None, **given):
        """A `store` is copied, in place of one that is made of `clips`."""
        self.folder, self.failures = folder, []
        self.config = config_for(**{"port": 0, "repeat_share": 0.0, "n_prefs": 200, **given})
        if store:
            store = store.copy_to(folder)
        else:
            store = LabelStore.create(folder, spec, FRAMES, durable=False)
            store.add_clips(clips or [filmed(clip_id) for clip_id in range(1, 41)])
        for key, value in dict(meta).items():
            store.remember(key, value)
        for clip, task in zip(clips or (), tasks):
            store.add_episode(clip, task=task)
        store.close()
        self.start()

    def start(self):
        self._stack = contextlib.ExitStack()
        self.store = self._stack.enter_context(LabelStore(self.folder))
        rng, answers = np.random.default_rng([0, 2, self.store.n_labels]), AnswerModel(Habits())
        self.collector = Collector(self.store, Chooser(self.store, self.config, answers, rng))
        self.collector.allow(self.config.n_prefs, budget=self.config.n_prefs)
        self.progress = Progress("labelling", labels_due=50, budget=self.config.n_prefs)
        self.site = Site(
            self.folder,
            self.config,
            self.store.spec,
            lambda: self.progress,
            self.collector,
            self.failures.append,
            teaches_more=True,
            suggested_labels=10,
        )
        listener = self._stack.enter_context(server.listen(self.config, self.folder))
        self.port = listener.getsockname()[1]
        self.page = Page(self._stack.enter_context(server.serving(self.site, listener)))

    def linger(self, phase="finished"):
        """Return the thread that waits for Done."""
        closed = threading.Event()
        self._stack.callback(closed.set)
        thread = threading.Thread(target=self.site.linger, args=[lambda: not closed.is_set()])
        thread.start()
        wait_for(lambda: self.site.lingers)
        self.progress.phase = phase
        return thread

    def stop(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(server, "FAREWELL_SECONDS", 0)
            self._stack.close()

    def choices(self):
        return [label.choice for label in reversed(self.store.history())]


@pytest.fixture
def serve(tmp_path):
    runs = []

    def serve(**given):
        runs.append(Run(tmp_path, **given))
        return runs[-1]

    yield serve
    for run in runs:
        run.stop()
        assert not run.failures


@pytest.fixture(scope="package")
def driver():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="package")
def browser(driver):
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH, or named in CHROMIUM")
    return driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def firefox(start, tmp_path_factory):
    connect = pytest.importorskip("websockets.sync.client").connect
    path = (
        shutil.which("firefox-esr")
        or shutil.which("firefox")
        or pytest.skip("needs Firefox on PATH")
    )
    flags = (
        "--headless",
        "--remote-debugging-port",
        0,
        "--profile",
        tmp_path_factory.mktemp("profile"),
    )
    return Firefox(start(*flags, program=[path]), connect)


@pytest.fixture
def visit(browser):
    contexts, errors = [], []

    def visit(url, name=None, beside=None, is_routed=False, **options):
        """`beside` is another tab of the same browser. A tab that will get routes must be told so first: a
        request that is under way when its first route comes may never end."""
        contexts.append(beside.context if beside else browser.new_context(**options))
        if not beside:
            contexts[-1].clock.install()  # it runs as usual, and a test can skip ahead
        tab = contexts[-1].new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        if is_routed:
            tab.route("**/nowhere", lambda route: route.abort())
        tab.goto(url)
        if name:
            tab.click("#labeller", click_count=3)
            tab.keyboard.type(name)
            tab.keyboard.press("Enter")
        return tab

    yield visit
    for context in contexts:
        context.close()
    assert not errors
