"""Folders of numbered checkpoints, for the policy and for the reward predictors."""

from __future__ import annotations

import contextlib
import logging
import shutil
from pathlib import Path

import numpy as np

from rlhp.core.bundle import Bundle, DamagedBundle
from rlhp.run import migrations
from rlhp.system.errors import RunError, UsageError
from rlhp.system.files import mode_for, replacing

log = logging.getLogger(__name__)
POLICY, REWARD, CANDIDATE = "policy", "reward_predictor", "candidate"
KEPT = {POLICY: 3, REWARD: 3, CANDIDATE: 30}


class NoSoundCheckpoint(UsageError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Name the folder of a run that saved one.")
        self.cause = cause


def folder_of(run_dir: Path, kind: str) -> Path:
    return run_dir / f"{kind}_checkpoints"


def newest_first(folder: Path, kind: str) -> list[Path]:
    return sorted(folder.glob(f"{kind}-{'[0-9]' * 12}.npz"), reverse=True)


def newest_number(run_dir: Path, kind: str) -> int:
    return int(newest_first(folder_of(run_dir, kind), kind)[0].stem.rpartition("-")[2])


def save(run_dir: Path, kind: str, number: int, checkpoint: Bundle) -> None:
    """Add a checkpoint and drop old ones. Weights that are not finite never replace good ones."""
    for name, array in checkpoint.arrays.items():
        if not np.isfinite(array).all():
            raise RunError(
                f"The {kind} weights {name} hold NaN or infinity. Lower the learning rate."
            )
    folder = folder_of(run_dir, kind)
    folder.mkdir(exist_ok=True)
    path = folder / f"{kind}-{number:012d}.npz"
    with replacing(path, mode_for(checkpoint.meta.get("spec", {}).get("kwargs"))) as file:
        checkpoint.write(file)
    # Higher numbers are damaged files that a resumed run passed over; they must not crowd it out.
    for old in [other for other in newest_first(folder, kind) if other <= path][KEPT[kind] :]:
        old.unlink()


def load(folder: Path, kind: str) -> Bundle:
    """The newest sound checkpoint in a checkpoint folder, or in the run folder above it."""
    if not folder.is_dir():
        raise UsageError(
            f"{folder} is not a folder. Name a run's folder or its {kind}_checkpoints."
        )
    if folder_of(folder, kind).is_dir():
        folder = folder_of(folder, kind)
    checkpoint = _as_stored(folder, kind)
    if checkpoint.format == 3 and kind == REWARD:
        return migrations.predictors_3(checkpoint)
    if checkpoint.format > 2:
        return checkpoint
    if checkpoint.format == 2:
        return (migrations.policy_2 if kind == POLICY else migrations.predictors_2)(checkpoint)
    if kind == POLICY:
        return migrations.policy_1(checkpoint)
    policy = None
    with contextlib.suppress(NoSoundCheckpoint):
        policy = _as_stored(folder_of(folder.parent, POLICY), POLICY)
    return migrations.predictors_1(checkpoint, policy)


def _as_stored(folder: Path, kind: str) -> Bundle:
    problems: list[str] = []
    for path in newest_first(folder, kind):
        try:
            checkpoint = Bundle.from_bytes(path.read_bytes())
        except (DamagedBundle, OSError) as error:
            problems.append(f"{path} is damaged: {error}.")
            continue
        if problems:
            log.warning("%s Falling back to %s.", " ".join(problems), path.name)
        return checkpoint
    cause = " ".join(problems) or f"{folder} holds no {kind.replace('_', ' ')} checkpoint."
    raise NoSoundCheckpoint(cause)


def load_all(run_dir: Path, kind: str) -> list[Bundle]:
    """The sound ones, oldest first."""
    found = []
    for path in reversed(newest_first(folder_of(run_dir, kind), kind)):
        with contextlib.suppress(DamagedBundle, OSError):
            found.append(Bundle.from_bytes(path.read_bytes()))
    return found


def remove_all(run_dir: Path, kind: str) -> None:
    shutil.rmtree(folder_of(run_dir, kind), ignore_errors=True)


def load_own(run_dir: Path, kind: str) -> Bundle | None:
    """A run's own newest sound checkpoint, or None if it has not saved any."""
    return load(run_dir, kind) if has_some(run_dir, kind) else None


def has_some(run_dir: Path, kind: str) -> bool:
    return bool(newest_first(folder_of(run_dir, kind), kind))


def require_some(run_dir: Path, kind: str) -> None:
    if not has_some(run_dir, kind):
        what = kind.replace("_", " ")
        raise UsageError(f"{run_dir} holds no {what} checkpoint. Name a run that trained a {what}.")
