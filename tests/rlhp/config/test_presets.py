import dataclasses
import json

import pytest

from rlhp.core.specs import EnvSpec
from rlhp.run.metadata import with_config_file
from rlhp.system.errors import UsageError
from rlhp.training import preflight
from tests.rlhp.fakes import DOT, PONG, config_for

ARM = EnvSpec("arm", "other", 2, vector_size=10, continuous=True)


@pytest.mark.parametrize(
    "spec, algo",
    [
        (DOT, "dqn"),
        (dataclasses.replace(DOT, choices=(2, 3)), "dqn"),
        (ARM, "sac"),
        (dataclasses.replace(ARM, unbounded=True), "ppo"),
        (PONG, "qlambda"),
    ],
)
def test_the_spaces_choose_the_learner_and_no_known_name_changes_anything(spec, algo):
    names = ["Other-v0", "Hopper-v5", "CartPole-v1", "MountainCar-v0", "Pendulum-v1", DOT.name]
    names += [f"{game}NoFrameskip-v4" for game in ("Pong", "Enduro", "Breakout")]
    configs = [config_for(dataclasses.replace(spec, name=name)) for name in names]
    assert configs[0].algo == algo and all(config == configs[0] for config in configs)


def test_four_times_the_features_halve_the_learning_rate_of_a_large_body():
    bodies = (dataclasses.replace(ARM, vector_size=size) for size in (3, 20, 80, 320))
    assert [config_for(x).lr for x in bodies] == pytest.approx([1e-3, 1e-3, 5e-4, 2.5e-4])


def test_fewer_labels_come_in_fewer_sittings():
    assert [config_for(ARM, n_prefs=count).sittings for count in (40, 140, 900)] == [4, 6, 12]


def test_the_learner_does_not_change_the_labels():
    assert {config_for(ARM, algo=algo).n_prefs for algo in ("sac", "ppo", "a2c")} == {300}


@pytest.mark.parametrize(
    "given, way_out",
    [
        ({"optimizer": "adam"}, "--algo a2c or ppo"),
        ({"algo": "a2c", "ppo_epochs": 2}, "--algo ppo"),
        ({"algo": "ppo", "batch_size": 8}, "--algo sac or dqn"),
        ({"teacher_mistakes": 0.1}, "--teacher mistaken"),
        ({"teacher": "coarse", "teacher_mistakes": 0.3}, "--teacher mistaken"),
        ({"dropout": 0.5}, "--reward_model network"),
        ({"teacher": "coarse", "teacher_timeout": 5.0}, "--teacher package.module:function"),
        ({"policy_torso": "deep"}, "without images"),
        ({"reward_model": "network", "batchnorm": True}, "without images"),
        ({"env": "Pong-v4", "batchnorm": True}, "--reward_model network"),
        ({"run_ahead": True}, "it is for people"),
        ({"port": 0}, "--render_episodes"),
        ({"cluster_timeout": 5.0}, "--cluster ps"),
        ({"mode": "train_policy_with_original_rewards"}, "in this run of train_policy_with_orig"),
        ({"pair_selection": "events"}, "reads images"),
        ({"algo": "json:JSONDecoder"}, "must be a subclass of rlhp.parts.Learner"),
        ({"algo": "rlhp.parts:Learner"}, "lacks act, learn, load, observe, state"),
        ({"env": "Pong-v4", "reward_model": "linear"}, "reads no images"),
        ({"env": "MountainCarContinuous-v0", "algo": "dqn"}, "takes choices alone"),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused_with_the_way_out(tmp_path, given, way_out):
    with pytest.raises(UsageError, match=way_out):
        preflight.new_run({"synthetic_prefs": True, "log_dir": str(tmp_path), **given})


def test_resuming_checks_the_parts_too(dot_run):
    with pytest.raises(UsageError, match="reads images"):
        preflight.resumed_run(dot_run, {"pair_selection": "events"})


def test_a_runs_own_settings_start_another_although_they_name_every_flag(tmp_path):
    first = preflight.new_run({"teacher": "coarse", "log_dir": str(tmp_path / "first")})
    first.folder.mkdir()
    first.lay_out()
    file = first.folder / "config.json"
    again = preflight.new_run(
        with_config_file({"config": file, "log_dir": str(tmp_path / "again")})
    )
    assert "ppo_clip" in json.loads(file.read_text())
    assert dataclasses.replace(again.config, log_dir=first.config.log_dir) == first.config
