"""The command line's grammar. The training flags come from the fields of `Config`."""

from __future__ import annotations

import argparse
import dataclasses
import json
from typing import Any, Iterable, Sequence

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
# What a run can change in mid-course: where it runs, how much memory it takes, and its length.
RESUME_FLAGS = """device a2c_device train_device threads debug cluster n_actors cluster_timeout n_envs
    n_steps batch_pairs max_prefs clips_on million_timesteps n_prefs host port instructions run_ahead
    render_episodes env_timeout env teacher_timeout""".split()  # noqa: SIM905
# What only tunes a learner or a network, and so is left to --help_all.
TUNING_FLAGS = """log_interval policy_ckpt_interval policy_torso env_groups n_steps optimizer
    lr_zero_million_timesteps ent_fades value_coef gae_lambda overlap ppo_epochs ppo_minibatches ppo_clip
    label_decay_steps last_label_at max_segs lease_seconds reward_torso batchnorm center_frames
    batch_pairs reward_predictor_learning_rate dropout sparsity_penalty dead_zone clips_on
    reward_predictor_ckpt_interval""".split()  # noqa: SIM905

_SOURCE = "a folder of .npz files and videos, one such file, or a LeRobot or Minari data set"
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
    parser = _parser(shows_all="--help_all" in argv)[1][mode]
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
    try:
        value = json.loads(text)
    except ValueError as error:
        value = error
    if not isinstance(value, dict):
        cause = f" ({value})" * isinstance(value, ValueError)
        raise argparse.ArgumentTypeError(
            f"""give a JSON object, as in '{{"size": 8}}', not {text}{cause}"""
        )
    return value


def _parser(
    shows_all: bool = False,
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
        )

    def add_run_mode(
        name: str, text: str, settings: Iterable[str], usage: str = "RUN_DIR"
    ) -> argparse.ArgumentParser:
        mode = add_mode(name, text, usage)
        mode.add_argument("run_dir", metavar="RUN_DIR", help="a run's folder")
        _add_settings(mode, settings, with_defaults=False)
        return mode

    for name, text in TRAINING_MODES.items():
        default = {
            config.WITH_PREFERENCES: config.DEFAULT_ENV,
            config.PRETRAIN: "that of the labels",
        }.get(name)
        mode = add_mode(name, text, "[ENV]" if default else "ENV")
        text = FIELDS["env"].metadata["help"] + f" (default: {default})" * bool(default)
        mode.add_argument("env", metavar="ENV", nargs="?", default=None, help=text)
        mode.add_argument(
            "--config",
            metavar="FILE",
            help="settings as YAML or JSON, under the flags' names; flags outweigh them",
        )
        mode.add_argument(
            "--help_all", action="help", help="also show the flags that tune the models"
        )
        names = (name for name in FIELDS if name not in ("mode", "env"))
        _add_settings(mode, names, hidden=() if shows_all else TUNING_FLAGS)

    add_run_mode("resume", "carry on an interrupted or crashed run", RESUME_FLAGS)
    mode = add_run_mode(
        "evaluate", "score the saved policy on the true reward", ("seed", "device", "debug", "env")
    )
    mode.add_argument("--episodes", type=int, metavar="N", help="episodes to play (default: 100)")
    mode.add_argument(
        "--video", metavar="FILE", help="also film an episode, with the predicted reward"
    )
    mode.add_argument("--json", action="store_true", help="print the result as JSON")
    add_run_mode(
        "label",
        "serve the page for a run's stored clips, without training",
        ("host", "port", "instructions", "repeat_share", "lease_seconds", "max_segs", "debug"),
    )
    mode = add_run_mode(
        "export_prefs", "write a run's labels as a table", ("debug",), "RUN_DIR FILE"
    )
    mode.add_argument("file", metavar="FILE", help="a .jsonl or .csv file")

    mode = add_mode(
        "import_episodes", "make a run with no simulator from recorded episodes", "SOURCE RUN_DIR"
    )
    mode.add_argument("source", metavar="SOURCE", help=_SOURCE)
    mode.add_argument(
        "run_dir", metavar="RUN_DIR", help="a new folder, or a run that was made this way"
    )
    mode.add_argument(
        "--fps", type=float, metavar="X", help="steps a second (default: the episodes' own, or 15)"
    )
    mode.add_argument(
        "--draw",
        metavar="MODULE:FUNCTION",
        help="turns an observation and an action into a picture",
    )
    _add_settings(
        mode,
        (
            "clip_steps",
            "frame_size",
            "frame_stack",
            "reward_model",
            "observation_keys",
            "instructions",
            "seed",
            "debug",
        ),
    )
    mode = add_run_mode(
        "import_prefs", "add the labels of a file to a run", ("debug",), "RUN_DIR FILE"
    )
    mode.add_argument("file", metavar="FILE", help="a .csv or .jsonl file")
    mode = add_run_mode(
        "inspect",
        "write report.html, on how good the reward is and where it errs",
        ("device", "debug"),
    )
    mode.add_argument("--json", action="store_true", help="print the figures as JSON")
    mode = add_run_mode(
        "export", "write the reward and the policy as ONNX", ("debug",), "RUN_DIR FOLDER"
    )
    mode.add_argument("folder", metavar="FOLDER", help="where reward.onnx and policy.onnx go")

    mode = add_run_mode(
        "score", "score episodes with a run's reward", ("device", "debug"), "RUN_DIR SOURCE FILE"
    )
    mode.add_argument("source", metavar="SOURCE", help=_SOURCE)
    mode.add_argument("file", metavar="FILE", help="a .csv or .parquet file to write")
    mode.add_argument(
        "--per_step", action="store_true", help="write a row for each step, not for each episode"
    )

    study = add_mode(
        "study", "run a config file in which lists span a grid", "FILE --log_dir FOLDER"
    )
    study.add_argument("file", metavar="FILE", help="settings as YAML or JSON")
    study.add_argument(
        "--log_dir",
        required=True,
        metavar="FOLDER",
        help="for the runs; given again, it carries on",
    )
    study.add_argument("--jobs", type=int, metavar="N", help="runs at a time (default: 1)")
    compare = add_mode("compare", "one table and one plot of runs or studies", "FOLDER...")
    compare.add_argument("folders", nargs="+", metavar="FOLDER", help="a run, or a folder of runs")
    compare.add_argument(
        "--output",
        metavar="FOLDER",
        help="for the CSV file and the plot (default: the first FOLDER)",
    )
    compare.add_argument("--json", action="store_true", help="print the table as JSON")
    for mode in (study, compare):
        mode.add_argument(
            "--episodes", type=int, metavar="N", help="episodes to score each run on (default: 30)"
        )
        _add_settings(mode, ("debug",))
    return parser, modes.choices


def _add_settings(
    parser: argparse.ArgumentParser,
    names: Iterable[str],
    with_defaults: bool = True,
    hidden: Sequence[str] = (),
) -> None:
    groups: dict[str, Any] = {}
    for name in names:
        about, kind, group = FIELDS[name].metadata, config.type_of(name), _GROUPS[name]
        if group not in groups:
            groups[group] = parser.add_argument_group(group)
        add = groups[group].add_argument
        only = (
            "with --{} {}: ".format(about["only"][0], " or ".join(about["only"][1]))
            if about["only"]
            else ""
        )
        text = (only + about["help"] + _defaults(name) * with_defaults).replace("%", "%%")
        text, off = [argparse.SUPPRESS] * 2 if name in hidden else (text, f"turn --{name} off")
        if kind is not bool:
            metavar = {int: "N", float: "X", str: "TEXT", dict: "JSON"}[kind]
            add(
                f"--{name}", type=_json_object if kind is dict else kind, metavar=metavar, help=text
            )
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
