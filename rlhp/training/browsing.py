"""`label RUN_DIR`: serve the page for a run's stored clips, without training or TensorFlow."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.config import GATHER, Config
from rlhp.core.progress import Progress, read_curves
from rlhp.envs import RECORDED
from rlhp.feedback.collector import NO_BUDGET
from rlhp.feedback.episode_clips import EpisodeClips
from rlhp.feedback.showing import naming
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import folder as folders
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.signals import Stop
from rlhp.teaching.assembly import teaching_for
from rlhp.training.status import display
from rlhp.training.status.next_steps import next_commands
from rlhp.training.status.snapshot import progress_of
from rlhp.web import server
from rlhp.web.site import Site

log = logging.getLogger(__name__)
TOP_UP = 10  # labels, after which recorded episodes give new clips


def browse(folder: Path, changes: dict[str, Any]) -> str:
    """Serve until a signal comes or everyone has pressed Done; return how it ended."""
    metadata = folders.read_metadata(folder)
    # How the run was served then says nothing of who should reach the page now.
    settings = {"host": Config.host, "port": None, **changes}
    config = dataclasses.replace(
        metadata.config, mode=GATHER, synthetic_prefs=False, n_prefs=NO_BUDGET, **settings
    )
    stop = Stop()
    with contextlib.ExitStack() as stack:
        stack.enter_context(stop.on_signals())
        stack.enter_context(folders.locked(folder))
        store = stack.enter_context(LabelStore(folder))
        _require_something_to_see(store)
        teaching, summary = teaching_for(folder, config, store), folders.read_summary(folder) or {}
        if naming.given_in(config) != naming.given_in(metadata.config):
            metadata.with_settings(**naming.given_in(config)).write(folder)
        teaching.invite(NO_BUDGET, summary.get("steps", 0))
        rng = np.random.default_rng([config.seed, store.n_labels])
        topped_up = store.n_labels - TOP_UP * bool(store.n_labels)
        source = EpisodeClips(store, rng) if store.spec.kind == RECORDED else None
        stored = {"curves": read_curves(folder), "budget": 0}
        judged = {"verdict": summary.get("verdict"), "advice": summary.get("advice", [])}
        revision = store.revision
        phase = "browsing"

        def look(url: str | None = None) -> Progress:
            last = judged if store.revision == revision else {}
            return progress_of(phase, teaching, url=url, **stored, **last)

        def goes_on() -> bool:
            nonlocal topped_up
            teaching.watch()
            if source and store.n_labels >= topped_up + TOP_UP:
                topped_up = store.n_labels
                teaching.add_clips(source.clips(2 * TOP_UP))
            return not stop.requested

        listener = stack.enter_context(server.listen(config, folder))
        commands = functools.partial(next_commands, folder.resolve(), metadata)
        site = Site(folder, config, metadata.spec, look, teaching.collector, stop.fail, commands)
        with server.serving(site, listener) as url, display.showing(lambda: look(url)):
            log.info(
                "%d labels so far. Ctrl-C ends this; every answer is already saved.", store.n_labels
            )
            site.linger(goes_on)
            teaching.close()
            phase = "failed" if stop.failure else "interrupted" if stop.requested else "finished"
        way_on = commands().get("Carry on") or next(iter(commands().values()))
        log.info("%d labels. To train on them: %s", store.n_labels, way_on)
    if stop.failure:
        raise stop.failure
    return phase


def _require_something_to_see(store: LabelStore) -> None:
    if len(store.newest_clips(2)) < 2:
        raise UsageError(
            f"{store.path.parent} holds no clips yet. `{command('resume', store.path.parent)}` records some."
        )
