import gc
import json
import logging
import runpy
import sys
import time

import numpy as np
import pytest

import rlhp
from rlhp.envs.atari import emulator
from rlhp.export.translator import Translator
from tests.commands import ROOT
from tests.rlhp.envs import samples
from tests.rlhp.envs.samples import gym
from tests.rlhp.fakes import PONG


@pytest.fixture(scope="module")
def cart_pole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cart_pole")
    return rlhp.train("CartPole-v1", synthetic_prefs=True, test_mode=True, log_dir=folder)


@pytest.mark.slow
def test_functions_serve_as_environment_and_teacher(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("rlhp"), "propagate", True)
    run = rlhp.train(
        lambda: samples.Guess(), teacher=lambda a, b: "right", test_mode=True, log_dir=tmp_path
    )
    assert [preference.choice for preference in run.preferences()] == ["right"] * 16
    assert run.evaluate(2)["episodes"] == 2
    assert "name it again with `env=` or --env" in caplog.text
    monkeypatch.setattr("rlhp.system.user_code._NAMED", {})  # as in a new process
    with pytest.raises(rlhp.UsageError, match="Name it again"):
        run.evaluate(2)
    assert run.evaluate(2, env=samples.Guess)["episodes"] == 2
    assert (
        run.resume(env=samples.Guess, teacher="perfect", million_timesteps=0.003).summary["steps"]
        >= 3000
    )


@pytest.mark.parametrize(
    "settings, message",
    [({"lr": "high"}, "of type float"), ({"speed": 2}, "no setting"), ({"mode": "go"}, "one of")],
)
def test_bad_settings_raise(settings, message):
    with pytest.raises(rlhp.UsageError, match=message):
        rlhp.train(**settings)


@pytest.mark.parametrize("endless", [True, False])
def test_the_wrapper_gives_the_learned_reward_and_can_hide_termination(cart_pole, endless):
    env = cart_pole.wrap(gym.make("CartPole-v1"), endless)
    assert isinstance(env, gym.Wrapper)
    env.reset()
    rewards, infos, over = [], [], False
    while not over:
        _, reward, *ends, info = env.step(1)
        over = any(ends)
        rewards.append(reward), infos.append(info)
    assert len(rewards) == 500 if endless else len(rewards) < 20
    assert {info["true_reward"] for info in infos} == {1} and len(set(rewards)) > 5
    assert any(info["true_terminated"] for info in infos)


def test_another_environment_is_refused(cart_pole):
    with pytest.raises(rlhp.UsageError, match=r"vector \[4\].*does not fit MountainCar-v0"):
        cart_pole.wrap(gym.make("MountainCar-v0"))


def test_raw_atari_screens_are_read_as_in_training():
    game = emulator.AtariGame(PONG.name, 0)
    game.reset()
    ours = [game.step(0) for _ in range(3)][-1].frame["image"]
    raw = samples.variant(
        observation_space=gym.spaces.Box(0, 255, (210, 160, 3), np.uint8),
        action_space=gym.spaces.Discrete(6),
    )
    translator = Translator(PONG, raw())
    translator.see(game.picture())
    assert translator.frames["image"].shape == (1, 4, 84, 84, 1)
    assert np.abs(translator.frames["image"][0, -1].astype(int) - ours).mean() < 2


@pytest.mark.skipif(gym.__name__ != "gymnasium", reason="the examples are written for Gymnasium")
@pytest.mark.slow
def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    for name in ("own_environment", "use_a_run"):
        runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert float(printed.split("mean return:")[1].split()[0]) > -8  # doing nothing gives -25
    assert float(printed.split("correlation:")[1].split()[0]) > 0.5


def test_a_script_can_pass_numpy_values_and_keeps_its_interpreter_as_it_was(tmp_path):
    before = gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval()
    given = {
        "seed": np.int64(3),
        "n_prefs": np.int32(2),
        "teacher": "perfect",
        "lr": np.float32(0.5),
    }
    run = rlhp.train(mode="gather_initial_prefs", log_dir=tmp_path, **given)
    assert (run.config.seed, run.config.lr, run.summary["labels"]) == (3, 0.5, 2)
    assert (gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval()) == before
    with pytest.raises(rlhp.UsageError, match="a function that makes one"):
        rlhp.train(samples.Guess())


@pytest.mark.parametrize(
    "fault, message",
    [(lambda: time.sleep(30), "no answer in 0.5 s"), (lambda: 1 / 0, "raised ZeroDivisionError")],
)
def test_a_teacher_that_hangs_or_raises_keeps_its_answers(tmp_path, fault, message):
    with pytest.raises(rlhp.RunError, match=message):
        rlhp.train(
            mode="gather_initial_prefs",
            teacher=samples.tiring(fault),
            teacher_timeout=0.5,
            log_dir=tmp_path,
        )
    assert len(list(rlhp.Run(tmp_path).preferences())) == 5


def test_the_ids_are_those_of_the_export(cart_pole, tmp_path):
    cart_pole.export_prefs(tmp_path / "out.jsonl")
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    ours = [(x.pair_id, x.left.id, x.right.id) for x in cart_pole.preferences()]
    assert ours == [(row["pair_id"], row["left_clip"], row["right_clip"]) for row in rows]


@pytest.mark.skipif(gym.__name__ != "gymnasium", reason="old gym's vector environments are refused")
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("as_list", [False, True])
def test_a_wrapped_vector_environment_gives_the_reward_of_each_true_step(cart_pole, mode, as_list):
    vector = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1")] * 3, autoreset_mode=mode)
    # What Gymnasium 1.2.1 shows once another one has been made.
    vector.metadata = {"autoreset_mode": gym.vector.AutoresetMode.DISABLED}
    vector = gym.wrappers.vector.DictInfoToList(vector) if as_list else vector
    env, resetting, ended = cart_pole.wrap(vector), np.zeros(3, bool), 0
    (before, _), actions = env.reset(seed=0), np.array([1, 1, 0])
    for _ in range(25):
        after, rewards, terminated, _, info = env.step(actions)
        infos = (
            info
            if as_list
            else [{k: x[i] for k, x in info.items() if k != "final_info"} for i in range(3)]
        )
        assert [own["true_reward"] for own in infos] == (~resetting).tolist()
        results = [
            infos[i]["final_obs"] if mode == "SameStep" and terminated[i] else after[i]
            for i in range(3)
        ]
        assert rewards == pytest.approx(
            cart_pole.reward(before, actions, results, terminated).mean(axis=0) * ~resetting,
            abs=1e-5,
        )
        before, resetting, ended = (
            after,
            terminated & (mode == "NextStep"),
            ended + terminated.sum(),
        )
    assert ended > 3


@pytest.mark.slow
@pytest.mark.parametrize("first, later", [("equal", "left"), ("left", "equal")])
def test_the_policy_holds_its_choices_if_the_first_labels_are_ties(tmp_path, first, later):
    def teacher(left, right):
        return later if left.step or right.step else first

    flags = {"algo": "a2c", "lr": 1e-9, "test_mode": True}
    run = rlhp.train(teacher=teacher, log_dir=tmp_path, **flags)
    clips = [clip for pair in run.preferences() for clip in (pair.left, pair.right) if clip.step]
    changes = np.concatenate([clip.actions[1:] != clip.actions[:-1] for clip in clips]).mean()
    # Of five actions, a new draw is another one four times in five.
    assert changes == pytest.approx(0.8 / 30 if first == "equal" else 0.8, abs=0.1)


def test_an_environment_without_a_time_limit_keeps_its_own_episodes(cart_pole):
    def step(self, action):
        self.steps += 1
        return np.zeros(4), 0.0, self.steps == 1010, False, {}

    members = {"observation_space": gym.spaces.Box(-1, 1, (4,)), "observe": lambda _: np.zeros(4)}
    env = cart_pole.wrap(type("Long", (samples.Registered,), {**members, "step": step})())
    env.reset()
    assert [any(env.step(0)[2:4]) for _ in range(1010)] == [False] * 1009 + [True]


@pytest.mark.skipif(not emulator.HAS_ALE_PY, reason="old gym's games need OpenCV")
def test_an_atari_game_must_take_four_frames_a_step():
    def make(name):
        return gym.make(f"ale_py:{name}")

    skipping = gym.wrappers.MaxAndSkipObservation(make("PongNoFrameskip-v4"), 4)
    for env in (make("ALE/Pong-v5"), skipping):
        assert Translator(PONG, env).actions.sizes == [6]
    for env, frames in (
        (make("PongNoFrameskip-v4"), "1"),
        (make("Pong-v4"), "a random number"),
        (gym.wrappers.MaxAndSkipObservation(make("ALE/Pong-v5"), 4), "16"),
        (gym.vector.SyncVectorEnv([lambda: make("PongNoFrameskip-v4")]), "1"),
        (gym.make_vec("ALE/Pong-v5", frameskip=2), "2"),
    ):
        with pytest.raises(rlhp.UsageError, match=f"takes {frames}[.]"):
            Translator(PONG, env)
    vector = gym.make_vec("ALE/Pong-v5", 2)
    vector.reset(seed=0)
    stack = [vector.step(np.array([2, 2]))[0][0] for _ in range(20)][-1]
    seen = Translator(PONG, vector).after({}, stack)["image"][0, -1, ..., 0]
    assert (seen[15:] == stack[-1, 15:]).all() and (stack[-1] != stack[0]).any()

    with pytest.raises(rlhp.UsageError, match="these screens are grey"):
        Translator(PONG.coloured(True), vector)
    vector = gym.make_vec("ALE/Pong-v5", 2, grayscale=False)
    stack = vector.reset(seed=0)[0][0]
    seen = Translator(PONG.coloured(True), vector).after({}, stack)["image"][0, -1]
    assert (seen[15:] == stack[-1, 15:]).all()
