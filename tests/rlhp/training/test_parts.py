"""Parts of the user's own, through the real command, and what no part may see."""

import json
import shutil

import numpy as np
import pytest

import rlhp as api
from rlhp.agents.learners import LEARNERS
from rlhp.feedback.choosing import CHOOSERS
from rlhp.parts import DQN, Chooser, conformance
from rlhp.run import checkpoints
from tests.commands import MAIN_JOB, ROOT
from tests.rlhp.envs import samples

OWN = {
    "algo": "examples.own_learner:Reinforce",
    "reward_model": "examples.own_reward:Quadratic",
    "pair_selection": "examples.own_chooser:Split",
}


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.mark.parametrize("name", [*CHOOSERS, OWN["pair_selection"]])
def test_choosers_conform(name):
    conformance.check_chooser(name)


@pytest.mark.parametrize("name", ["linear", "network", OWN["reward_model"]])
@pytest.mark.slow
def test_reward_models_conform(name):
    conformance.check_reward_model(name)


@pytest.mark.parametrize("name", [*LEARNERS, OWN["algo"]])
def test_learners_conform(name):
    conformance.check_learner(name)


class Repeats(Chooser):
    def pick(self):
        return 1, 2


def test_the_checks_catch_a_faulty_part():
    with pytest.raises(AssertionError, match="asked a pair twice"):
        conformance.check_chooser(f"{__name__}:Repeats")


def test_each_example_is_short():
    sources = [ROOT / f"{name.partition(':')[0].replace('.', '/')}.py" for name in OWN.values()]
    assert max(len(path.read_text().splitlines()) for path in sources) < 60


@pytest.mark.slow
def test_a_run_of_own_parts_resumes_evaluates_and_is_inspected(rlhp, tmp_path):
    flags = [f"--{name}={value}" for name, value in OWN.items()]
    said = rlhp(MAIN_JOB, "--teacher=coarse", "--test_mode", *flags, "--log_dir", tmp_path)
    assert f"Learner: {OWN['algo']} (for A2C, start with --algo a2c)" in said
    before = checkpoints.load(tmp_path, checkpoints.POLICY)
    rlhp("resume", tmp_path, "--n_prefs", 24)
    after = checkpoints.load(tmp_path, checkpoints.POLICY)
    assert after.meta["step"] > before.meta["step"] and set(after.group("policy")) == {"weights"}
    assert json.loads(rlhp("evaluate", tmp_path, "--episodes=2", "--threads=1", "--json"))["steps"]
    assert json.loads(rlhp("inspect", tmp_path, "--json"))["labels"] == 24
    assert "cannot carry the Python code" in rlhp("export", tmp_path, tmp_path / "x", status=2)
    constants = json.loads((tmp_path / "config.json").read_text())["constants"]
    assert (constants["chooser"]["CANDIDATES"], constants["reward"]["PENALTY"]) == (50, 1)
    assert constants["teacher"]["SLIPS"] == 0.1
    assert constants["teaching"]["JUDGE"]["ROUGH"] == 0.7 and constants["memory"]["LEVELS"] == 24


class Frozen(DQN):
    WARMUP_STEPS = 10**9


@pytest.mark.slow
def test_a_subclass_changes_a_constant(tmp_path, dot_run):
    run = api.train(algo=Frozen, teacher="perfect", test_mode=True, log_dir=tmp_path)
    biases = [
        checkpoints.load(x, checkpoints.POLICY).arrays["policy/q/out/bias"]
        for x in (run.folder, dot_run)
    ]
    assert not biases[0].any() and biases[1].any()
    stored = json.loads((tmp_path / "config.json").read_text())["constants"]["learner"]
    assert (stored["WARMUP_STEPS"], stored["TARGET_RATE"]) == (10**9, 0.01)


class Paying(samples.Guess):
    """Its true reward and its success are as `sign` says."""

    def __init__(self, sign, has_pixels):
        super().__init__()
        self.sign, self.has_pixels = sign, has_pixels
        if has_pixels:
            self.observation_space = samples.spaces.Box(0, 255, (42, 42, 1), np.uint8)

    def observe(self):
        return np.full((42, 42, 1), 200 * self.side, np.uint8) if self.has_pixels else self.side

    def step(self, action):
        seen, reward, *ends, _ = super().step(action)
        return (seen, self.sign * reward + self.sign, *ends, {"success": self.sign > 0})


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "dqn"},
        {"algo": "a2c"},
        {"algo": "sac", "reward_model": "network"},
        {"algo": "ppo", "reward_model": "network", "frame_size": 12},
        {
            "algo": "qlambda",
            "pair_selection": "events",
            "frame_size": 12,
            "million_timesteps": 0.003,
        },
        {"algo": "a2c", "preset": "paper", "frame_size": 42, "n_preds": 1, "clip_steps": 4},
    ],
    ids=lambda settings: settings.get("preset", settings["algo"]),
)
def test_the_true_reward_changes_no_bit_of_what_is_learned(tmp_path, settings):
    def learned(sign):
        kwargs = {"sign": sign, "has_pixels": "frame_size" in settings}
        how = {
            "teacher": samples.prefers_action_one,
            "test_mode": True,
            "million_timesteps": 0.0012,
        }
        run = api.train(Paying, env_kwargs=kwargs, log_dir=tmp_path / "run", **{**how, **settings})
        kinds = checkpoints.POLICY, checkpoints.REWARD
        found = [checkpoints.load(run.folder, kind).arrays for kind in kinds], run.summary
        shutil.rmtree(run.folder)
        return found

    (one, told), (other, again) = learned(1), learned(-3)
    assert told["metrics"]["reward/true"] > 0 > again["metrics"]["reward/true"]
    assert "policy/value_loss" in told["metrics"] and told["advice"] == again["advice"]
    np.testing.assert_equal(one, other)
