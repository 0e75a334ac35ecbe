"""The command line's grammar. The training flags come from the fields of `Config`."""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

from rlhp import config
from rlhp.config import FIELDS, presets
from rlhp.core import VERSION

TRAINING_MODES = {
    config.WITH_PREFERENCES: "the main job: learn a reward from labels, and a policy from that",
    config.WITH_TRUE_REWARDS: "the same learner on the true reward",
    config.GATHER: "collect labels on an untrained policy, then stop",
    config.PRETRAIN: "train the predictors on --load_prefs_dir, then stop",
}
ORIGINAL_FLAGS = """synthetic_prefs n_envs million_timesteps n_initial_prefs n_initial_epochs max_prefs
    max_segs load_prefs_dir load_reward_predictor_ckpt_dir load_policy_ckpt_dir dropout batchnorm
    reward_predictor_learning_rate reward_predictor_ckpt_interval policy_ckpt_interval lr ent_coef
    lr_zero_million_timesteps seed log_interval log_dir run_name render_episodes debug test_mode
    help""".split()  # noqa: SIM905
CHART_FLAGS = " ".join(vars(config.ChartSettings()))
# What a run can change in mid-course: where it runs, how much memory it takes, and its length.
RESUME_FLAGS = """device a2c_device train_device threads debug cluster n_actors cluster_timeout n_envs
    n_steps batch_pairs max_prefs clips_on million_timesteps n_prefs host port instructions run_ahead
    render_episodes env_timeout env teacher teacher_timeout cluster_secret expose_cluster"""
# What only tunes a learner or a network, and so is left to --help_all.
TUNING_FLAGS = """log_interval policy_ckpt_interval policy_torso env_groups n_steps optimizer
    lr_zero_million_timesteps ent_fades value_coef gae_lambda overlap ppo_epochs ppo_minibatches ppo_clip
    label_decay_steps last_label_at last_prefs max_segs lease_seconds memory colour batchnorm center_frames
    batch_pairs reward_predictor_learning_rate dropout clips_on
    reward_predictor_ckpt_interval""".split()  # noqa: SIM905

_RUN = {"RUN_DIR": "a run's folder"}
_SOURCE = {
    "SOURCE": "a folder of .npz files and videos, one such file, or a LeRobot or Minari data set"
}
_SCORED_ON = {"--episodes N": "episodes to score each run on (default: 30)"}
# Each other mode: what it does, the settings that it takes, and its own arguments with their help.
# fmt: off
OTHER_MODES = {
    "resume": ("carry on a run, or teach it more", f"{RESUME_FLAGS} pictures {CHART_FLAGS}", {
        **_RUN,
        "--new_goal": "set the labels so far aside, and ask for new ones",
        "--keep_all_labels": "undo that: learn from every label again"}),
    "go_back": ("return to the policy and reward of an earlier lesson", "debug", {
        **_RUN, "--lesson N": "its number, from 1 (default: the one before the present)"}),
    "evaluate": ("score the saved policy by the true reward and the numbers in info", "seed device threads debug env", {
        **_RUN,
        "--episodes N": "episodes to play (default: 100)",
        "--policy MODULE:FUNCTION": "also score your own controller, on the same episodes",
        "--max_steps N": "after which an episode is cut off (default: 27,000)",
        "--video FILE": "also film an episode, with the predicted reward",
        "--json": "print the result as JSON"}),
    "label": (
        "serve the page for a run's stored clips, without training",
        f"host port instructions repeat_share lease_seconds max_segs debug {CHART_FLAGS}", _RUN),
    "export_prefs": ("write a run's labels as a table", "debug", {**_RUN, "FILE": "a .jsonl or .csv file"}),
    "import_episodes": (
        "make a run with no simulator from recorded episodes",
        f"clip_steps frame_size frame_stack reward_model observation_keys instructions seed debug {CHART_FLAGS}", {
        **_SOURCE,
        "RUN_DIR": "a new folder, or a run that was made this way",
        "--fps X": "steps a second (default: the episodes' own, or 15)",
        "--draw MODULE:FUNCTION": "turns an observation and an action into a picture"}),
    "import_prefs": ("add the labels of a file to a run", "debug", {**_RUN, "FILE": "a .csv or .jsonl file"}),
    "inspect": ("write report.html, on how good the reward is and where it errs", "device debug", {
        **_RUN, "--json": "print the figures as JSON"}),
    "export": ("write the reward and the policy as ONNX", "debug", {
        **_RUN, "FOLDER": "where reward.onnx and policy.onnx go"}),
    "score": ("score episodes with a run's reward", "device debug", {
        **_RUN, **_SOURCE,
        "FILE": "a .csv or .parquet file to write",
        "--per_step": "write a row for each step, not for each episode"}),
    "study": ("run a config file in which lists span a grid", "debug", {
        "FILE": "settings as YAML or JSON",
        "--log_dir FOLDER": "for the runs; given again, it carries on",
        "--jobs N": "runs at a time (default: 1)", **_SCORED_ON}),
    "compare": ("one table and one plot of runs or studies", "debug", {
        "FOLDER...": "a run, or a folder of runs",
        "--output FOLDER": "for the CSV file and the plot (default: the first FOLDER)",
        "--json": "print the table as JSON", **_SCORED_ON}),
    "secret": ("make the secret that a cluster on several hosts needs", "", {"FILE": "a new file"}),
}
# fmt: on
_TYPES: dict[str, Any] = {"N": int, "X": float, "RUN_DIR": Path, "FILE": Path, "FOLDER": Path}
_GROUPS = {
    field.name: str(kind.__doc__) for kind in config.SECTIONS for field in dataclasses.fields(kind)
}


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """Return `mode` and whatever else the user gave; defaults are filled in later."""
    argv = list(argv)
    mode = next((word for word in argv if word in TRAINING_MODES), None)
    if mode is None or (argv[0] != mode and not argv[0].startswith("-")):
        parser, modes = _parser()
        known = modes.get(argv[0]) if argv else None
        return vars(parser.parse_args([_expand(word, known) for word in argv] if known else argv))
    # As in the original, flags may stand anywhere: before the mode, or between it and ENV.
    argv.remove(mode)
    parser = _parser()[1][mode]
    if {"-h", "--help", "--help_all"} & set(
        argv
    ):  # only then, since the parts take a while to import
        from rlhp.training.parts import readers_of

        parser = _parser("--help_all" in argv, readers_of)[1][mode]
    given = vars(parser.parse_intermixed_args([_expand(word, parser) for word in argv]))
    return {"mode": mode, **{name: value for name, value in given.items() if value is not None}}


def _expand(word: str, parser: argparse.ArgumentParser) -> str:
    """A prefix of one of the original's flags means that flag, even where another of ours shares it."""
    prefix, equals, value = word[2:].partition("=")
    names = [flag[2:] for flag in parser._option_string_actions if flag.startswith(f"--{prefix}")]
    originals = [name for name in names if name in ORIGINAL_FLAGS]
    is_meant = word.startswith("--") and prefix not in names and len(originals) == 1
    return f"--{originals[0]}{equals}{value}" if is_meant else word


def _json_object(text: str) -> dict[str, Any]:
    wanted = f"""give a JSON object, as in '{{"size": 8}}', not {text}"""
    try:
        value = json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{wanted} ({error})") from None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(wanted)
    return value


def _parser(
    shows_all: bool = False,
    readers: Callable[[str], str] = lambda name: "",
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="rlhp",
        description="Teach an agent by saying which of two clips is better.",
        epilog="`rlhp MODE --help` lists a mode's flags.",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    modes = parser.add_subparsers(dest="mode", metavar="MODE", required=True)

    def add_mode(name: str, text: str, usage: str) -> argparse.ArgumentParser:
        return modes.add_parser(
            name,
            help=text,
            description=text,
            usage=f"rlhp {name} {usage} [flags]",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )

    envs = {config.WITH_PREFERENCES: config.DEFAULT_ENV, config.PRETRAIN: "that of the labels"}
    for name, text in TRAINING_MODES.items():
        default = envs.get(name)
        mode = add_mode(name, text, "[ENV]" if default else "ENV")
        text = FIELDS["env"].metadata["help"] + f" (default: {default})" * bool(default)
        mode.add_argument("env", metavar="ENV", nargs="?", default=None, help=text)
        text = "settings as YAML or JSON, under the flags' names; flags outweigh them"
        mode.add_argument("--config", metavar="FILE", help=text)
        text = "also show the flags that tune the models"
        mode.add_argument("--help_all", action="help", help=text)
        names = (name for name in FIELDS if name not in ("mode", "env"))
        _add_settings(mode, names, hidden=() if shows_all else TUNING_FLAGS, readers=readers)

    for name, (text, settings, arguments) in OTHER_MODES.items():
        required = [x for x in arguments if not x.startswith("--") or x == "--log_dir FOLDER"]
        mode = add_mode(name, text, " ".join(required))
        for argument, text in arguments.items():
            _add_argument(mode, argument, text, argument in required)
        _add_settings(mode, settings.split(), with_defaults=name == "import_episodes")
    return parser, modes.choices


def _add_argument(parser: argparse.ArgumentParser, usage: str, text: str, required: bool) -> None:
    """`usage` is `--flag`, `--flag VALUE`, `VALUE` or `VALUE...`."""
    name, *_ = words = usage.rstrip(".").split()
    how: dict[str, Any] = {"type": _TYPES.get(words[-1], str), "metavar": words[-1]}
    if not name.startswith("--"):
        name, how["nargs"] = name.lower(), "+" if usage.endswith("...") else None
    else:
        how = {**how, "required": required} if len(words) > 1 else {"action": "store_true"}
    parser.add_argument(name, help=text, **how)


def _add_settings(
    parser: argparse.ArgumentParser,
    names: Iterable[str],
    with_defaults: bool = True,
    hidden: Sequence[str] = (),
    readers: Callable[[str], str] = lambda name: "",
) -> None:
    groups: dict[str, Any] = {}
    for name in names:
        about, kind, group = FIELDS[name].metadata, config.type_of(name), _GROUPS[name]
        if group not in groups:
            groups[group] = parser.add_argument_group(group)
        add = groups[group].add_argument
        text = about["help"] + _defaults(name) * with_defaults
        text = readers(name) + text.replace("%", "%%")
        text, off = [argparse.SUPPRESS] * 2 if name in hidden else (text, f"turn --{name} off")
        if kind is not bool:
            metavar = {int: "N", float: "X", str: "TEXT", dict: "JSON"}[kind]
            read = _json_object if kind is dict else kind
            add(f"--{name}", type=read, metavar=metavar, help=text)
            continue
        add(f"--{name}", action="store_true", help=text)
        if FIELDS[name].default or name in presets.varying():
            add(f"--no_{name}", dest=name, action="store_false", help=off)


def _defaults(name: str) -> str:
    default = FIELDS[name].default
    if name in presets.varying() - {"preset"}:
        return " (default: by preset)"
    silent = default is None or default is False or default == "" or name == "preset"
    return "" if silent else f" (default: {default})"
