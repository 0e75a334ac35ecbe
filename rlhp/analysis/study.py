"""A study: one run for each combination of the lists in a config file, each in a process of its own."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rlhp.analysis import comparison
from rlhp.config import GATHER, WITH_PREFERENCES, files
from rlhp.core.bundle import FORMAT
from rlhp.run import folder as folders
from rlhp.run.metadata import read_settings
from rlhp.system.commands import child_environment, command
from rlhp.system.errors import RunError, UsageError
from rlhp.system.files import OWNER_ONLY, write_json
from rlhp.system.printing import Reminder
from rlhp.system.processes import CORES_VARIABLE, usable_cores
from rlhp.system.signals import Stop
from rlhp.training import parts, preflight

log = logging.getLogger(__name__)
MAX_RUNS, MAX_NAME, REMINDER_SECONDS = 10_000, 100, 60


def grid_of(stored: dict[str, Any], path: Path) -> tuple[list[str], list[dict[str, Any]]]:
    """The settings that vary, and those of each run."""
    for name in ("log_dir", "run_name"):
        if stored.get(name) and "spec" not in stored:
            raise UsageError(f"In {path}: a study names its runs' folders itself. Remove {name}.")
    lists = {
        name: value
        for name, value in stored.items()
        if isinstance(value, list)
        and name not in files.METADATA_KEYS
        and (name != "observation_keys" or all(isinstance(item, list) for item in value))
    }
    cells = list(itertools.islice(itertools.product(*lists.values()), MAX_RUNS + 1))
    if not 0 < len(cells) <= MAX_RUNS:
        raise UsageError(f"In {path}: the lists must span from 1 to {MAX_RUNS:,} runs.")
    each = (files.settings_in({**stored, **dict(zip(lists, cell))}, path) for cell in cells)
    return list(lists), list(each)


def _kind_of(settings: dict[str, Any]) -> str:
    return json.dumps({name: value for name, value in settings.items() if name != "seed"})


def _in_effect(cells: list[dict[str, Any]], is_a_runs_own: bool) -> list[dict[str, Any]]:
    """A run is not given a setting that only other runs of the study read. One that none reads is
    left for the runs to refuse, unless the file is a run's own, which names every setting."""
    kinds = {kind: json.loads(kind) for kind in map(_kind_of, cells)}
    read = {kind: preflight.in_effect(settings, settings) for kind, settings in kinds.items()}
    optional = set(cells[0]) if is_a_runs_own else set().union(*read.values())
    each = (
        {
            k: x
            for k, x in cell.items()
            if k == "seed" or k in read[_kind_of(cell)] or k not in optional
        }
        for cell in cells
    )
    return list({json.dumps(cell): cell for cell in each}.values())


def study(path: Path, folder: Path, jobs: int = 1, episodes: int | None = None) -> list[Path]:
    """Return the runs' folders. Ctrl-C saves those under way, then raises `KeyboardInterrupt`."""
    if jobs < 1:
        raise UsageError(f"--jobs must be above 0, not {jobs}.")
    varied, cells = grid_of(read_settings(path), path)
    cells = _in_effect(cells, is_a_runs_own="spec" in read_settings(path))
    for kind in set(map(_kind_of, cells)):
        settings = json.loads(kind)
        may_ask = settings.get("mode", WITH_PREFERENCES) in (WITH_PREFERENCES, GATHER)
        if may_ask and preflight.without_folder(settings).config.asks_people:
            raise UsageError(
                f"In {path}: a study cannot wait for people. Add `synthetic_prefs: true`, or a teacher."
            )
    folders.require_free(folder, False, for_a_study=True)
    stop = Stop()
    with folders.made(folder), folders.locked(folder), stop.on_signals():
        runs = _named(folder, varied, cells)
        cores = math.ceil(usable_cores() / min(jobs, len(runs)))
        with ThreadPoolExecutor(jobs) as pool:
            outcomes = list(pool.map(lambda run: _carry_out(run, runs[run], cores, stop), runs))
    if stop.requested:
        log.info("To carry on: %s", command("study", path, "--log_dir", folder))
        raise KeyboardInterrupt
    failed = [run.name for run, is_done in zip(runs, outcomes) if not is_done]
    if failed:
        raise RunError(
            f"{len(failed)} of {len(runs)} runs failed: {', '.join(failed)}. The same command tries them again."
        )
    for run in runs:
        if folders.read_config(run)[0].trains_policy:
            comparison.score(run, episodes)
    return list(runs)


def _named(
    folder: Path, varied: list[str], cells: list[dict[str, Any]]
) -> dict[Path, dict[str, Any]]:
    """A run is known by its settings, so a changed file never passes an old run off as a new one."""
    index = folder / comparison.STUDY
    known = files.read_mapping(index).get("runs", {}) if index.exists() else {}
    runs = {}
    for cell in cells:
        alike = [name for name, settings in known.items() if settings == cell]
        name = next((name for name in alike if not _was_edited(folder / name)), None)
        if name is None:
            if alike:
                log.info(
                    "A constant of your own part has changed since %s, so it is run anew.",
                    alike[-1],
                )
            stem = _name_of(varied, cell)
            free = (stem + f"-{number}" * (number > 1) for number in itertools.count(1))
            name = next(name for name in free if name not in known and not (folder / name).exists())
        known[name] = runs[folder / name] = cell
    write_json(index, {"format": FORMAT, "varied": varied, "runs": known}, OWNER_ONLY)
    return runs


def _name_of(varied: list[str], cell: dict[str, Any]) -> str:
    """The seed comes last, and is never cut off."""
    words = ",".join(f"{key}={cell[key]}" for key in varied if key != "seed" and key in cell)
    seed = f"seed={cell['seed']}" if "seed" in varied else ""
    return ",".join(filter(None, [re.sub(r"[^\w.=,-]+", "_", words)[:MAX_NAME], seed])) or "run"


def _was_edited(run: Path) -> bool:
    """Whether a part of the user's own now has other constants than that run stored."""
    if not (run / folders.CONFIG).exists():
        return False
    stored = folders.read_metadata(run)
    chosen = parts.chosen(stored.config).items()
    own = {name: x.constants() for name, x in chosen if not x.__module__.startswith("rlhp.")}
    then, now = comparison.numbers_in(stored.constants), comparison.numbers_in(own)
    return any(then.get(name, value) != value for name, value in now.items())


def _carry_out(run: Path, settings: dict[str, Any], cores: int, stop: Stop) -> bool:
    if stop.requested or (folders.read_summary(run) or {}).get("status") == "finished":
        return True
    run.mkdir(exist_ok=True)
    words: list[Any] = ["resume", run]
    if not (run / folders.CONFIG).exists():
        write_json(run / "settings.json", settings, OWNER_ONLY)
        mode = settings.get("mode", WITH_PREFERENCES)
        words = [mode, "--config", run / "settings.json", "--log_dir", run]
    log.info("Running %s.", run.name)
    program = [sys.executable, "-m", "rlhp.cli.study_child", *map(str, words)]
    (run / "output.txt").touch(OWNER_ONLY)  # it may get the page's token
    environment = {**child_environment(), CORES_VARIABLE: str(cores)}
    with (run / "output.txt").open("ab") as output:
        process = subprocess.Popen(
            program, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output
        )
    reminder, is_ending = Reminder(REMINDER_SECONDS), False
    while process.poll() is None:
        if stop.requested and not is_ending:
            is_ending = True
            process.terminate()
        if reminder.is_due():
            log.info("%s: %s", run.name, _last_line(run))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
    assert process.stdin
    process.stdin.close()
    if process.returncode and not stop.requested:
        log.warning("%s failed: %s", run.name, _last_line(run))
    return not process.returncode


def _last_line(run: Path) -> str:
    return "".join((run / "output.txt").read_text(errors="replace").splitlines()[-1:])
