"""Runs of commit af319db, against what that commit read from them: see make_format_3.py."""

import pytest

from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.released import test_format_2 as as_for_format_2
from tests.rlhp.released.test_format_1 import labels_of
from tests.rlhp.released.test_format_2 import same_simulators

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
