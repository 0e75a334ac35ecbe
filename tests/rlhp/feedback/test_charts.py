"""What labellers are given of a clip without pictures, and what nothing else is."""

import dataclasses

import numpy as np
import pytest
from PIL import ImageColor

import rlhp
from rlhp.core.specs import EnvSpec
from rlhp.envs import RECORDED
from rlhp.feedback.clips import Clip
from rlhp.feedback.showing import features, playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import traces
from rlhp.system.errors import UsageError
from rlhp.teaching import verdict
from rlhp.teaching.assembly import teaching_for
from tests.rlhp.envs import kettle
from tests.rlhp.fakes import LESSON, config_for, random_clip


def store_of(folder, clips, spec=None):
    folder.mkdir(exist_ok=True)
    store = LabelStore.create(folder, spec or kettle.spec(), kettle.STEPS, durable=False)
    store.add_clips(clips)
    return store


def test_charts_have_the_environments_own_names_and_values():
    shown = features.traces(
        kettle.spec(), {"step_seconds": 90}, [kettle.clip(2), kettle.clip(8, 2)]
    )
    charts = {chart.name: chart for chart in shown.charts}
    assert shown.first == ["cost", "air_pa", "lid", "water_c", "action lid", "power"]
    assert set(charts) == {*shown.first, "rattle"}  # and no part of the true reward
    assert charts["water_c"].lines[1].tolist() == [20, 28, 36, 44, 52, 60]
    assert charts["lid"].lines[1].tolist() == [0, 2, 2, 2, 2, 2]
    np.testing.assert_allclose(charts["power"].lines[0], [2] * 8, atol=1e-6)
    assert [text for text, _ in charts["cost"].totals] == ["1.60", "4.00"]
    assert [text for text, _ in charts["rattle"].totals] == ["0", "5"]
    assert shown.captions == ["Time limit at 12 min", "Episode ended at 7.5 min"]


def test_the_author_picks_the_first_charts_and_is_told_of_a_wrong_name():
    told = {"charts": "water_c, reward_heat, cots"}
    shown = features.traces(kettle.spec(), told, [kettle.clip(2)])
    assert shown.first == ["water_c", "reward_heat"] and "Did you mean cost?" in shown.note
    assert shown.captions == ["Time limit at step 8"]


def test_of_many_features_each_kind_has_some_of_the_first_charts():
    spec = EnvSpec("wide", RECORDED, 30, vector_size=2000, continuous=True)
    clip = random_clip(spec, np.random.default_rng(0))
    first = features.traces(spec, {}, [clip]).first
    assert first == [*(f"feature {i}" for i in range(10)), *(f"action {i}" for i in range(5))]
    assert features.traces(spec, {"charts": "feature 1999"}, [clip]).first == ["feature 1999"]


def test_recordings_are_renamed_and_a_chart_that_they_lack_is_refused(tmp_path):
    seen = np.column_stack([np.arange(201), np.full(201, 7)])
    np.savez(
        tmp_path / "a.npz",
        observations=seen,
        actions=np.zeros(200),
        feature_names=["x", "y"],
        fps=4,
    )
    given = {"clip_steps": 200, "feature_names": ["x=depth (m)"]}
    with pytest.raises(UsageError, match=r"names 'dept'.*Did you mean depth"):
        rlhp.import_episodes(tmp_path / "a.npz", tmp_path / "run", **given, charts="dept")
    with LabelStore(
        rlhp.import_episodes(tmp_path / "a.npz", tmp_path / "run", **given).folder
    ) as store:
        shown = features.stored(store, [store.clip(1)])
    assert shown.first == ["depth"] and shown.charts[0].title == "depth (m)"
    assert shown.time.ticks[-1] == (160, "40 s") and shown.charts[0].means == ["100.0"]


def test_a_picture_has_each_clips_line_in_its_colour_and_place(tmp_path):
    with store_of(tmp_path, [kettle.clip(1), kettle.clip(4)]) as store:
        store.remember("charts", "water_c")
        picture = playback.chart_picture(store, store.clip(1), store.clip(2))
    right_edge = picture[20 : traces.HEIGHT - 15, traces.WIDTH - 20 : traces.WIDTH - 12].astype(int)
    cool, hot = (
        np.nonzero(abs(right_edge - ImageColor.getrgb(colour)).sum(axis=2) < 60)[0].mean()
        for colour in traces.COLOURS
    )
    assert hot < 15 and 45 < cool < 65  # 52 and 28 degrees, on a scale of 72 pixels from 20 to 52


def taught(folder, clips, **settings):
    """The pairs that are asked, their answers, the reward and the verdict."""
    config = config_for(kettle.spec(), test_mode=True, n_preds=4, **settings)
    with store_of(folder, clips) as store:
        teaching = teaching_for(folder, config, store)
        teaching.begin(LESSON, 12)
        for due in (6, 12):
            teaching.ask(due, 0)
            teaching.fit(0)
        teaching.conclude(verdict.Ways("", "", ""))
        labels = [(x.left, x.right, x.choice) for x in store.history()]
        return labels, teaching.returns_of(clips).tolist(), teaching.judgement


@pytest.fixture(scope="module")
def clips():
    return [kettle.clip(power, lid) for power in range(1, 8) for lid in (0, 2)]


def test_a_teacher_gets_the_environments_own_form_and_its_info(tmp_path, clips):
    labels, *_ = taught(tmp_path, clips, teacher=f"{kettle.__name__}:thrifty")
    powers = [((left - 1) // 2, (right - 1) // 2, choice) for left, right, choice in labels]
    assert len(powers) == 12
    assert all(choice == ("left" if a < b else "right") for a, b, choice in powers if a != b)


def test_info_changes_no_question_reward_or_verdict(tmp_path, clips):
    bare = [Clip(dataclasses.replace(clip.trajectory, info={})) for clip in clips]
    with_info = taught(tmp_path / "with", clips, teacher="perfect")
    assert with_info == taught(tmp_path / "without", bare, teacher="perfect")
    with LabelStore(tmp_path / "with") as store:
        assert store.clip(2).info == {} and store.filmed_clip(2).info["rattle"].tolist() == [1] * 8
