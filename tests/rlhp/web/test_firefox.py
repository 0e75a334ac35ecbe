"""The page's main path in a second browser."""

import time

import numpy as np
import pytest

from rlhp.core.progress import EPISODE_FILE
from rlhp.envs import camera
from tests.commands import wait_for
from tests.rlhp.fakes import DOT
from tests.rlhp.web.browsers import LOOK_MS, settle


@pytest.mark.slow
def test_label_undo_watch_and_press_done(serve, firefox):
    run = serve(n_prefs=3)
    firefox.go(run.page.url)
    for key in "lrzel":
        wait_for(lambda: firefox.value("document.getElementById('stage').dataset.pair"))
        time.sleep(LOOK_MS / 1000)
        firefox.press(key)
    settle(run, ["left", "equal", "left"])
    camera.shoot(DOT, lambda seen: np.zeros(1, int), None, 0, 60).write(run.folder / EPISODE_FILE)
    waiting = run.linger()
    wait_for(lambda: "Final agent" in firefox.value("document.body.innerText"))
    assert firefox.value("document.getElementById('episode-canvas').offsetWidth") > 100
    firefox.go(run.page.url + "#history")
    wait_for(lambda: firefox.value("document.querySelectorAll('#entries li').length") == 3)
    firefox.value("document.getElementById('done').click()")
    waiting.join(60)
    assert not waiting.is_alive()
