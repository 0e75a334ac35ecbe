"""What each mode of the command does. Each imports what it needs, so that the others start quickly."""

from __future__ import annotations

import contextlib
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from rlhp.cli.outcome import EXIT_STATUS
from rlhp.config import PRETRAIN, WITH_PREFERENCES, check_setting
from rlhp.system import importing
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.printing import say

if TYPE_CHECKING:
    from rlhp.cluster.task import Task
    from rlhp.run.plan import Plan

log = logging.getLogger("rlhp")


def run(given: dict[str, Any]) -> int:
    return _MODES.get(given["mode"], _train)(given)


def _train(given: dict[str, Any]) -> int:
    from rlhp.cluster import launch
    from rlhp.cluster.task import FROM_ENVIRONMENT, find_task
    from rlhp.run.metadata import with_config_file
    from rlhp.training import planning

    given = with_config_file(given)
    if "env" not in given and given["mode"] not in (WITH_PREFERENCES, PRETRAIN):
        raise UsageError(
            f"{given['mode']} needs an environment, as in `{command(given['mode'], 'CartPole-v1')}`."
        )
    _settings(given)
    task = find_task(given)
    if task:
        given = {"cluster": FROM_ENVIRONMENT, **given, "job": task.job, "task_index": task.index}
        if task.job != "train":
            return EXIT_STATUS[launch.as_task(planning.without_folder(given), task)]
    return _launch(planning.new_run(given), task)


def _resume(given: dict[str, Any]) -> int:
    from rlhp.cluster.task import find_task
    from rlhp.training import planning

    planned = planning.resumed_run(Path(given["run_dir"]), _settings(given))
    return _launch(planned, find_task(vars(planned.config)))


def _launch(planned: Plan, task: Task | None) -> int:
    from rlhp.cluster.launch import launch

    status = launch(planned, task)["status"]
    if status == "finished" and planned.config.trains_policy:
        log.info("To score the policy: %s", command("evaluate", planned.folder))
    elif status == "interrupted":
        log.info("To carry on: %s", command("resume", planned.folder))
    return EXIT_STATUS[status]


def _settings(given: dict[str, Any], *others: str) -> dict[str, Any]:
    settings = {k: v for k, v in given.items() if k not in ("mode", "run_dir", *others)}
    for name, value in settings.items():
        check_setting(name, value)
    return settings


def _evaluate(given: dict[str, Any]) -> int:
    from rlhp.analysis.evaluation import evaluate

    episodes = given.get("episodes", 100)
    video = Path(given["video"]) if "video" in given else None
    settings = _settings(given, "episodes", "json", "video")
    result = evaluate(Path(given["run_dir"]), episodes, video, **settings)
    text = "{env} after {steps:,} steps: mean return {mean_return:.2f}, deviation {std_return:.2f}"
    text += ", successes {success_rate:.0%}" * ("success_rate" in result)
    say(
        json.dumps(result) if given.get("json") else f"{text.format(**result)}, {episodes} episodes"
    )
    return 0


def _label(given: dict[str, Any]) -> int:
    from rlhp.training.browsing import browse

    return EXIT_STATUS[browse(Path(given["run_dir"]), _settings(given))]


def _export_prefs(given: dict[str, Any]) -> int:
    from rlhp.feedback.label_export import export
    from rlhp.importers.loading import labels_in

    with contextlib.closing(labels_in(given["run_dir"])) as store:
        log.info("Wrote %d labels to %s.", export(store, Path(given["file"])), given["file"])
    return 0


def _import_episodes(given: dict[str, Any]) -> int:
    from rlhp.importers.into_run import import_episodes

    folder = Path(given["run_dir"])
    settings = _settings(given, "source", "fps", "draw")
    draw = importing.find(given["draw"]) if "draw" in given else None
    count = import_episodes(given["source"], folder, settings, given.get("fps"), draw)
    log.info("Imported %d new episodes. To label them: %s", count, command("label", folder))
    return 0


def _import_prefs(given: dict[str, Any]) -> int:
    from rlhp.importers.into_run import import_prefs

    counts = import_prefs(Path(given["run_dir"]), Path(given["file"]))
    log.info(
        "Added {added} labels, and changed {changed}; {known} were there already.".format(**counts)
    )
    return 0


def _inspect(given: dict[str, Any]) -> int:
    from rlhp.analysis.inspection import inspect

    figures = inspect(Path(given["run_dir"]), **_settings(given, "json"))
    text = "No label that names a winner was held out."
    if figures["held_out_labels"]:
        text = (
            "Held-out accuracy {held_out_accuracy:.0%} on {held_out_labels} labels (95% interval "
            "{held_out_interval[0]:.0%} to {held_out_interval[1]:.0%}); the commoner side has {commoner_side:.0%}."
        ).format(**figures)
    say(json.dumps(figures) if given.get("json") else f"{text}\nWrote {figures['report']}.")
    return 0


def _score(given: dict[str, Any]) -> int:
    from rlhp.analysis.scoring import score

    file, settings = Path(given["file"]), _settings(given, "source", "file", "per_step")
    table = score(Path(given["run_dir"]), given["source"], file, "per_step" in given, **settings)
    log.info("Wrote %d rows to %s.", len(table["score"]), file)
    return 0


def _export(given: dict[str, Any]) -> int:
    from rlhp.export.onnx_files import export

    written = export(Path(given["run_dir"]), Path(given["folder"]), given.get("debug", False))
    log.info("Wrote %s.", " and ".join(map(str, written)))
    return 0


def _study(given: dict[str, Any]) -> int:
    from rlhp.analysis.study import study

    runs = study(
        Path(given["file"]), Path(given["log_dir"]), given.get("jobs", 1), given.get("episodes")
    )
    log.info(
        "All %d runs are done. To compare them: %s", len(runs), command("compare", given["log_dir"])
    )
    return 0


def _compare(given: dict[str, Any]) -> int:
    from rlhp.analysis.comparison import compare
    from rlhp.training.status.display import comparison_table

    output = Path(given["output"]) if "output" in given else None
    result = compare([Path(name) for name in given["folders"]], given.get("episodes"), output)
    say(json.dumps(result) if given.get("json") else comparison_table(result["rows"]))
    log.info("Wrote %s and %s.", result["csv"], result["plot"])
    return 0


_MODES: dict[str, Callable[[dict[str, Any]], int]] = {
    function.__name__[1:]: function
    for function in (
        *(_resume, _evaluate, _label, _export_prefs, _import_episodes, _import_prefs),
        *(_inspect, _score, _export, _study, _compare),
    )
}
