"""Bring recorded episodes, demonstrations and labels into a run's folder."""

from __future__ import annotations

import dataclasses
import filecmp
import importlib.util
import itertools
import logging
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from rlhp.config import ENCODER, GATHER, ChartSettings, EnvSettings, presets
from rlhp.core.specs import EnvSpec
from rlhp.envs import RECORDED
from rlhp.feedback.clips import Clip
from rlhp.feedback.episode_clips import EpisodeClips
from rlhp.feedback.showing import naming
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers import footage, label_import, survey
from rlhp.importers.episodes import Converter
from rlhp.importers.sources import open_source
from rlhp.importers.sources.recording import Recording, Source
from rlhp.media.video_in import ARRAY, LinkedVideo, Video
from rlhp.run import folder as folders
from rlhp.run.metadata import Metadata
from rlhp.system.errors import UsageError

log = logging.getLogger(__name__)
FIRST_CLIPS, SHORTEST_CLIP, MAX_FPS = 200, 5, 10_000
MAX_DEMONSTRATION_BYTES, LEAST_ENCODED_SIDE = 2**30, 98


def import_episodes(
    name: str,
    folder: Path,
    given: dict[str, Any],
    fps: float | None = None,
    draw: footage.Draw | None = None,
) -> int:
    """Make a run of them, or add them to one that was made so; return how many were new."""
    if fps is not None and not 0 < fps <= MAX_FPS:
        raise UsageError(f"--fps must be above 0 and at most {MAX_FPS}, not {fps}.")
    keys = EnvSettings(observation_keys=given.get("observation_keys")).observed
    folders.settle(folder)
    if (folder / folders.CONFIG).exists() and folders.read_config(folder)[1].kind == RECORDED:
        return _into_existing(name, folder, keys, {**given, "fps": fps}, draw)
    source = open_source(name, keys)
    folders.require_free(folder, False)
    spec = survey.spec_of(source, fps)
    given = {**_reward_for(source, given), **given}
    config = presets.resolve({**given, "mode": GATHER, "env": spec.name, "n_prefs": 0}, spec)
    if config.reward_model == ENCODER:
        require_footage(spec, config.frame_size)
    spec = spec.with_frames(config.frame_size, config.frame_stack)
    with folders.made(folder), folders.locked(folder), folders.new_layout(folder) as new:
        store = LabelStore.create(new, spec, config.clip_steps)
        with store, store.transaction():
            count = _add(source, store, draw)
            naming.remember(store, config)
            lengths = [steps for _, steps in store.episodes().values()]
            if "clip_steps" not in given:
                fitting = min(max(min(lengths), SHORTEST_CLIP), max(lengths))
                store.set_clip_steps(min(config.clip_steps, fitting))
            if store.clip_steps > max(lengths):
                raise UsageError(
                    f"The longest episode has {max(lengths)} steps. Lower --clip_steps."
                )
            _draw_clips(store, config.seed)
        Metadata(dataclasses.replace(config, clip_steps=store.clip_steps), spec).write(new)
    return count


def _reward_for(source: Source, given: dict[str, Any]) -> dict[str, str]:
    first = next(source.read())
    is_footage = first.cameras or first.observations is None
    if not is_footage or {"reward_model", "frame_size"} & set(given):
        return {}
    if all(map(importlib.util.find_spec, ("huggingface_hub", "safetensors"))):
        return {"reward_model": ENCODER}
    log.info(
        "For camera footage, a pretrained encoder gives a better reward. To use it, run "
        '`pip install ".[encoder]"` in rlhp\'s folder, and import into a new run before you label.'
    )
    return {}


def require_footage(spec: EnvSpec, side: int) -> None:
    """For the encoder."""
    if not (spec.kind == RECORDED and spec.image_shape) or spec.image_shape[2] % 3:
        raise UsageError(
            f"--reward_model {ENCODER} is for imported episodes with colour images. Leave it out."
        )
    if side < LEAST_ENCODED_SIDE:
        raise UsageError(
            f"The encoder needs frames of at least {LEAST_ENCODED_SIDE} pixels, and these have {side}. "
            f"Import the episodes into a new run with --reward_model {ENCODER} and no --frame_size. "
            "export_prefs and import_prefs bring the labels along."
        )


def _into_existing(
    name: str, folder: Path, keys: list[str], given: dict[str, Any], draw: footage.Draw | None
) -> int:
    config, spec = folders.read_config(folder)
    fixed = {
        x: getattr(config, x) for x in ("clip_steps", "frame_size", "frame_stack", "reward_model")
    }
    for setting, value in {**fixed, "fps": spec.fps}.items():
        shown = value if isinstance(value, str) else f"{value:g}"
        if given.get(setting) not in (None, value):
            raise UsageError(
                f"{folder} was made with --{setting} {shown}, which cannot change. Leave the "
                "flag out, or import into a new folder."
            )
    charts = {x: given[x] for x in vars(ChartSettings()) if x in given}
    told = {**charts, **{x: given[x] for x in ["instructions"] if x in given}}
    source = open_source(name, keys or spec.spaces.get("keys", []))
    with folders.locked(folder), LabelStore(folder) as store:
        for prefix in _prefixes(source, store):
            try:
                with store.transaction():
                    count = _add(source, store, draw, prefix)
                    naming.remember(store, ChartSettings(**charts))
                    if count:
                        _draw_clips(store, config.seed)
                break
            except _NameTaken:
                if not source.is_numbered:
                    raise
        if prefix and count:
            log.info("The run has another set's episodes, so these names begin with %r.", prefix)
        if told:
            folders.read_metadata(folder).with_settings(**told).write(folder)
    return count


class _NameTaken(UsageError):
    pass


def _prefixes(source: Source, store: LabelStore) -> Iterator[str]:
    """What may stand before the names of a set's episodes, until none is taken by another. Those in
    use come first, since the set may have been imported before from another place."""
    used = dict.fromkeys(["", *(name[: name.rfind("/") + 1] for name in store.episodes())])
    names = (f"{source.name}{f' {n}' * (n > 1)}/" for n in itertools.count(1))
    return itertools.chain(used, (name for name in names if name not in used))


def _draw_clips(store: LabelStore, seed: int) -> None:
    """Afresh from all the episodes, so that those which came later have their share."""
    episodes = store.episodes()
    rng = np.random.default_rng([seed, len(episodes)])
    store.replace_pool(EpisodeClips(store, rng).clips(FIRST_CLIPS))
    groups = [store.group_of(clip_id) for clip_id, _ in store.newest_clips(2 * FIRST_CLIPS)]
    if len(set(groups)) == len(groups) > 1:
        log.warning(
            "No two clips are of the same task, so the page has nothing to ask. Give episodes that "
            "should be compared the same task, or lower --clip_steps in a new run."
        )
    short = [name for name, (_, steps) in episodes.items() if steps < store.clip_steps]
    if short:
        log.warning(
            "The page will not show %d of the episodes, such as %s: they are shorter than a clip of "
            "%d steps. A label file can still name them.",
            *(len(short), short[0], store.clip_steps),
        )


def _add(source: Source, store: LabelStore, draw: footage.Draw | None, prefix: str = "") -> int:
    convert, known, count = Converter(store.spec), store.episodes(), 0
    for recording in source.each("Importing"):
        recording = dataclasses.replace(recording, name=prefix + recording.name)
        episode = convert(recording)
        video: Video | LinkedVideo | None
        if recording.cameras and not draw:
            video = convert.linked_video(recording)
        else:
            video = footage.video_of(convert.at_rate(recording), store.spec, len(episode), draw)
        _name_features(recording, store)
        if recording.name not in known:
            store.add_episode(episode, video, recording.task)
            count += 1
            continue
        stored = store.undecoded(known[recording.name][0])
        old = store.video(recording.name)
        difference = _difference(recording, episode, stored, video, old)
        if difference:
            raise _NameTaken(
                f"{recording.where}: the run has another episode of this name, with different "
                f"{difference}, and its labels would no longer hold. Rename this one, or import into "
                "a new folder."
            )
        is_new_view = draw or isinstance(old, LinkedVideo) or old is None
        store.show_episode(recording.name, video if is_new_view else None, recording.task)
    return count


def _difference(
    recording: Recording,
    episode: Clip,
    stored: Clip,
    video: Video | LinkedVideo | None,
    old: Video | LinkedVideo | None,
) -> str | None:
    """Videos are compared as files, since releases of ffmpeg decode them a little differently."""
    ours, theirs = episode.trajectory, stored.trajectory
    if recording.observations is None:
        assert recording.video
        is_same = isinstance(old, Video) and old.content == recording.video.content
        return None if is_same else "video"
    if isinstance(old, LinkedVideo) and not (
        isinstance(video, LinkedVideo) and _is_same(video, old)
    ):
        return "cameras"
    parts = set(ours.frames) - {"image"} if recording.cameras else ours.frames
    if not all(np.array_equal(ours.frames[part], theirs.frames[part]) for part in parts):
        return "observations"
    if not np.array_equal(ours.actions, theirs.actions):
        return "actions"
    if theirs.rewards is not None and not np.array_equal(ours.rewards, theirs.rewards):  # type: ignore[arg-type]
        return "rewards"
    if recording.video and isinstance(old, Video) and old.ending != ARRAY:
        return None if old.content == recording.video.content else "video"
    return None


def _is_same(video: LinkedVideo, old: LinkedVideo) -> bool:
    """Files that have gone are taken to have moved."""
    return video.count == old.count and all(
        place == was and (path == its or not Path(its).exists() or filecmp.cmp(path, its))
        for (path, place), (its, was) in zip(video.cameras, old.cameras)
    )


def _name_features(recording: Recording, store: LabelStore) -> None:
    spec = store.spec
    for role, key, size in (
        ("observations", "features", spec.vector_size),
        ("actions", "action_features", spec.action.reals * spec.action.unbounded),
    ):
        features = recording.features.get(role, [])
        if not size or len(features) != size or store.meta.get(key) == features:
            continue
        if key in store.meta:
            ours, theirs = next(
                pair for pair in zip(features, store.meta[key]) if pair[0] != pair[1]
            )
            raise recording.refusal(
                "it has {name} {unit} where the run has {} {}. Give all episodes the same features, "
                "in the same order.".format(theirs["name"], theirs["unit"], **ours)
            )
        store.remember(key, features)


def read_demonstrations(name: str, spec: EnvSpec) -> list[Clip]:
    source, convert = open_source(name, spec.spaces.get("keys", [])), Converter(spec)
    found: list[Clip] = []
    size = 0
    for recording in source.each("Reading"):
        if recording.observations is None or recording.actions is None:
            raise recording.refusal("a demonstration needs observations and actions.")
        found += convert.pieces(recording)
        size += spec.stack * sum(array.nbytes for array in found[-1].trajectory.frames.values())
        if size > MAX_DEMONSTRATION_BYTES:
            raise UsageError(
                f"The demonstrations in {name} take more than the limit of 1 GiB. Use fewer."
            )
    return found


def import_prefs(folder: Path, path: Path) -> dict[str, int]:
    folders.read_metadata(folder)
    with folders.locked(folder), LabelStore(folder) as store:
        return label_import.import_labels(store, path)
