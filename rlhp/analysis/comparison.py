"""One table and one plot of several runs. Those that differ only in their seed make one row."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import logging
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlhp.analysis import comparison_plot, evaluation
from rlhp.analysis.intervals import mean_and_interval
from rlhp.config import FIELDS, ChartSettings, Config
from rlhp.feedback import label_export
from rlhp.feedback.labels import labelled_clips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints, saved
from rlhp.run import folder as folders
from rlhp.run.metadata import Metadata
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically, write_json

log = logging.getLogger(__name__)
STUDY = "study.json"
EPISODES = 30
_NOT_COMPARED = {"seed", "log_dir", "run_name", "host", "port", "threads", "debug", "instructions"}
_NOT_COMPARED |= set(vars(ChartSettings()))
_NAMED_FIRST = ("env", "mode", "preset", "algo", "teacher", "n_prefs", "million_timesteps")
QUALITY_CLIPS = 400
# Of a row of the file: a run's own figures, then those of its row of the table.
COLUMNS = (
    *("seed", "score", "reward_quality", "labels", "seconds", "steps"),
    *("runs", "mean", "low", "high", "worst", "worst_seed"),
)


def score(folder: Path, episodes: int | None) -> dict[str, Any]:
    """The policy's evaluation and the reward's quality, which are worked out once for each checkpoint."""
    step = checkpoints.load(folder, checkpoints.POLICY).meta["step"]
    with contextlib.suppress(OSError, ValueError, KeyError):
        kept = json.loads((folder / folders.EVALUATION).read_bytes())
        if (
            kept["steps"] == step
            and episodes in (None, kept["episodes"])
            and "reward_quality" in kept
        ):
            return kept
    log.info("Scoring %s.", folder)
    result = evaluation.evaluate(folder, episodes or EPISODES)
    result["reward_quality"] = _reward_quality(folder)
    with contextlib.suppress(OSError):
        write_json(folder / folders.EVALUATION, result)
    return result


def _reward_quality(folder: Path) -> float | None:
    """The correlation of the learned and the true return, over clips from all through the run."""
    if not checkpoints.has_some(folder, checkpoints.REWARD):
        return None
    reward = saved.load_reward(folder, "cpu")
    with LabelStore(folder, read_only=True) as store, contextlib.closing(reward.ensemble):
        ids = sorted(
            {*labelled_clips(store.window(QUALITY_CLIPS)), *store.typical_clips(QUALITY_CLIPS)}
        )
        clips = (store.clip(clip_id) for clip_id in ids[:: len(ids) // QUALITY_CLIPS + 1])
        returns = [
            (reward(clip.trajectory.transitions()).sum(), clip.rewards.sum())
            for clip in clips
            if clip.rewards is not None and len(clip) <= store.clip_steps
        ]
    varies = len(returns) > 2 and np.ptp(returns, axis=0).all()
    return float(np.corrcoef(returns, rowvar=False)[0, 1]) if varies else None


def _runs_in(folder: Path) -> list[Path]:
    files = [*folder.glob(folders.CONFIG)] or sorted(folder.glob(f"*/{folders.CONFIG}"))
    found = [file.parent for file in files]
    if not found:
        raise UsageError(f"{folder} is neither a run's folder nor a folder of runs.")
    return found


def numbers_in(constants: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A run's numeric constants, under names such as "learner.MUON.MOMENTUM"."""
    found = {}
    for name, value in constants.items():
        if isinstance(value, dict):
            found.update(numbers_in(value, f"{prefix}{name}."))
        elif '"' not in json.dumps(value):
            found[prefix + name] = value
    return found


def _settings_of(runs: list[Metadata]) -> list[dict[str, Any]]:
    """With the constants in which runs of the same settings differ, as after an edit of a part."""
    each = [{k: v for k, v in vars(run.config).items() if k not in _NOT_COMPARED} for run in runs]
    numbers, seen = [numbers_in(run.constants) for run in runs], collections.defaultdict(set)
    for kind, constants in zip(map(json.dumps, each), numbers):
        for name, value in constants.items():
            seen[kind, name].add(json.dumps(value))
    edited = [name for (_, name), values in seen.items() if len(values) > 1]
    return [{**x, **{name: y.get(name) for name in edited}} for x, y in zip(each, numbers)]


def compare(
    places: Sequence[Path], episodes: int | None = None, output: Path | None = None
) -> dict[str, Any]:
    """Write `comparison.csv` and `comparison.png`, in `output` or else the first place."""
    groups, skipped = collections.defaultdict(list), []
    firsts: dict[object, Path] = {}
    found = {run.resolve(): run for place in places for run in _runs_in(place)}.values()
    stored = [*map(folders.read_metadata, found)]
    for folder, metadata, settings in zip(found, stored, map(json.dumps, _settings_of(stored))):
        config, summary = metadata.config, folders.read_summary(folder) or {}
        if summary.get("status") != "finished" or not config.trains_policy:
            log.warning("%s is left out: it has not finished training a policy.", folder)
            skipped.append(str(folder))
            continue
        first = firsts.setdefault((settings, config.seed, _people_in(folder, config)), folder)
        if first != folder:
            log.warning("%s is left out: it repeats %s, with the same seed.", folder, first)
            skipped.append(str(folder))
            continue
        run = {"folder": str(folder), "seed": config.seed, "labels": summary["labels"]}
        scored = score(folder, episodes)
        run.update(
            seconds=summary["wall_seconds"], steps=scored["steps"], score=scored["mean_return"]
        )
        run["reward_quality"] = scored["reward_quality"]
        groups[settings].append(run)
    if not groups:
        raise UsageError("None of these runs has finished training a policy.")
    all_settings = [json.loads(settings) for settings in groups]
    names = _telling(all_settings, [name for place in places for name in _varied_in(place)])
    rows = [
        _row({name: settings[name] for name in names}, runs)
        for settings, runs in zip(all_settings, groups.values())
    ]
    rows.sort(key=lambda row: [*map(_numbers_first, row["settings"].values())])
    table, plot = ((output or places[0]) / f"comparison.{ending}" for ending in ("csv", "png"))
    table.parent.mkdir(parents=True, exist_ok=True)
    cells = [{**row["settings"], **row, **run} for row in rows for run in row["each"]]
    write_atomically(table, label_export.csv_bytes([*names, *COLUMNS], cells))
    write_atomically(plot, comparison_plot.draw(rows))
    files = {"csv": str(table), "plot": str(plot)}
    return {"rows": rows, "differences": _differences(rows), "left_out": skipped, **files}


def _numbers_first(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, (int, float)) else (1, str(value))


def _people_in(folder: Path, config: Config) -> tuple[Any, ...]:
    """What people answered, which makes two runs of one seed independent."""
    if not config.asks_people:
        return ()
    with LabelStore(folder, read_only=True) as store:
        return tuple((label.pair_id, label.choice) for label in store.history())


def _varied_in(place: Path) -> list[str]:
    with contextlib.suppress(OSError, ValueError, KeyError):
        varied = json.loads((place / STUDY).read_bytes())["varied"]
        return [name for name in varied if name not in _NOT_COMPARED]
    return []


def _telling(all_settings: list[dict[str, Any]], varied: list[str]) -> list[str]:
    """The environment, and the fewest settings that tell the rows apart: others follow from these."""

    def kinds(names: list[str]) -> int:
        return len({json.dumps([settings[name] for name in names]) for settings in all_settings})

    names = list(dict.fromkeys(["env", *varied]))
    for name in (
        *_NAMED_FIRST,
        *(name for name in FIELDS if name not in _NOT_COMPARED),
        *all_settings[0],
    ):
        names += [name] * (kinds([*names, name]) > kinds(names))
    return names


def _row(settings: dict[str, Any], runs: list[dict[str, Any]]) -> dict[str, Any]:
    worst = min(runs, key=lambda run: run["score"])
    row = {"settings": settings, "runs": len(runs)}
    row.update(zip(("mean", "low", "high"), mean_and_interval([run["score"] for run in runs])))
    row.update(worst=worst["score"], worst_seed=worst["seed"])
    for name in ("labels", "seconds", "reward_quality"):
        known = [run[name] for run in runs if run[name] is not None]
        row[name] = float(np.mean(known)) if known else None
    return {**row, "each": runs}


def _differences(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Between every two rows that differ in one setting. Runs of one seed share their first weights and
    their environments' draws, so they are compared with each other, which narrows the interval."""
    found = []
    for first, second in itertools.combinations(rows, 2):
        names = [
            name for name, value in first["settings"].items() if second["settings"][name] != value
        ]
        scores, others = (_by_seed(row) for row in (first, second))
        gaps = [others[seed] - scores[seed] for seed in scores if seed in others]
        if len(names) == 1 and names != ["env"] and gaps:
            (name,) = names
            shared = {other: value for other, value in first["settings"].items() if other != name}
            change = {
                "setting": name,
                "from": first["settings"][name],
                "to": second["settings"][name],
            }
            figures = dict(zip(("mean", "low", "high"), mean_and_interval(gaps)))
            found.append({"settings": shared, **change, "seeds": len(gaps), **figures})
    return sorted(found, key=lambda gap: [*rows[0]["settings"]].index(gap["setting"]))


def _by_seed(row: dict[str, Any]) -> dict[int, float]:
    """People may have taught several runs of one seed."""
    seeds = sorted({run["seed"] for run in row["each"]})
    return {
        x: float(np.mean([run["score"] for run in row["each"] if run["seed"] == x])) for x in seeds
    }


def as_text(result: dict[str, Any]) -> str:
    rows = result["rows"]
    heads = "runs", "mean", "95% interval", "worst (seed)", "reward quality", "labels", "seconds"
    cells = "{runs}|{mean:.1f}|{0}|{worst:.1f} ({worst_seed})|{1}|{labels:.0f}|{seconds:.0f}"
    table, console = Table(*rows[0]["settings"], *heads, box=None), Console(width=400)
    for row in rows:
        quality = "" if row["reward_quality"] is None else f"{row['reward_quality']:.2f}"
        figures = cells.format(_interval(row), quality, **row).split("|")
        table.add_row(*(Text(str(cell)) for cell in (*row["settings"].values(), *figures)))
    gaps = Table("change", "with", "shared seeds", "paired difference", "95% interval", box=None)
    for gap in result["differences"]:
        shared = ", ".join(f"{name} {value}" for name, value in gap["settings"].items())
        words = (
            "{setting} {from} to {to}".format(**gap),
            shared,
            gap["seeds"],
            f"{gap['mean']:+.1f}",
        )
        gaps.add_row(*(Text(str(cell)) for cell in (*words, _interval(gap))))
    with console.capture() as captured:
        console.print(table)
        if gaps.rows:
            console.print()
            console.print(gaps)
    return captured.get().rstrip()


def _interval(row: dict[str, Any]) -> str:
    return "" if row["low"] is None else "{low:.1f} to {high:.1f}".format(**row)
