"""`label RUN_DIR`: serve the page for a run's stored clips, without training or TensorFlow."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.config import GATHER, Config, LabelSettings
from rlhp.core.progress import Progress, read_curves
from rlhp.envs import RECORDED
from rlhp.feedback.collector import NO_BUDGET, Collector
from rlhp.feedback.episode_clips import EpisodeClips
from rlhp.feedback.showing import playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import folder as folders
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.signals import Stop
from rlhp.training.status import display
from rlhp.training.status.next_steps import next_commands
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
        collector = Collector(store, config.section(LabelSettings), NO_BUDGET)
        summary = folders.read_summary(folder) or {}
        collector.allow(NO_BUDGET, summary.get("steps", 0))
        rng = np.random.default_rng([config.seed, store.n_labels])
        topped_up = store.n_labels - TOP_UP * bool(store.n_labels)
        source = EpisodeClips(store, rng) if store.spec.kind == RECORDED else None
        progress = Progress(
            "browsing", curves=read_curves(folder), advice=summary.get("advice", [])
        )
        listener = stack.enter_context(server.listen(config, folder))
        commands = next_commands(folder.resolve(), metadata)
        site = Site(folder, config, metadata.spec, progress, collector, stop.fail, commands)

        def goes_on() -> bool:
            nonlocal topped_up
            progress.labels = store.n_labels
            if source and store.n_labels >= topped_up + TOP_UP:
                topped_up = store.n_labels
                collector.add_clips(source.clips(2 * TOP_UP))
            return not stop.requested

        with server.serving(site, listener), display.showing(progress):
            log.info(
                "%d labels so far. Ctrl-C ends this; every answer is already saved.", store.n_labels
            )
            site.linger(goes_on)
            collector.allow(0)
            progress.phase = (
                "failed" if stop.failure else "interrupted" if stop.requested else "finished"
            )
        way_on = site.commands.get("Carry on") or next(iter(site.commands.values()))
        log.info("%d labels. To train on them: %s", store.n_labels, way_on)
    if stop.failure:
        raise stop.failure
    return progress.phase


def _require_something_to_see(store: LabelStore) -> None:
    clips = store.newest_clips(2)
    if len(clips) < 2:
        raise UsageError(
            f"{store.path.parent} holds no clips yet. `{command('resume', store.path.parent)}` records some."
        )
    if not playback.sheet_of(store, clips[-1][0]):
        raise UsageError(
            f"The clips in {store.path.parent} were recorded for a synthetic teacher, without "
            f"pictures. Record some for people with `{command(GATHER, store.spec.name)}`."
        )
