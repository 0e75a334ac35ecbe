import contextlib
import subprocess
import sys
import textwrap

import numpy as np
import psutil
import pytest

import rlhp
from tests.commands import Page, is_alive, wait_for
from tests.rlhp.envs.samples import gym, spaces

pytestmark = pytest.mark.slow
SPACES = spaces.Box(-5, 5, (3,)), spaces.Box(-2, 2, (1,))
CURRENT = pytest.mark.skipif(
    gym.__name__ != "gymnasium", reason="it needs Gymnasium's environments"
)


def add_episodes(live, count, rng, **more):
    """The true reward is the first feature of what a step led to."""
    for _ in range(count):
        seen = rng.normal(size=3) + 0.3 * rng.normal(size=(11, 3))
        live.add_episode(seen, rng.uniform(-2, 2, (10, 1)), rewards=seen[1:, 0], **more)


def batch(rng):
    seen = rng.normal(size=(200, 3))
    return seen, rng.uniform(-2, 2, (200, 1)), seen + 0.3 * rng.normal(size=(200, 3))


def test_a_scripted_teacher_teaches_it_and_the_folder_is_a_run_that_opens_again(tmp_path):
    def teacher(left, right):
        return "left" if left.rewards.sum() < right.rewards.sum() else "right"

    rng, before = np.random.default_rng(0), set(psutil.Process().children())
    steps = batch(rng)
    with rlhp.LiveReward(tmp_path, *SPACES, fps=7, port=0, teacher=teacher) as live:
        assert live.version == 0 and not live.reward(*steps).any()
        with pytest.raises(rlhp.UsageError, match="Add more episodes"):
            live.wait_for_labels(1)
        add_episodes(live, 40, rng)
        live.wait_for_labels(40)
        rewards, version = live.reward(*steps), live.version
        assert version > 0 and np.corrcoef(rewards, steps[2][:, 0])[0, 1] < -0.8
    left = set(psutil.Process().children()) - before
    assert not [child for child in left if "resource_tracker" not in " ".join(child.cmdline())]

    run = rlhp.Run(tmp_path)
    assert run.summary["labels"] == 40 and run.inspect()["held_out_accuracy"] > 0.6
    assert run.reward(*steps).mean(axis=0) == pytest.approx(rewards, abs=1e-3)
    with rlhp.LiveReward(tmp_path, *SPACES, port=0) as live:
        assert (live.labels, live.version) == (40, version)
        assert live.reward(*steps) == pytest.approx(rewards, abs=1e-5)
    with pytest.raises(rlhp.UsageError, match="does not fit"):
        rlhp.LiveReward(tmp_path, spaces.Box(-1, 1, (4,)), SPACES[1], port=0)


def test_people_label_on_the_page_and_a_dead_trainer_is_told_of_and_loses_nothing(tmp_path):
    rng, before = np.random.default_rng(0), set(psutil.Process().children())
    with rlhp.LiveReward(tmp_path, *SPACES, fps=7, port=0) as live:
        add_episodes(live, 8, rng, frames=np.zeros((10, 20, 20, 3), np.uint8), terminated=True)
        for bad, message in [
            ({"observations": np.zeros((10, 3))}, "10 observations for 10 actions"),
            ({"observations": np.zeros((11, 2))}, "does not fit"),
            ({"frames": np.zeros((3, 9, 9, 3))}, "3 frames for 10 actions"),
        ]:
            with pytest.raises(rlhp.UsageError, match=message):
                live.add_episode(
                    **{"observations": np.zeros((11, 3)), "actions": np.zeros((10, 1)), **bad}
                )
        page = Page(live.url)
        assert [page.label(page.pair()) for _ in range(5)] == [201] * 5
        live.wait_for_labels(5)
        with pytest.raises(TimeoutError, match="5 of the 6 labels"):
            live.wait_for_labels(6, timeout=0.2)
        for child in set(psutil.Process().children()) - before:
            if "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
        with pytest.raises(rlhp.RunError, match=r"crashed \(SIGKILL\)"):
            live.wait_for_labels(6)
        with pytest.raises(rlhp.RunError, match="again to carry on"):
            live.reward(*batch(rng))
    assert len(list(rlhp.Run(tmp_path).preferences())) == 5


def test_images_are_learned_from_without_tensorflow_here_and_no_child_outlives_a_kill(tmp_path):
    program = f"""
        import sys, time, numpy as np, rlhp
        from tests.rlhp.envs.samples import spaces
        rng, screen = np.random.default_rng(0), spaces.Box(0, 255, (32, 32, 3), np.uint8)
        live = rlhp.LiveReward({str(tmp_path)!r}, screen, spaces.Discrete(2), 3, port=0, teacher="perfect")
        for _ in range(12):
            seen, actions = rng.integers(255, size=(6, 32, 32, 3), dtype=np.uint8), rng.integers(2, size=5)
            live.add_episode(seen, actions, rewards=actions)
        live.wait_for_labels(24)
        gain = live.reward(seen[:2], [1, 1], seen[:2]) - live.reward(seen[:2], [0, 0], seen[:2])
        print("result", (gain > 0).all(), "tensorflow" in sys.modules, flush=True)
        time.sleep(600)
    """
    words = [sys.executable, "-c", textwrap.dedent(program)]
    process = psutil.Popen(words, stdout=subprocess.PIPE, text=True)
    with contextlib.ExitStack() as stack:
        stack.callback(process.kill)
        assert next(x for x in process.stdout if "result" in x).split() == [
            "result",
            "True",
            "False",
        ]
        children = process.children(recursive=True)
    assert "labels are safe" in process.stdout.read()
    wait_for(lambda: not any(map(is_alive, children)), 20)
    assert rlhp.Run(tmp_path).summary["status"] == "interrupted"


@CURRENT
@pytest.mark.parametrize("copies", [0, 3])
def test_a_wrapped_environment_adds_its_real_episodes_and_gets_the_reward(tmp_path, copies):
    env = gym.make_vec("CartPole-v1", copies, "sync") if copies else gym.make("CartPole-v1")
    both = (
        env.get_attr("observation_space")[0] if copies else env.observation_space,
        spaces.Discrete(2),
    )
    with rlhp.LiveReward(tmp_path, *both, fps=50, port=0, teacher="perfect") as live:
        env = live.wrap(env)
        env.reset(seed=0), env.action_space.seed(0)

        def rewards_of(steps):
            for _ in range(steps // (copies or 1)):
                _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                yield from np.atleast_1d(reward)[~np.atleast_1d(terminated)]
                if not copies and (terminated or truncated):
                    env.reset()

        assert len([*rewards_of(900)]) > 800
        live.wait_for_labels(30)
        assert np.mean([*rewards_of(300)]) > 0.2  # it is good to go on
    for label in rlhp.Run(tmp_path).preferences():
        clip = label.left
        assert abs(clip.frames["vector"][0]).max() <= 0.05 or len(clip) < 30
        assert clip.terminated.tolist() == [False] * (len(clip) - 1) + [len(clip) < 75]
        assert np.array_equal(clip.frames["vector"][1:], clip.next_frames["vector"][:-1])


def test_the_page_follows_the_loop_and_the_run_ends_as_the_loop_did(tmp_path):
    rng, film = np.random.default_rng(0), np.zeros((10, 20, 20, 3), np.uint8)
    live = rlhp.LiveReward(tmp_path, *SPACES, fps=7, port=0, n_prefs=12)
    with pytest.raises(ZeroDivisionError), live:
        page = Page(live.url)
        assert page.get("api/status")["commands"] == []
        add_episodes(live, 6, rng)
        add_episodes(live, 6, rng, frames=film)
        for _ in range(12):
            page.label(page.pair())
        live.wait_for_labels(12)
        wait_for(lambda: page.get("api/status")["held_out"][1] == 12)
        status = page.get("api/status")
        assert [status[x] for x in ("step", "episodes", "budget", "films")] == [120, 12, 12, False]
        assert status["fits"] > 0 and status["learns_reward"]
        assert [what for what, _ in status["commands"]] == [
            "Look into the reward",
            "Export as ONNX",
        ]
        assert rlhp.Run(tmp_path).inspect()["labels"] == 12
        raise ZeroDivisionError("by zero")
    run = rlhp.Run(tmp_path)
    assert (run.summary["status"], run.summary["error"]) == ("failed", "ZeroDivisionError: by zero")
    assert all(bool(x.left.sheet) == bool(x.right.sheet) for x in run.preferences())
    with pytest.raises(KeyboardInterrupt), rlhp.LiveReward(tmp_path, *SPACES, port=0):
        raise KeyboardInterrupt
    assert run.summary["status"] == "interrupted"


def test_a_setting_of_the_learner_is_refused(tmp_path):
    with pytest.raises(rlhp.UsageError, match="whose learner is yours"):
        rlhp.LiveReward(tmp_path, *SPACES, algo="sac")
