import numpy as np

import rlhp as library
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints


def taught(folder):
    run = library.Run(folder)
    reward = run.reward(np.zeros((3, 2)), np.arange(3), np.linspace(-1, 1, 6).reshape(3, 2))
    return checkpoints.load(folder, checkpoints.POLICY).group("policy"), reward


def in_use(folder):
    with LabelStore(folder, read_only=True) as store:
        return len(store.window(99)), store.n_labels


def test_each_lesson_can_be_gone_back_to_with_its_goal_and_no_label_is_lost(rlhp, dot_run):
    assert "no earlier lesson" in rlhp("go_back", dot_run, status=2)
    first = taught(dot_run)
    rlhp("resume", dot_run, "--new_goal", "--teacher", "inverted", "--n_prefs", 26)
    second = taught(dot_run)
    assert in_use(dot_run) == (10, 26) and not np.allclose(first[1], second[1])

    assert "lesson 1" in rlhp("go_back", dot_run)
    np.testing.assert_equal(taught(dot_run), first)
    assert in_use(dot_run) == (16, 26)
    rlhp("resume", dot_run)  # it is finished, and stays as it is
    np.testing.assert_equal(taught(dot_run)[0], first[0])

    assert "one of 2" in rlhp("go_back", dot_run, "--lesson", 7, status=2)
    assert library.Run(dot_run).go_back(2) == 2
    np.testing.assert_equal(taught(dot_run), second)
    assert in_use(dot_run) == (10, 26)
