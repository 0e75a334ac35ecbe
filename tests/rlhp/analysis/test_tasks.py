"""From labels to scores with no step between, for recordings of several tasks."""

import json

import numpy as np
import pytest

import rlhp
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import folder as folders
from rlhp.teaching.assembly import teaching_for
from tests.rlhp.importers.recordings import write_table

SIGNS = {"open the drawer": 1, "close the drawer": -1}


def write(folder, tasks, count, seed):
    """The first feature is how far the drawer is out. Return that, and the task, by name."""
    folder.mkdir()
    rng, found = np.random.default_rng(seed), {}
    for number in range(count):
        seen, task = rng.normal(size=3) + 0.05 * rng.normal(size=(6, 3)), tasks[number % len(tasks)]
        np.savez(folder / f"{number:02d}.npz", observations=seen, task=task)
        found[f"{number:02d}"] = seen[:, 0].mean(), task
    return found


@pytest.mark.slow
def test_opposite_tasks_are_asked_about_apart_and_each_gets_its_own_reward(tmp_path, caplog):
    truth = write(tmp_path / "old", list(SIGNS), 40, 0)
    run = rlhp.import_episodes(tmp_path / "old", tmp_path / "run")
    tasks = []

    with LabelStore(run.folder) as store:
        teaching = teaching_for(run.folder, run.config, store)
        teaching.invite(60, 0)
        for pair in iter(teaching.collector.next_pair, None):
            (left, task), (right, other) = (truth[store.undecoded(x).episode] for x in pair[1:3])
            tasks.append({task, other})
            choice = "left" if SIGNS[task] * (left - right) > 0 else "right"
            teaching.collector.answer(pair.pair_id, choice, "script")
    assert [len(some) for some in tasks] == [1] * 60

    new = write(tmp_path / "new", [*SIGNS, "wipe the table"], 45, 1)
    table, outs = run.score(tmp_path / "new"), np.array([out for out, _ in new.values()])
    for task, sign in SIGNS.items():
        own = table["task"] == task
        assert sign * np.corrcoef(table["score"][own], outs[own])[0, 1] > 0.8
    assert table["unfamiliar"][2::3].all() and "task that has no labels" in caplog.text
    assert run.inspect()["held_out_accuracy"] > 0.8

    seen = np.load(tmp_path / "new/01.npz")["observations"]
    steps = np.vstack([seen[:1], seen[:-1]]), None, seen
    rewards = run.reward(*steps, task="close the drawer").mean(axis=0)
    assert rewards.sum() == pytest.approx(table["score"][1], abs=1e-4)
    for task in (None, "wipe the table"):
        with pytest.raises(rlhp.UsageError, match="depends on the task"):
            run.reward(*steps, task=task)

    onnxruntime = pytest.importorskip("onnxruntime")
    files = json.loads(run.export(tmp_path / "onnx")[-1].read_text())
    session = onnxruntime.InferenceSession(str(tmp_path / "onnx" / files["close the drawer"]))
    fed = {"observation": np.float32(steps[0]), "next_observation": np.float32(seen)}
    assert session.run(["reward"], fed)[0] == pytest.approx(rewards, abs=1e-4)


def test_the_reward_follows_the_labels_without_being_told_even_in_a_folder_that_is_in_use(tmp_path):
    outs = {name: out for name, (out, _) in write(tmp_path / "in", [""], 20, 0).items()}
    run = rlhp.import_episodes(tmp_path / "in", tmp_path / "run")
    with pytest.raises(rlhp.UsageError, match="no labels yet"):
        run.inspect()

    def teach(sign):
        pairs = zip(list(outs), list(outs)[1:])
        rows = [
            (a, b, "left" if sign * outs[a] > sign * outs[b] else "right", "ann") for a, b in pairs
        ]
        run.import_prefs(write_table(tmp_path / "a.csv", rows, "left,right,choice,labeller"))

    def correlation():
        return np.corrcoef(run.score(tmp_path / "in")["score"], list(outs.values()))[0, 1]

    teach(1)
    assert correlation() > 0.8 and not run.inspect()["reward_is_behind"]
    teach(-1)
    with folders.locked(run.folder):
        assert correlation() < -0.8
