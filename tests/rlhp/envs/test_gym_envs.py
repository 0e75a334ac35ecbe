import contextlib
import ctypes.util
import dataclasses
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from rlhp import envs
from rlhp.config import EnvSettings
from rlhp.envs.gyms.adapter import Adapter
from rlhp.envs.player import Player
from rlhp.envs.spaces import Actions, Observations, describe
from rlhp.system.errors import UsageError
from tests.commands import ROOT, is_alive, wait_for
from tests.rlhp.envs import samples
from tests.rlhp.envs.samples import spaces
from tests.rlhp.fakes import config_for, spec_of

HOME = samples.__name__


@pytest.mark.parametrize("name", ["Guess", "OldGuess"])
def test_both_apis_step_end_and_render_alike(name):
    spec = spec_of(f"{HOME}:{name}", pictures=True)
    assert (spec.vector_size, spec.n_actions, spec.fps) == (2, 2, 4)
    with contextlib.closing(envs.make(spec, 3, 0, pictures=True)) as env:
        env.reset()
        for t in range(20):
            env.send(
                env.observations["vector"][:, 0].argmax(axis=1), np.array([False, False, True])
            )
            step, pictures = env.receive()
            assert step.rewards[:, 0].tolist() == [1, 1, 1] and not step.terminated.any()
            assert step.truncated.all() == (t == 19)
            assert list(pictures) == [2] and pictures[2].shape == (30, 40, 3)


def test_staggered_copies_end_their_episodes_apart_and_are_cut_only_once():
    spec, ends = spec_of("MountainCar-v0"), []
    with contextlib.closing(envs.make(spec, 8, 0, stagger=True)) as env:
        env.reset()
        for _ in range(400):
            env.send(np.ones(8, int), np.zeros(8, bool))
            ends.append(env.receive()[0].truncated[:, 0])
    first, second = np.transpose([np.flatnonzero(copy) for copy in np.transpose(ends)])
    assert len(set(first)) > 5 and (second - first == 200).all()


def test_a_nested_observation_becomes_one_image_and_one_vector():
    env = samples.Everything()
    env.side = 1
    frame = Observations(describe(env.observation_space, env.action_space)["observation"]).encode(
        env.observe()
    )
    assert frame["image"].shape == (84, 84, 3)
    assert frame["image"][0, 83].tolist() == [255, 0, 0] and not frame["image"][83].any()
    assert frame["vector"].tolist() == [0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(4),
        spaces.MultiDiscrete([2, 3]),
        spaces.MultiBinary(3),
        spaces.MultiDiscrete([12, 12, 40]),
        spaces.MultiBinary(40),
        samples.Mixed.action_space,
        samples.Everything.action_space,
    ],
    ids=str,
)
def test_actions_go_there_and_back(space):
    actions = Actions(describe(samples.BOX, space)["action"])
    space.seed(0)
    for action in (space.sample() for _ in range(20)):
        back = actions.decode(actions.encode(action))
        assert space.contains(back) and np.allclose(
            spaces.flatten(space, back), spaces.flatten(space, action), atol=1e-5
        )


@pytest.mark.parametrize(
    "name, message",
    [
        (f"{HOME}:WrongShape", r"has shape \(4,\), but its space declares \(3,\)"),
        (f"{HOME}:WrongType", "has type float64, but its space declares uint8"),
        (f"{HOME}:OutOfRange", "is 7, which is outside its space"),
        (f"{HOME}:MissingKey", r"observation\['goal'\], but there is none"),
        (f"{HOME}:NanObservation", r"observation\[\d\] is nan, .* step \d+ of"),
        (f"{HOME}:NanReward", "reward is nan"),
        (f"{HOME}:StrangeObservations", "observation space .*Space.* is not supported"),
        (f"{HOME}:StrangeActions", r"action\[1\] space .* is not supported"),
        (f"{HOME}:Blind", r"no picture for people to see: render\(\) gave None"),
        (f"{HOME}:Blank", "pictures in 100 steps are blank"),
        (f"{HOME}:absent", "has no function or class 'absent'"),
        ("no_such_module:make", "Cannot import no_such_module"),
        ("builtins:dict", "has no observation_space"),
        ("Cartpole-v1", "Did you mean CartPole-v1"),
    ],
)
def test_a_faulty_environment_is_named_before_training(name, message):
    with pytest.raises(UsageError, match=message):
        spec_of(name, pictures=True)


def test_a_factory_is_found_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "my_world.py").write_text(f"from {HOME} import Blind as make\n")
    monkeypatch.chdir(tmp_path)
    assert spec_of("my_world:make").n_actions == 2


def test_arguments_and_the_parts_of_an_observation_are_chosen_by_the_user():
    def find(name, **given):
        return envs.find(EnvSettings(f"{HOME}:{name}", **given))

    assert find("NeedsArguments", env_kwargs={"sides": 7}).n_actions == 7
    assert find("WithText", observation_keys="side").vector_size == 2
    for name, given, message in (
        ("NeedsArguments", {}, "missing a required argument: 'sides'.*--env_kwargs"),
        ("NeedsArguments", {"env_kwargs": {"sides": 2, "fees": 1}}, "Did you mean fee"),
        ("WithText", {}, "Leave 'mission' out with --observation_keys"),
        ("WithText", {"observation_keys": "sid"}, "Did you mean side"),
        ("StuckAtStart", {"env_timeout": 1.0}, "no answer in 1 s"),
    ):
        with pytest.raises(UsageError, match=message):
            find(name, **given)


def test_a_large_action_costs_the_sum_of_its_parts():
    assert spec_of(f"{HOME}:Mixed").n_actions == 30 + 40 + 2 + 2


def test_a_factory_that_takes_any_keyword_is_asked_to_render():
    assert spec_of(f"{HOME}:takes_any_keyword", pictures=True).n_actions == 2


def test_a_users_own_id_wins_over_a_game_and_an_unknown_one_mentions_its_module():
    samples.gym.register("Bowling-v5", entry_point=f"{HOME}:Registered")
    assert spec_of("Bowling-v5").vector_size == 2 and spec_of("Bowling-v4").kind == "atari"
    with pytest.raises(UsageError, match="module:Id"):
        spec_of("Nowhere-v0")


def test_numpys_global_generator_gives_the_same_run_on_any_number_of_cores(monkeypatch):
    spec, runs = spec_of(f"{HOME}:Guess"), []
    for cores in (1, 3):
        monkeypatch.setattr("rlhp.envs.workers.usable_cores", lambda cores=cores: cores)
        with contextlib.closing(envs.make(spec, 3, 0)) as env:
            runs.append(Player([env]).play(lambda seen: np.zeros(3, int), 30)[0].rewards.tolist())
    assert runs[0] == runs[1] and len({tuple(run) for run in runs[0]}) == 3


def test_a_worker_that_is_stuck_in_c_dies_with_its_parent(start):
    code = f"from tests.rlhp.fakes import spec_of; spec_of('{HOME}:StuckInC')"
    command = start(program=(sys.executable, "-c", code), cwd=ROOT)
    command.until(
        lambda: any(
            "gym" in area.path or "numpy" in area.path
            for c in command.process.children()
            for area in c.memory_maps()
        )
    )
    time.sleep(3)
    children = command.process.children(recursive=True)
    command.process.kill()
    wait_for(lambda: not any(map(is_alive, children)), 10)


@pytest.fixture
def mujoco_without_display(monkeypatch):
    pytest.importorskip("mujoco")
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("needs the system's OSMesa")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)


def test_a_mujoco_body_that_has_run_far_is_still_in_view(mujoco_without_display):
    script = """
import numpy as np
from rlhp.envs.gyms import registry
env = registry.make("Hopper-v5", None, {}, pictures=True).unwrapped
env.set_state(env.init_qpos + np.eye(6)[0] * 15, env.init_qvel)
red, _, blue = env.render().astype(int).T
print((red > 1.5 * blue + 20).sum())  # the body is brown, the floor black and pale green
env.close()
"""
    env = {**os.environ, "MUJOCO_GL": "osmesa"}
    assert int(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env)) > 1000


def test_a_mujoco_task_that_has_drawn_closes_without_a_traceback(mujoco_without_display, capfd):
    spec_of("Hopper-v5", pictures=True)
    assert "Traceback" not in capfd.readouterr().err


def test_the_backflips_hopper_renders_and_its_clips_last_long_enough(
    mujoco_without_display, monkeypatch
):
    monkeypatch.syspath_prepend(ROOT / "examples")
    spec = spec_of("backflip:hopper", pictures=True)
    assert config_for(spec).clip_steps * 0.008 == pytest.approx(1.5, abs=0.01)


def test_every_copy_is_closed(tmp_path):
    file = tmp_path / "closed"
    spec = envs.find(EnvSettings(f"{HOME}:NotesItsClosing", env_kwargs={"file": str(file)}))
    with contextlib.closing(envs.make(spec, 3, 0)) as env:
        env.reset()
    assert file.read_text() == "x" * 4  # with the one that was tried first


def rewards_of(spec, copies, seed=0):
    with contextlib.closing(envs.make(spec, copies, seed)) as env:
        return Player([env]).play(lambda seen: np.zeros(copies, int), 5)[0].rewards


def test_an_environment_can_start_a_process_and_end_it(tmp_path):
    file = tmp_path / "closed"
    envs.find(EnvSettings(f"{HOME}:WithSimulator", env_kwargs={"file": str(file)}))
    assert file.read_text() == "x"


def test_one_that_allows_one_copy_in_a_process_gets_a_process_for_each(monkeypatch):
    monkeypatch.setattr("rlhp.envs.workers.usable_cores", lambda: 1)
    assert rewards_of(spec_of(f"{HOME}:Alone"), 2).shape == (2, 5)


def test_a_reset_that_takes_any_keyword_gets_the_seed():
    rewards = rewards_of(spec_of(f"{HOME}:KeywordReset"), 1, seed=7)
    assert rewards[0] == pytest.approx(np.random.default_rng(7).random(5))


def test_pictures_may_come_late_or_from_a_render_with_an_optional_mode():
    samples.gym.register("OptionalMode-v0", entry_point=f"{HOME}:OptionalMode")
    for name in ("OptionalMode-v0", f"{HOME}:DarkAtFirst"):
        assert spec_of(name, pictures=True).n_actions == 2


def test_a_stack_of_colour_frames_is_an_image_unless_a_run_stored_it_as_a_vector():
    spec, seen = spec_of(f"{HOME}:StackedColour"), samples.StackedColour().observe()
    assert (spec.image_shape, spec.vector_size) == ((84, 84, 6), 0)
    assert (envs.reader(spec).encode(seen)["image"] == [1, 2, 3, 4, 5, 6]).all()
    part = {k: v for k, v in spec.spaces["observation"][0].items() if k != "is_image"}
    flat = {"image_shape": (), "vector_size": seen.size, "stack": 1}
    stored = dataclasses.replace(spec, **flat, spaces={**spec.spaces, "observation": [part]})
    assert spec.seen_as(stored) == stored
    assert (envs.reader(spec.seen_as(stored)).encode(seen)["vector"] == seen.ravel()).all()


def test_a_simulators_own_step_length_outweighs_the_rate_that_its_wrapper_declares():
    assert Adapter(samples.variant(control_timestep=lambda self: 0.01)()).fps == 100
