import contextlib
import importlib

import numpy as np
import pytest

from rlhp import envs
from rlhp.envs.atari import emulator
from rlhp.envs.atari.score_regions import SCORE_REGIONS
from rlhp.envs.atari.screens import ScreenReader
from rlhp.system.errors import UsageError
from tests.commands import ROOT
from tests.rlhp.fakes import spec_of


@pytest.mark.parametrize("pictures", [False, True])
def test_enduro_hides_its_speedometer(pictures):
    with contextlib.closing(envs.make(spec_of("EnduroNoFrameskip-v4"), 2, 0, pictures)) as env:
        env.reset()
        for t in range(20):
            env.send(np.array([1, 1]), np.array([pictures and t == 5, False]))
            step, taken = env.receive()
            image = step.frames["image"][:, -1]
            assert image.shape == (2, 84, 84, 1) and image[:, :60].any() and not image[:, 64:].any()
            assert not step.ends.any()
            if pictures and t == 5:
                assert list(taken) == [0] and taken[0].shape == (210, 160, 3)


def test_pong_is_filmed_in_its_own_colours_without_the_score():
    game = emulator.AtariGame("PongNoFrameskip-v4", 0)
    game.reset()
    outcomes = [game.step(0) for _ in range(200)]
    assert sum(outcome.reward for outcome in outcomes) < 0
    assert game.picture()[100, 40].tolist() == [144, 72, 17]
    assert not game.picture()[:21].any()
    assert not any(outcome.frame["image"][:8].any() for outcome in outcomes)


def test_a_game_in_colour_is_read_alike_from_its_emulator_and_from_its_screens():
    spec = spec_of("PongNoFrameskip-v4").with_frames(42, 3).coloured(True)
    game, reader = emulator.AtariGame(spec.name, 0, spec), ScreenReader(spec)
    image = game.reset()["image"]
    assert np.abs(image.astype(int) - reader.encode(game.picture())["image"]).max() <= 1
    image = [game.step(0) for _ in range(30)][-1].frame["image"]
    assert image[20, 12].tolist() == [144, 72, 17] and not image[:4].any()
    with pytest.raises(UsageError, match=r"these screens are grey.*--no_colour"):
        reader.encode(np.zeros((84, 84), np.uint8))


@pytest.mark.skipif(not emulator.HAS_ALE_PY, reason="atari-py has no vector environment")
@pytest.mark.parametrize("side", [42, 84])
def test_frames_are_those_of_ale_pys_own_preprocessing(monkeypatch, side):
    from ale_py import AtariVectorEnv

    monkeypatch.setattr(emulator, "MAX_NOOPS", 1)
    name, size = "BreakoutNoFrameskip-v4", {"img_height": side, "img_width": side}
    theirs = AtariVectorEnv(
        "breakout", 1, stack_num=1, noop_max=0, repeat_action_probability=0.0, **size
    )
    ours = emulator.AtariGame(name, 0, spec_of(name).with_frames(side, 1))
    theirs.reset(seed=0), ours.reset()
    for action in np.random.default_rng(0).integers(4, size=100):
        difference = (
            theirs.step(np.array([action]))[0][0, 0].astype(int)
            - ours.step(action).frame["image"][..., 0]
        )
        difference[ours.score_box] = 0
        assert np.abs(difference).max() <= 1


@pytest.mark.parametrize(
    "name, known_as, stickiness",
    [
        ("ALE/SpaceInvaders-v5", "ALE/SpaceInvaders-v5", 0.25),
        ("SpaceInvaders-v0", "SpaceInvadersNoFrameskip-v0", 0.25),
        ("SpaceInvaders-v4", "SpaceInvadersNoFrameskip-v4", 0),
        ("SpaceInvadersNoFrameskip-v4", "SpaceInvadersNoFrameskip-v4", 0),
    ],
)
def test_every_id_of_a_game_keeps_its_sticky_actions(name, known_as, stickiness):
    spec = spec_of(name)
    assert (spec.name, spec.n_actions) == (known_as, 6)
    setting = "repeat_action_probability"
    ale = emulator.AtariGame(spec.name, 0)._ale
    assert ale.getFloat(setting if emulator.HAS_ALE_PY else setting.encode()) == stickiness


def test_nearly_every_game_has_its_score_located():
    assert len(emulator.games()) > 60
    assert len(set(emulator.games().values()) - set(SCORE_REGIONS)) <= 9


def test_an_unknown_name_gets_close_matches():
    with pytest.raises(UsageError, match="Did you mean PongNoFrameskip-v4"):
        spec_of("PongNoFrameSkip-v4")


@pytest.mark.skipif(not emulator.HAS_ALE_PY, reason="atari-py lacks the game")
def test_a_game_whose_id_has_capitals_of_its_own():
    assert spec_of("ALE/TicTacToe3D-v5").kind == "atari"


def test_enduros_lesson_sees_a_car_beside_yours_when_the_game_counts_a_pass(monkeypatch):
    pytest.importorskip("ale_py")
    monkeypatch.syspath_prepend(ROOT / "examples")
    lesson, accelerate = importlib.import_module("keep_level"), 1
    with lesson.Enduro() as road:
        road.reset(seed=0)
        level = np.array([road.step(accelerate)[4]["level"] for _ in range(500)])
    with lesson.gym.make("ALE/Enduro-v5") as game:
        game.reset(seed=0)
        passes = np.flatnonzero([game.step(accelerate)[1] for _ in range(500)])
    gaps = np.abs(np.flatnonzero(level)[:, None] - passes)
    assert len(passes) > 10 and gaps.min(axis=0).max() <= 5 and level.mean() < 0.2


def test_enduros_lesson_has_no_drift_at_the_speed_that_keeps_a_car_beside_yours(monkeypatch):
    pytest.importorskip("ale_py")
    monkeypatch.syspath_prepend(ROOT / "examples")
    with importlib.import_module("keep_level").Enduro() as road:
        road.reset(seed=1)
        infos = [road.step(int(step < 18))[4] for step in range(300)]  # it accelerates, then coasts
    assert infos[0]["drift"] > 0.5 and all(x == {"level": 1, "drift": 0} for x in infos[50:])
