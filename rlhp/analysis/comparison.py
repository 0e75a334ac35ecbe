"""One table and one plot of several runs. Those that differ only in their seed make one row."""

from __future__ import annotations

import collections
import contextlib
import json
import logging
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text
from scipy import stats

from rlhp.analysis import evaluation
from rlhp.config import FIELDS, Config
from rlhp.core.progress import read_curves
from rlhp.feedback import label_export
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import plots
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically, write_json

log = logging.getLogger(__name__)
STUDY = "study.json"
EPISODES = 30
_NOT_COMPARED = {"seed", "log_dir", "run_name", "host", "port", "threads", "debug", "instructions"}
_NAMED_FIRST = ("env", "mode", "preset", "algo", "teacher", "n_prefs", "million_timesteps")
COLUMNS = ("runs", "mean", "low", "high", "worst", "worst_seed", "labels", "seconds")


def score(folder: Path, episodes: int | None) -> float:
    """The policy's mean true return, which is worked out once for each checkpoint."""
    step = checkpoints.load(folder, checkpoints.POLICY).meta["step"]
    with contextlib.suppress(OSError, ValueError, KeyError):
        kept = json.loads((folder / folders.EVALUATION).read_bytes())
        if kept["steps"] == step and episodes in (None, kept["episodes"]):
            return kept["mean_return"]
    log.info("Scoring %s.", folder)
    result = evaluation.evaluate(folder, episodes or EPISODES)
    with contextlib.suppress(OSError):
        write_json(folder / folders.EVALUATION, result)
    return result["mean_return"]


def _runs_in(folder: Path) -> list[Path]:
    files = [*folder.glob(folders.CONFIG)] or sorted(folder.glob(f"*/{folders.CONFIG}"))
    found = [file.parent for file in files]
    if not found:
        raise UsageError(f"{folder} is neither a run's folder nor a folder of runs.")
    return found


def compare(
    places: Sequence[Path], episodes: int | None = None, output: Path | None = None
) -> dict[str, Any]:
    """Write `comparison.csv` and `comparison.png`, in `output` or else the first place."""
    groups, skipped = collections.defaultdict(list), []
    firsts: dict[object, Path] = {}
    for folder in {run.resolve(): run for place in places for run in _runs_in(place)}.values():
        config, summary = folders.read_config(folder)[0], folders.read_summary(folder) or {}
        if summary.get("status") != "finished" or not config.trains_policy:
            log.warning("%s is left out: it has not finished training a policy.", folder)
            skipped.append(str(folder))
            continue
        settings = json.dumps({k: v for k, v in vars(config).items() if k not in _NOT_COMPARED})
        first = firsts.setdefault((settings, config.seed, _people_in(folder, config)), folder)
        if first != folder:
            log.warning("%s is left out: it repeats %s, with the same seed.", folder, first)
            skipped.append(str(folder))
            continue
        run = {"folder": str(folder), "seed": config.seed, "labels": summary["labels"]}
        run.update(seconds=summary["wall_seconds"], score=score(folder, episodes))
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
    cells = [{**row["settings"], **row} for row in rows]
    write_atomically(table, label_export.csv_bytes([*names, *COLUMNS], cells))
    write_atomically(plot, _plot(rows))
    return {"rows": rows, "left_out": skipped, "csv": str(table), "plot": str(plot)}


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
    for name in (*_NAMED_FIRST, *(name for name in FIELDS if name not in _NOT_COMPARED)):
        names += [name] * (kinds([*names, name]) > kinds(names))
    return names


def _row(settings: dict[str, Any], runs: list[dict[str, Any]]) -> dict[str, Any]:
    """The interval is Student's, at 95%, for the mean over seeds."""
    scores = np.array([run["score"] for run in runs])
    worst = min(runs, key=lambda run: run["score"])
    mean, low, high = float(scores.mean()), None, None
    if len(runs) > 1:
        reach = float(stats.t.ppf(0.975, len(runs) - 1) * stats.sem(scores))
        low, high = mean - reach, mean + reach
    usual = {name: float(np.mean([run[name] for run in runs])) for name in ("labels", "seconds")}
    row = {"settings": settings, "runs": len(runs), "mean": mean, "low": low, "high": high}
    return {**row, "worst": worst["score"], "worst_seed": worst["seed"], **usual, "each": runs}


def as_text(rows: list[dict[str, Any]]) -> str:
    heads = "runs", "mean", "95% interval", "worst (seed)", "labels", "seconds"
    cells = "{runs}|{mean:.1f}|{0}|{worst:.1f} ({worst_seed})|{labels:.0f}|{seconds:.0f}"
    table, console = Table(*rows[0]["settings"], *heads, box=None), Console(width=400)
    for row in rows:
        interval = "" if row["low"] is None else "{low:.1f} to {high:.1f}".format(**row)
        figures = cells.format(interval, **row).split("|")
        table.add_row(*(Text(str(cell)) for cell in (*row["settings"].values(), *figures)))
    with console.capture() as captured:
        console.print(table)
    return captured.get().rstrip()


def _plot(rows: list[dict[str, Any]]) -> bytes:
    """For each environment: the score against labels where those vary, else the return against steps."""
    by_env = collections.defaultdict(list)
    for row in rows:
        by_env[row["settings"]["env"]].append(row)
    figure, axes = plots.panels(len(by_env), 5.2, 3.8)
    for panel, (env, some) in zip(axes, by_env.items()):
        by_labels = len({row["settings"].get("n_prefs") for row in some}) > 1
        lines = collections.defaultdict(list)
        along, on_axes = ("labels", {"env", "n_prefs"}) if by_labels else ("steps", {"env"})
        for row in some:
            others = (f"{k} {v}" for k, v in row["settings"].items() if k not in on_axes)
            lines[plots.plain(", ".join(others))].append(row)
        for name, line in lines.items():
            (_against_labels if by_labels else _against_steps)(panel, name, line)
        panel.set(title=plots.plain(env), xlabel=along, ylabel="true return")
        if any(lines):
            panel.legend(fontsize="small")
    return plots.png(figure)


def _against_labels(panel: Any, name: str, line: list[dict[str, Any]]) -> None:
    (drawn,) = panel.plot(*zip(*((row["labels"], row["mean"]) for row in line)), "o-", label=name)
    runs = [(run["labels"], run["score"]) for row in line for run in row["each"]]
    panel.scatter(*zip(*runs), s=10, alpha=0.4, color=drawn.get_color())


def _against_steps(panel: Any, name: str, line: list[dict[str, Any]]) -> None:
    colour = None
    for run in line[0]["each"]:
        points = [point for point in read_curves(Path(run["folder"])) if "return/true" in point]
        xs, ys = ([point[key] for point in points] for key in ("step", "return/true"))
        (drawn,) = panel.plot(xs, ys, color=colour, alpha=0.7, label=None if colour else name)
        colour = drawn.get_color()
