"""What each mode of the command does. Each imports what it needs, so that the others start quickly."""

from __future__ import annotations

import logging
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from rlhp.cli.flags import OTHER_MODES, TRAINING_MODES
from rlhp.cli.outcome import EXIT_STATUS
from rlhp.config import FIELDS, PRETRAIN, WITH_PREFERENCES, check_setting
from rlhp.system import user_code
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.system.printing import say

if TYPE_CHECKING:
    from rlhp.cluster.task import Task
    from rlhp.run.plan import Plan

log = logging.getLogger("rlhp")


def run(mode: str, **given: Any) -> int:
    settings = FIELDS if mode in TRAINING_MODES else OTHER_MODES[mode][1].split()
    for name, value in given.items():
        if name in settings:
            check_setting(name, value)
    if mode in TRAINING_MODES:
        return _train({"mode": mode, **given})
    return _MODES[mode](**given) or 0


def _train(given: dict[str, Any]) -> int:
    from rlhp.cluster import launch
    from rlhp.cluster.task import FROM_ENVIRONMENT, find_task
    from rlhp.run.metadata import with_config_file
    from rlhp.training import preflight

    given = with_config_file(given)
    if "env" not in given and given["mode"] not in (WITH_PREFERENCES, PRETRAIN):
        raise UsageError(
            f"{given['mode']} needs an environment, as in `{command(given['mode'], 'CartPole-v1')}`."
        )
    task = find_task(given)
    if task:
        given = {"cluster": FROM_ENVIRONMENT, **given, "job": task.job, "task_index": task.index}
        if task.job != "train":
            return EXIT_STATUS[launch.as_task(preflight.without_folder(given), task)]
    return _launch(preflight.new_run(given), task)


def _resume(run_dir: Path, **settings: Any) -> int:
    from rlhp.cluster.task import ACCESS_SETTINGS, find_task
    from rlhp.training import preflight

    if settings.keys() & ACCESS_SETTINGS:  # either takes the place of what the run had
        settings = {**ACCESS_SETTINGS, **settings}
    planned = preflight.resumed_run(run_dir, settings)
    return _launch(planned, find_task(vars(planned.config)))


def _launch(planned: Plan, task: Task | None) -> int:
    from rlhp.cluster.launch import launch

    status = launch(planned, task)["status"]
    if status == "finished" and planned.config.trains_policy:
        log.info("To score the policy: %s", command("evaluate", planned.folder))
    elif status == "interrupted":
        log.info("To carry on: %s", command("resume", planned.folder))
    return EXIT_STATUS[status]


def _go_back(run_dir: Path, lesson: int | None = None, debug: bool = False) -> None:
    from rlhp.run.kept import go_back

    text = (
        "The run has the policy and the reward of lesson %d again. Every label and lesson is kept."
    )
    log.info(text, go_back(run_dir, lesson))


def _evaluate(run_dir: Path, json: bool = False, **options: Any) -> None:
    from rlhp.analysis.evaluation import as_text, evaluate

    result = evaluate(run_dir, **options)
    say(dumps(result) if json else as_text(result))


def _label(run_dir: Path, **settings: Any) -> int:
    from rlhp.training.browsing import browse

    return EXIT_STATUS[browse(run_dir, settings)]


def _export_prefs(run_dir: Path, file: Path, debug: bool = False) -> None:
    from rlhp.feedback.label_export import export
    from rlhp.importers.loading import labels_in

    with labels_in(run_dir) as store:
        log.info("Wrote %d labels to %s.", export(store, file), file)


def _import_episodes(
    source: str, run_dir: Path, fps: float | None = None, draw: str | None = None, **settings: Any
) -> None:
    from rlhp.importers.into_run import import_episodes

    function = None if draw is None else user_code.find(draw)
    count = import_episodes(source, run_dir, settings, fps, function)
    log.info("Imported %d new episodes. To label them: %s", count, command("label", run_dir))


def _import_prefs(run_dir: Path, file: Path, debug: bool = False) -> None:
    from rlhp.importers.into_run import import_prefs

    text = "Added %(added)d labels, and changed %(changed)d; %(known)d were there already."
    log.info(text, import_prefs(run_dir, file))


def _inspect(run_dir: Path, json: bool = False, **settings: Any) -> None:
    from rlhp.analysis.inspection import inspect

    figures = inspect(run_dir, **settings)
    text = "No label that names a winner was held out."
    if figures["held_out_labels"]:
        text = (
            "Held-out accuracy {held_out_accuracy:.0%} on {held_out_labels} labels (95% interval "
            "{held_out_interval[0]:.0%} to {held_out_interval[1]:.0%}); the commoner side has {commoner_side:.0%}."
        ).format(**figures)
    parts = ["{share:5.0%}  {text} ({sureness})".format(**x) for x in figures["explanation"]]
    lines = [text, *parts, figures["explanation_note"], f"Wrote {figures['report']}."]
    say(dumps(figures) if json else "\n".join(lines))


def _score(run_dir: Path, source: str, file: Path, **options: Any) -> None:
    from rlhp.analysis.scoring import score

    log.info("Wrote %d rows to %s.", len(score(run_dir, source, file, **options)["score"]), file)


def _export(run_dir: Path, folder: Path, debug: bool = False) -> None:
    from rlhp.export.onnx_files import export

    log.info("Wrote %s.", " and ".join(map(str, export(run_dir, folder, debug))))


def _study(file: Path, log_dir: Path, debug: bool = False, **options: Any) -> None:
    from rlhp.analysis.study import study

    runs = study(file, log_dir, **options)
    log.info("All %d runs are done. To compare them: %s", len(runs), command("compare", log_dir))


def _compare(folder: list[Path], json: bool = False, debug: bool = False, **options: Any) -> None:
    from rlhp.analysis.comparison import as_text, compare

    result = compare(folder, **options)
    say(dumps(result) if json else as_text(result))
    log.info("Wrote %s and %s.", result["csv"], result["plot"])


def _secret(file: Path) -> None:
    from rlhp.cluster.task import usage_errors
    from tf1compat import make_secret

    with usage_errors():
        make_secret(file)
    log.info("Wrote %s. Copy it to each host with `scp -p`, and give it as --cluster_secret.", file)


_MODES: dict[str, Callable[..., int | None]] = {
    "resume": _resume,
    "go_back": _go_back,
    "evaluate": _evaluate,
    "label": _label,
    "export_prefs": _export_prefs,
    "import_episodes": _import_episodes,
    "import_prefs": _import_prefs,
    "inspect": _inspect,
    "export": _export,
    "score": _score,
    "study": _study,
    "compare": _compare,
    "secret": _secret,
}
