"""Bring recorded episodes, demonstrations and labels into a run's folder."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.config import GATHER, EnvSettings, presets
from rlhp.core.specs import EnvSpec
from rlhp.envs import RECORDED
from rlhp.feedback.clips import Clip
from rlhp.feedback.episode_clips import EpisodeClips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers import episodes, label_import, sources
from rlhp.run import folder as folders
from rlhp.run.metadata import Metadata
from rlhp.system.errors import UsageError

log = logging.getLogger(__name__)
FIRST_CLIPS, SHORTEST_CLIP = 200, 5
MAX_DEMONSTRATION_BYTES = 2**30


def import_episodes(name: str, folder: Path, given: dict[str, Any]) -> int:
    """Make a run of them, or add them to one that was made so; return how many were new."""
    source = sources.open_source(
        name, EnvSettings(observation_keys=given.get("observation_keys")).observed
    )
    folders.settle(folder)
    if (folder / folders.CONFIG).exists() and folders.read_config(folder)[1].kind == RECORDED:
        with folders.locked(folder), contextlib.closing(
            LabelStore(folder)
        ) as store, store.transaction():
            return _add(source, store)
    folders.require_free(folder, False)
    spec = episodes.spec_of(source)
    config = presets.resolve({**given, "mode": GATHER, "env": spec.name, "n_prefs": 0}, spec)
    spec = spec.with_frames(config.frame_size, config.frame_stack)
    with folders.made(folder), folders.locked(folder), folders.new_layout(folder) as new:
        with contextlib.closing(
            LabelStore.create(new, spec, config.clip_steps)
        ) as store, store.transaction():
            count = _add(source, store)
            lengths = [steps for _, steps in store.episodes().values()]
            if "clip_steps" not in given:
                store.clip_steps = min(
                    config.clip_steps, max(min(lengths), SHORTEST_CLIP), max(lengths)
                )
                store.remember("clip_steps", store.clip_steps)
            if store.clip_steps > max(lengths):
                raise UsageError(
                    f"The longest episode has {max(lengths)} steps. Lower --clip_steps."
                )
            store.add_clips(
                EpisodeClips(store, np.random.default_rng(config.seed)).clips(FIRST_CLIPS)
            )
        Metadata(dataclasses.replace(config, clip_steps=store.clip_steps), spec).write(new)
    return count


def _add(source: sources.Source, store: LabelStore) -> int:
    convert, known, count = episodes.Converter(store.spec), store.episodes(), 0
    for recording in episodes.each_of(source, "Importing"):
        episode, video = convert(recording)
        if recording.name not in known:
            store.add_episode(episode, video)
            count += 1
            continue
        stored = store.clip(known[recording.name][0]).trajectory.frames
        if not all(
            np.array_equal(stored[part], array) for part, array in episode.trajectory.frames.items()
        ):
            raise recording.refusal(
                "the run has a different episode of this name. Rename the file."
            )
    return count


def read_demonstrations(name: str, spec: EnvSpec) -> list[Clip]:
    source, convert = (
        sources.open_source(name, spec.spaces.get("keys", [])),
        episodes.Converter(spec),
    )
    found, size = [], 0
    for recording in episodes.each_of(source, "Reading"):
        if recording.observations is None or recording.actions is None:
            raise recording.refusal("a demonstration needs observations and actions.")
        found.append(convert(dataclasses.replace(recording, video=None))[0])
        size += spec.stack * sum(array.nbytes for array in found[-1].trajectory.frames.values())
        if size > MAX_DEMONSTRATION_BYTES:
            raise UsageError(
                f"The demonstrations in {name} take more than the limit of 1 GiB. Use fewer."
            )
    return found


def import_prefs(folder: Path, path: Path) -> dict[str, int]:
    folders.read_metadata(folder)
    with folders.locked(folder), contextlib.closing(LabelStore(folder)) as store:
        return label_import.import_labels(store, path)
