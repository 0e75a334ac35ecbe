"""Turn the original's TensorFlow checkpoints into ours. Its graphs and pickles are never opened."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

import tf1compat
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec
from rlhp.importers.original import ANY_GAME, as_the_original_saw
from rlhp.run import checkpoints, migrations
from rlhp.system.errors import UsageError

_WAY_OUT = {
    checkpoints.POLICY: "Train a new policy from the run's labels, with --load_prefs_dir alone.",
    checkpoints.REWARD: "Train new predictors from the run's labels, with --load_prefs_dir alone.",
}


def find(folder: Path, kind: str) -> Path | None:
    """The prefix of the newest checkpoint of the original, if the folder has none of ours."""
    if checkpoints.folder_of(folder, kind).is_dir():
        folder = checkpoints.folder_of(folder, kind)
    # The `checkpoint` file is not asked, as it may hold paths of the machine that wrote it.
    numbered = (
        re.fullmatch(rf"{kind}\.ckpt-(\d+)\.index", path.name) for path in folder.glob("*.index")
    )
    numbers = [int(match[1]) for match in numbered if match]
    if not numbers or checkpoints.newest_first(folder, kind):
        return None
    return folder / f"{kind}.ckpt-{max(numbers)}"


def load(prefix: Path, kind: str, wanted: EnvSpec) -> Bundle:
    try:
        reader = tf1compat.tf.train.load_checkpoint(str(prefix))
        stored = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except Exception as error:  # its class differs between TensorFlow's versions
        cause = getattr(error, "message", error)
        raise UsageError(f"{prefix} is cut short or damaged ({cause}). {_WAY_OUT[kind]}") from None
    weights = _policy(stored) if kind == checkpoints.POLICY else _predictors(stored)
    if weights is None:
        raise UsageError(
            f"{prefix} holds a network that rlhp does not have; of the original's, only the Atari "
            f"ones load, not MovingDot's. {_WAY_OUT[kind]}"
        )
    spec = as_the_original_saw(wanted)
    if kind == checkpoints.POLICY:
        spec = dataclasses.replace(
            spec, name=ANY_GAME.name, n_actions=len(weights["policy/pi/bias"])
        )
        return migrations.policy_1(Bundle({"spec": vars(spec)}, weights))
    architecture = {
        "n_preds": len({name.split("/")[0] for name in weights}),
        "batchnorm": "pred_0/c1_batchnorm/gamma" in weights,
        "center_frames": False,
    }
    return migrations.predictors_1(
        Bundle({"spec": vars(spec), "architecture": architecture}, weights)
    )


def _policy(stored: Arrays) -> Arrays | None:
    ours = {
        f"model/{layer}/{old}": f"policy/{layer}/{new}"
        for layer in ("c1", "c2", "c3", "fc1", "pi", "v")
        for old, new in (("w", "kernel"), ("b", "bias"))
    }
    if set(ours) - set(stored) or any("lstm" in name for name in stored):
        return None
    return {new: stored[old] for old, new in ours.items()}


def _predictors(stored: Arrays) -> Arrays | None:
    """The names are ours already; only the optimiser's slots are left behind."""
    weights = {
        name: array for name, array in stored.items() if re.fullmatch(r"pred_\d+/\w+/\w+", name)
    }
    return weights if "pred_0/c4/kernel" in weights else None
