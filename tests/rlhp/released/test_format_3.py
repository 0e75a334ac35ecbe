"""Runs of commit af319db, against what that commit read from them: see make_format_3.py."""

import pytest

import rlhp
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from tests.rlhp.released import test_format_2 as as_for_format_2
from tests.rlhp.released.test_format_1 import labels_of
from tests.rlhp.released.test_format_2 import same_simulators, steps_of

ARCHIVE = "format_3.tar.xz"


@pytest.mark.parametrize("name", ["pendulum", "cart_pole", "pong", "arrays"])
def test_it_opens_as_it_was(old, name):
    as_for_format_2.test_it_opens_with_the_same_labels_clips_and_rewards_and_is_left_as_it_is(
        old, name
    )


@same_simulators
@pytest.mark.parametrize("name", ["pendulum", "cart_pole"])
def test_it_behaves_and_exports_as_it_did(old, name, tmp_path):
    run = old(name)
    as_for_format_2.test_its_policy_has_the_same_score(lambda _: run, name)
    as_for_format_2.test_its_agent_and_wrapped_reward_behave_as_they_did(lambda _: run, name)
    as_for_format_2.test_its_exported_reward_is_the_one_that_it_had(lambda _: run, name, tmp_path)


def test_a_games_network_gives_way_to_the_reward_for_images_until_the_run_goes_back(old):
    run, expected = old("pong")
    run = run.resume(n_prefs=20)
    saved = checkpoints.load(run.folder, checkpoints.REWARD)
    assert saved.meta["architecture"]["reward_model"] == "objects"
    assert len(saved.group("evidence")["answers"]) == 20
    assert labels_of(run)[:16] == expected["labels"] and run.go_back() == 1
    clip = next(iter(run.preferences())).left
    before = old("pong")[0].reward(*steps_of(clip, run.spec.stack))
    assert run.reward(*steps_of(clip, run.spec.stack)) == pytest.approx(before, abs=1e-6)


@pytest.mark.slow
def test_a_new_run_builds_on_a_games_network(old, tmp_path):
    folder = old("pong")[0].folder
    how = {"teacher": "perfect", "test_mode": True, "log_dir": tmp_path / "new"}
    new = rlhp.train("Pong-v4", load_reward_predictor_ckpt_dir=folder, **how)
    was, now = (checkpoints.load(x, checkpoints.REWARD) for x in (folder, new.folder))
    assert now.meta["architecture"]["reward_torso"] == "patches"
    assert (now.arrays["pred_0/p1/kernel"] != was.arrays["pred_0/p1/kernel"]).any()


@same_simulators
def test_it_is_taught_more_and_goes_back_to_what_it_was(old):
    run, expected = old("cart_pole")
    run = run.resume(n_prefs=24)
    assert run.summary["labels"] == 24 and labels_of(run)[:16] == expected["labels"]
    with LabelStore(run.folder, read_only=True) as store:
        assert len(store.window(99)) == 24
    assert run.go_back() == 1
    as_for_format_2.test_its_agent_and_wrapped_reward_behave_as_they_did(
        lambda _: (run, expected), "cart_pole"
    )
