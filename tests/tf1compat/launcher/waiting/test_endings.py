"""How a cluster's run ends. One program runs all the clusters, since they mostly wait."""

import json

import pytest

from tests.forked import Forked


def run_tasks(name, folder, *arguments):
    """Launch a program of forked tasks; return each task's exit status and what it printed."""
    with Forked(f"{name}.py", folder, *arguments, launcher={}) as program:
        program.finish()
    statuses = json.loads((folder / "ended.json").read_text())
    return {name: (statuses[name], (folder / f"{name}.log").read_text()) for name in statuses}


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    return run_tasks("endings", tmp_path_factory.mktemp("endings"))


def test_workers_that_are_left_behind_name_the_one_that_has_gone_and_fail(ended):
    assert ended["uneven worker 2"][0] == 0
    for index in (0, 1):
        status, said = ended[f"uneven worker {index}"]
        warnings, _, error = said.rpartition("ClusterError: ")
        assert status == 1, said
        assert "gradients, and /job:worker/task:2 at 127.0.0.1:" in warnings
        assert "can no longer complete" in error and "task:2 at 127.0.0.1:" in error
        assert "has left" in error and "replicas_to_aggregate" in error


@pytest.mark.parametrize("cluster", ["slow", "update"])
def test_a_round_that_is_only_slow_completes_and_its_chief_ends_at_once(ended, cluster):
    for index in (0, 1):
        status, said = ended[f"{cluster} worker {index}"]
        # Each round halves the distance to 1.
        assert status == 0 and "reached 4 0.9375" in said, said
        assert "Traceback" not in said


@pytest.mark.parametrize("cluster", ["uneven", "slow", "update"])
def test_a_ps_ends_with_its_workers_if_asked(ended, cluster):
    status, said = ended[f"{cluster} ps"]
    assert status == 0 and "has no worker" in said and "past the join" not in said, said


def test_otherwise_it_stays_and_says_so_once(ended):
    status, said = ended["ps stays"]
    assert status is None and said.count("has left") == 1 and "--exit_with_workers" in said, said


def test_a_ps_to_which_nobody_came_does_not_claim_success(ended):
    status, said = ended["unvisited"]
    assert status == 1 and "No worker came to /job:ps/task:0" in said, said


def test_a_wait_on_the_programs_own_queue_names_who_has_gone_and_goes_on(ended):
    status, said = ended["queue stays"]
    assert status is None and "a queue that tasks share, and /job:worker/task:0" in said, said


def test_a_round_in_process_does_not_wait_for_workers_that_never_run(ended):
    status, said = ended["alone"]
    assert status == 1 and "complete: /job:worker/task:1 does not run with --in_process" in said, (
        said
    )
