"""In a real kernel."""

import os
import time

import pytest

from tests.commands import ROOT, Page, summary, wait_for

manager = pytest.importorskip("jupyter_client.manager")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kernel():
    owner, client = manager.start_new_kernel(env={**os.environ, "PYTHONPATH": str(ROOT)})
    client.execute("pass")
    yield owner, client
    client.stop_channels()
    owner.shutdown_kernel(now=True)


def run(client, code):
    """Send a cell once the one before has its reply. Until then, a kernel may abort a request
    that follows an error, and ipykernel 7 may miss one altogether (its issue 1554)."""
    while client.get_shell_msg(timeout=120)["msg_type"] != "execute_reply":
        pass
    client.execute(code, stop_on_error=False)


def until_it_shows(client, text):
    while True:
        message = client.get_iopub_msg(timeout=120)
        assert message["msg_type"] != "error" or text == "KeyboardInterrupt", message["content"]
        if text in str(message["content"]) and message["msg_type"] != "execute_input":
            return message


def page_shown(client):
    return Page(
        until_it_shows(client, "<iframe")["content"]["data"]["text/html"]
        .split('src="')[1]
        .split('"')[0]
    )


def test_training_leaves_the_kernel_free_shows_its_page_and_saves_on_an_interrupt(kernel, tmp_path):
    owner, client = kernel
    size = "test_mode=True, n_initial_prefs=2, million_timesteps=10"
    run(
        client,
        f"import rlhp\ntraining = rlhp.start(log_dir={str(tmp_path)!r}, port=0, {size})\ntraining",
    )
    page = page_shown(client)
    run(client, "6 * 7000")
    until_it_shows(client, "42000")
    assert [page.label(page.pair()) for _ in range(2)] == [201, 201]
    assert until_it_shows(client, "steps/s")["msg_type"] == "update_display_data"
    run(client, "print('waiting', flush=True); training.wait()")
    until_it_shows(client, "waiting")
    time.sleep(1)
    owner.interrupt_kernel()
    until_it_shows(client, "KeyboardInterrupt")
    assert (summary(tmp_path)["status"], summary(tmp_path)["labels"]) == ("interrupted", 2)


def test_a_live_reward_shows_its_page_and_works_on_after_an_interrupt(kernel, tmp_path):
    owner, client = kernel
    code = f"""import rlhp, numpy as np, gymnasium as gym
live = rlhp.LiveReward({str(tmp_path)!r}, gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2), port=0)
for _ in range(4):
    live.add_episode(np.random.rand(11, 2), [0] * 10)
live"""
    run(client, code)
    page = page_shown(client)
    run(client, "print('waiting', flush=True); live.wait_for_labels(1)")
    until_it_shows(client, "waiting")
    time.sleep(1)
    owner.interrupt_kernel()
    until_it_shows(client, "KeyboardInterrupt")
    assert page.label(page.pair()) == 201
    until_it_shows(client, "fitted to 1.")
    run(client, "live.close()")
    assert wait_for((tmp_path / "summary.json").exists) and summary(tmp_path)["labels"] == 1
