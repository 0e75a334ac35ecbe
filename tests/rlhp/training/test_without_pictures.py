import numpy as np
import pytest
from PIL import Image

from rlhp import LiveReward, Run
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media.films import Film
from rlhp.system.errors import UsageError
from rlhp.training import preflight
from tests.commands import MAIN_JOB, Page, summary
from tests.rlhp.envs import kettle, samples

KETTLE = f"{kettle.__name__}:Kettle"


@pytest.mark.slow
def test_people_teach_by_charts_and_the_author_changes_them_later(start, tmp_path):
    flags = "--test_mode", "--port", 0, "--log_dir", tmp_path, "--million_timesteps", 0.0003
    command = start(MAIN_JOB, KETTLE, *flags, "--n_prefs", 8, "--step_seconds", 90)
    page = command.page(tmp_path)
    for _ in range(8):
        pair = page.pair()
        shown = page.get(pair["traces"])
        cost = next(x for x in shown["features"] if x["name"] == "cost")
        left, right = (float(text) for text, _ in cost["totals"])
        assert shown["time"]["unit"] in ("s", "min") and not pair["is_filmed"]
        page.label(pair, "left" if left < right else "right")
    command.finish()
    assert summary(tmp_path)["labels"] == 8 and "draws nothing" in command.output
    film = Film.read(tmp_path / "episode.json").traces
    assert len(film["steps"]) == 2 and {"learned reward", "water_c"} <= set(film["first"])
    Run(tmp_path).evaluate(episodes=1, video=tmp_path / "agent.png")
    assert Image.open(tmp_path / "agent.png").width > 500

    named = "--feature_names", "water_c=water (°C)", "--charts", "water,cost"
    page = start("label", tmp_path, "--port", 0, *named).page(tmp_path)
    assert page.get(page.pair()["traces"])["first"] == ["water", "cost"]
    assert Run(tmp_path).config.charts == "water,cost"


def test_pictures_that_fail_give_way_to_charts_with_the_cause(tmp_path, caplog):
    given = {"env": f"{samples.__name__}:Blank", "log_dir": str(tmp_path), "memory": False}
    assert not preflight.new_run(given).config.pictures and "are blank" in caplog.text
    with pytest.raises(UsageError, match="has 2 names, and needs 1"):
        preflight.new_run({**given, "pictures": False, "feature_names": "a,b"})


@pytest.mark.slow
@pytest.mark.skipif(samples.gym.__name__ != "gymnasium", reason="it needs vector environments")
def test_a_live_rewards_clips_have_their_info_however_they_come(tmp_path):
    vector, spaces = (
        samples.gym.vector,
        (kettle.Kettle.observation_space, kettle.Kettle.action_space),
    )
    with LiveReward(tmp_path, *spaces, port=0, charts=["cost"], step_seconds=90) as live:
        seen, actions, _, infos, boiled = kettle.episode(8)
        live.add_episode(seen, actions, terminated=boiled, infos=infos)
        with pytest.raises(UsageError, match="5 dictionaries"):
            live.add_episode(seen, actions, infos=[{}, *infos])
        single = live.wrap(kettle.Kettle())
        single.reset()
        for action in actions:
            single.step(action)
        for mode in ("NextStep", "SameStep"):
            both = live.wrap(vector.SyncVectorEnv([kettle.Kettle] * 2, autoreset_mode=mode))
            both.reset()
            for _ in range(kettle.STEPS):
                both.step({"power": np.float32([[8], [2]]), "lid": np.array([0, 2])})
        page = Page(live.url)
        assert page.get(page.pair()["traces"])["first"] == ["cost"]
    with LabelStore(tmp_path) as store:
        infos = [store.filmed_clip(x).info for x in store.typical_clips(9)]
    found = sorted((x["cost"].tolist(), "rattle" in x) for x in infos)
    assert found == [([0.2] * 8, True)] * 2 + [([0.8] * 5, False)] * 4
