import re
import subprocess
import sys

import pytest

from rlhp.cli import flags
from rlhp.config import FIELDS
from tests.commands import MAIN_JOB, ROOT
from tests.rlhp.fakes import PONG, config_for


@pytest.mark.parametrize("name", [name for name in flags.ORIGINAL_FLAGS if name != "help"])
def test_the_originals_flags_work_by_their_shortest_prefix(name):
    others = [other for other in flags.ORIGINAL_FLAGS if other != name]
    prefixes = (name[:length] for length in range(1, len(name)))
    prefix = next((p for p in prefixes if not any(o.startswith(p) for o in others)), name)
    value = [] if FIELDS[name].type == "bool" else ["1"]
    assert set(flags.parse([MAIN_JOB, f"--{prefix}", *value])) == {"mode", name}


def test_no_other_flag_is_taken_for_a_longer_one():
    assert flags.parse(["resume", "run", "--teacher", "coarse"])["teacher"] == "coarse"
    with pytest.raises(SystemExit):
        flags.parse(["resume", "run", "--teacher_t", "5"])


def test_flags_may_stand_anywhere():
    given = flags.parse(["--seed", "3", MAIN_JOB, "--n_envs=2", "Pong-v4", "--no_batchnorm"])
    assert given == {"mode": MAIN_JOB, "env": "Pong-v4", "seed": 3, "n_envs": 2, "batchnorm": False}


@pytest.mark.parametrize(
    "given, initial, budget",
    [
        ({}, 500, 5500),
        ({"n_prefs": 100}, 25, 100),
        ({"n_initial_prefs": 12, "million_timesteps": 0.01}, 12, 13),
        ({"mode": "gather_initial_prefs", "n_initial_prefs": 9000}, 9000, 9000),
    ],
)
def test_label_counts_follow_what_was_given(given, initial, budget):
    config = config_for(PONG, preset="paper", **given)
    assert (config.n_initial_prefs, config.n_prefs) == (initial, budget)


@pytest.mark.parametrize(
    "words, status", [("--help", 0), (f"{MAIN_JOB} --help", 0), (f"{MAIN_JOB} --lr -1", 2), ("", 2)]
)
def test_help_and_bad_flags_need_no_tensorflow(words, status):
    command = [sys.executable, "-X", "importtime", ROOT / "run.py", *words.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert "tensorflow" not in result.stderr and "Traceback" not in result.stderr


def test_help_shows_at_most_80_flags_and_help_all_the_rest(capsys):
    shown = []
    for flag in ("--help", "--help_all"):
        with pytest.raises(SystemExit):
            flags.parse([MAIN_JOB, flag])
        shown.append(set(re.findall(r"^  --(\w+)", capsys.readouterr().out, re.MULTILINE)))
    assert (
        "teacher" in shown[0] and len(shown[0]) <= 80 and shown[1] >= set(FIELDS) - {"mode", "env"}
    )
