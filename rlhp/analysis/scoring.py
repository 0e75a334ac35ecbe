"""Score new episodes with a run's learned reward."""

from __future__ import annotations

import contextlib
import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.feedback import label_export
from rlhp.feedback.clips import Clip
from rlhp.feedback.familiarity import Familiarity
from rlhp.feedback.labels import labelled_clips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers.episodes import Converter
from rlhp.importers.sources import open_source
from rlhp.importers.sources.recording import Recording, spread_over
from rlhp.nn.workload import is_small
from rlhp.run import plan
from rlhp.system import runtime
from rlhp.system.commands import command
from rlhp.system.files import require_writable, write_atomically
from rlhp.system.printing import counted
from rlhp.system.user_code import extra
from rlhp.teaching.stored import Fitter

if TYPE_CHECKING:
    from rlhp.reward.model import LearnedReward

log = logging.getLogger(__name__)
Table = Dict[str, np.ndarray]
CHUNK_STEPS, MOST_CLIPS = 256, 400
UNFAMILIAR_SHARE = 0.25  # of its steps, from which an episode counts as unfamiliar


def score(
    folder: Path,
    name: str,
    file: Path | None = None,
    per_step: bool = False,
    device: str = "auto",
    debug: bool = False,
    env: str | None = None,
) -> Table:
    """The table of the episodes in the source `name`, by column. It is written to `file` too."""
    encode = _encoder(file) if file else None
    spec = plan.spec_of(folder, {"env": env} if env else {})
    source, convert = open_source(name, spec.spaces.get("keys", [])), Converter(spec)
    rewards = Fitter(folder, device, debug).rewards()
    familiarity = _familiarity(folder, spec)
    runtime.load_tensorflow(debug)
    from rlhp.run import saved

    chosen, pieces = runtime.choose_device(device, is_small(spec)), []
    strange: list[str] = []
    untaught: list[str] = []
    with contextlib.ExitStack() as stack:
        loaded = None
        for recording in source.each("Scoring"):
            if rewards.of(recording.task) is not loaded:
                stack.close()
                loaded = rewards.of(recording.task)
                reward = saved.load_reward(folder, chosen, loaded)
                stack.callback(reward.ensemble.close)
            is_untaught = rewards.is_untaught(recording.task)
            clips = convert.pieces(recording, CHUNK_STEPS)
            judged = [_judged(x, reward, None if is_untaught else familiarity) for x in clips]
            members, odd = (np.concatenate(x, -1) for x in zip(*judged))
            rows = (_step_rows if per_step else _episode_row)(recording, members, odd)
            if len(rewards.labels) > 1:
                rows["task"] = np.full(len(rows["score"]), recording.task, object)
            pieces.append(rows)
            if odd.mean() >= UNFAMILIAR_SHARE:
                (untaught if is_untaught else strange).append(recording.name)
    table = {column: np.concatenate([piece[column] for piece in pieces]) for column in pieces[0]}
    for names, cause in (
        (strange, "unlike any that were labelled"),
        (untaught, "of a task that has no labels"),
    ):
        if names:
            log.warning(
                "%d of %d episodes, such as %s, are %s, so their scores are guesses. The column "
                "unfamiliar marks them. To label some, import them first: %s",
                *(
                    len(names),
                    source.count,
                    names[0],
                    cause,
                    command("import_episodes", name, folder),
                ),
            )
    if file and encode:
        write_atomically(file, encode(table))
    return table


def _encoder(file: Path) -> Callable[[Table], bytes]:
    """Whatever would keep the table from being written is found before the work."""
    if require_writable(file, (".csv", ".parquet")) == ".csv":
        return _csv
    arrow, parquet = (extra(x, "parquet", "Parquet files") for x in ("pyarrow", "pyarrow.parquet"))

    def encode(table: Table) -> bytes:
        buffer = io.BytesIO()
        parquet.write_table(arrow.table(table), buffer)
        return buffer.getvalue()

    return encode


def _csv(table: Table) -> bytes:
    rows = zip(*(column.tolist() for column in table.values()))
    return label_export.csv_bytes(list(table), (dict(zip(table, row)) for row in rows))


def _familiarity(folder: Path, spec: EnvSpec) -> Familiarity | None:
    """None for a run that loaded its reward, and has no labels of its own."""
    with LabelStore(folder, read_only=True) as store:
        ids = labelled_clips(store.window(-1))
        ids = np.random.default_rng(0).permutation(ids)[:MOST_CLIPS].tolist()
        clips = map(store.clip, counted(ids, len(ids), "Reading labelled clip"))
        return Familiarity(spec, clips) if ids else None


def _judged(
    clip: Clip, reward: LearnedReward, familiarity: Familiarity | None
) -> tuple[np.ndarray, np.ndarray]:
    """The members' rewards, `[members, steps]`, and which steps are unfamiliar."""
    members = reward.members(clip.trajectory.transitions())[:, 0].astype(float)
    return members, familiarity.unfamiliar(clip) if familiarity else np.ones(len(clip), bool)


def _episode_row(recording: Recording, members: np.ndarray, odd: np.ndarray) -> Table:
    sums = members.sum(axis=1)
    row: dict[str, Any] = {"episode": recording.name, "score": sums.mean(), "spread": sums.std()}
    row.update(steps=len(odd), unfamiliar=odd.mean() >= UNFAMILIAR_SHARE)
    if recording.keys:
        row["episode_index"] = recording.keys["episode_index"][0]
    return {name: np.array([x], object if name == "episode" else None) for name, x in row.items()}


def _step_rows(recording: Recording, members: np.ndarray, odd: np.ndarray) -> Table:
    """A data set gets a row for each of its own, even if the run has another frame rate."""
    count = len(recording.keys["index"]) if recording.keys else len(odd)
    if count != len(odd):
        members = np.array([spread_over(rewards, count) for rewards in members])
        odd = odd[np.arange(count) * len(odd) // count]
    return {
        "episode": np.full(count, recording.name, object),
        "step": np.arange(count),
        "score": members.mean(axis=0),
        "spread": members.std(axis=0),
        "unfamiliar": odd,
        **recording.keys,
    }
