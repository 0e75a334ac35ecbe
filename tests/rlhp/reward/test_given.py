"""The user's own terms, and a base reward."""

import dataclasses

import numpy as np
import pytest

import rlhp
from rlhp.reward.kinds import make_trainer
from rlhp.system import user_code
from rlhp.system.errors import RunError, UsageError
from tests.commands import Page, wait_for
from tests.rlhp.envs.samples import gym
from tests.rlhp.fakes import fitted, labelled_store
from tests.rlhp.reward.test_linear import ARM, GOALS, SETTINGS, correlation, seen, turn_round


def knot(x):
    """No simple term or product says it."""
    return np.sin(5 * x[:, :4].sum(axis=1))


def useless(before, actions, after):
    return {f"wave {at}": np.sin(7 * after[:, at] + before[:, 0]) for at in range(6)}


def one_right(before, actions, after):
    return {**useless(before, actions, after), "knot": knot(after)}


def nearly_right(before, actions, after):
    return 50 * knot(after)


def taught(folder, count, worth, **functions):
    store = labelled_store(folder, count, ARM, worth=worth)
    turn_round(store, store.history()[5::10])
    named = {name: user_code.name_of(x) for name, x in functions.items()}
    return fitted(make_trainer(store, dataclasses.replace(SETTINGS, **named)))


def test_the_right_term_is_found_among_useless_ones_from_25_answers(tmp_path):
    def worth(clip):
        return -knot(seen(clip)).sum()

    assert correlation(taught(tmp_path / "a", 25, worth), worth) < 0.3
    assert correlation(taught(tmp_path / "b", 25, worth, terms=one_right), worth) > 0.9


def test_the_answers_refuse_useless_terms(tmp_path):
    worth = GOALS["near a value"]
    assert correlation(taught(tmp_path, 100, worth, terms=useless), worth) > 0.85


def test_a_base_reward_holds_until_the_answers_correct_it(tmp_path):
    def base(clip):
        return knot(seen(clip)).sum()

    def worth(clip):
        return base(clip) + 1.2 * seen(clip)[:, 5].sum()

    assert correlation(taught(tmp_path / "a", 2, worth, base_reward=nearly_right), base) > 0.9
    corrected = taught(tmp_path / "b", 60, worth, base_reward=nearly_right)
    assert correlation(corrected, worth) > 0.9 > 0.8 > correlation(corrected, base)


@pytest.mark.parametrize(
    ("flag", "function", "cause"),
    [
        ("terms", lambda *_: [1, 2, 3], "must return a dictionary"),
        ("terms", lambda seen, *_: {"all": seen}, r"all of --terms .* shape \[3, 6\]"),
        ("terms", lambda seen, *_: {"x": seen["x"]}, "raised IndexError.*batches"),
        ("base_reward", lambda *_: 1.0, "one number for each step"),
        ("base_reward", lambda *_: {"x": 1}, "must be an array of numbers"),
    ],
)
def test_a_function_of_the_wrong_form_is_refused_before_any_label(tmp_path, flag, function, cause):
    with pytest.raises(UsageError, match=cause):
        taught(tmp_path, 0, None, **{flag: function})


def test_a_term_that_is_not_finite_is_named(tmp_path):
    with pytest.raises(RunError, match="root that is NaN"), np.errstate(invalid="ignore"):
        taught(tmp_path, 5, GOALS["more"], terms=lambda x, *_: {"root": np.sqrt(x[:, 0])})


class Lottery(gym.Env):
    """It pays by a draw that no observation shows."""

    observation_space = gym.spaces.Dict(place=gym.spaces.Box(-1, 1, (1,), np.float32))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return {"place": np.zeros(1, np.float32)}, {}

    def step(self, action):
        place, paid = self.np_random.uniform(-1, 1, 2)
        self.time += 1
        return {"place": np.float32([place])}, 100 * paid, False, self.time == 20, {}


def squared(before, actions, after):
    return {"square": after["place"][:, 0] ** 2}


def played(env):
    (first, _), actions = env.reset(seed=3), np.arange(20) % 2
    seen, rewards, _, _, infos = zip(*map(env.step, actions))
    places = np.array([x["place"] for x in (first, *seen)])
    return places, actions, np.array(rewards), np.array([x["true_reward"] for x in infos])


needs_gymnasium = pytest.mark.skipif(gym.__name__ != "gymnasium", reason="the task's interface")


@pytest.mark.slow
@needs_gymnasium
def test_both_go_by_every_road(tmp_path, caplog):
    given = {"base_reward": "env", "terms": squared, "teacher": "perfect", "clip_steps": 5}
    run = rlhp.train(Lottery, test_mode=True, log_dir=tmp_path / "run", **given)
    run = run.resume(n_prefs=24, million_timesteps=0.003)
    places, actions, rewards, paid = played(run.wrap(Lottery()))
    assert np.corrcoef(rewards, paid)[0, 1] > 0.9

    steps = {"place": places[:-1]}, actions, {"place": places[1:]}
    assert run.reward(*steps, rewards=paid).mean(axis=0) == pytest.approx(rewards, abs=1e-3)
    with pytest.raises(UsageError, match="rewards="):
        run.reward(*steps)
    episode = {"observations/place": places, "actions": actions, "rewards": paid}
    np.savez(tmp_path / "one.npz", **episode)
    assert run.score(tmp_path / "one.npz", per_step=True)["score"] == pytest.approx(
        rewards, abs=1e-3
    )
    assert [x.name for x in run.export(tmp_path / "onnx")] == ["policy.onnx"]
    assert "cannot carry its --terms" in caplog.text
    assert run.inspect()["explanation"][0]["text"].endswith("the base reward")
    assert "base reward" in (run.folder / "report.html").read_text().partition("</h1>")[2][:1500]


@pytest.mark.slow
@needs_gymnasium
def test_a_live_reward_is_the_base_reward_at_first_and_then_learns_the_terms(tmp_path):
    def teacher(left, right):
        worths = [
            x.rewards.sum() - 300 * np.sum(x.next_observations["place"] ** 2) for x in (left, right)
        ]
        return "left" if worths[0] > worths[1] else "right"

    given = {"base_reward": "env", "terms": lambda *steps: squared(*steps), "teacher": teacher}
    spaces = Lottery.observation_space, Lottery.action_space
    with rlhp.LiveReward(tmp_path, *spaces, clip_steps=5, port=0, **given) as live:
        env = live.wrap(Lottery())
        places, _, rewards, paid = played(env)
        assert rewards == pytest.approx(paid, rel=1e-5)
        for seed in range(20):
            env.reset(seed=seed)
            for _ in range(20):
                env.step(0)
        live.wait_for_labels(50, timeout=100)
        page = Page(live.url)
        wait_for(lambda: b"the base reward" in page.get("report.html"), 100)
        assert np.corrcoef(played(env)[2], paid - 300 * places[1:, 0] ** 2)[0, 1] > 0.93
