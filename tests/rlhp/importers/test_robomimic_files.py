"""Files in the layout that robomimic's dataset_states_to_obs.py writes."""

import json

import h5py
import numpy as np
import pytest

import rlhp
from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.importers.recordings import write_table


def write(path, level=0, **attributes):
    """The top half of a frame has the grey level `level` + 10 * step + the demo's number."""
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        setup = {"env_name": "Lift", "type": 1, "env_kwargs": {"control_freq": 10}}
        data.attrs.update(env_args=json.dumps(setup), **attributes)
        for number in (10, 2):
            demo, steps = data.create_group(f"demo_{number}"), np.arange(8.0)
            images = np.zeros((8, 40, 40, 3), np.uint8)
            images[:, :20] = (level + 10 * steps + number)[:, None, None, None]
            demo["obs/agentview_image"], demo["obs/object"] = images, np.outer(steps, [1, number])
            demo["obs/agentview_depth"] = images[..., :1] / 100
            demo["actions"], demo["rewards"] = -steps[:, None] / 10, steps
            demo["dones"] = (steps > 5).astype(int)
    return path


def test_two_files_make_one_run_with_their_cameras_numbers_and_tasks(tmp_path):
    run = rlhp.import_episodes(write(tmp_path / "lift.hdf5"), tmp_path / "run", frame_size=20)
    libero = {
        "problem_info": json.dumps({"language_instruction": "open the drawer"}),
        "macros_image_convention": "opengl",
    }
    rlhp.import_episodes(write(tmp_path / "drawer.hdf5", 100, **libero), run.folder)
    run.import_prefs(write_table(tmp_path / "a.csv", [("demo_10", "drawer/demo_2", "left")]))
    (pair,) = run.preferences()
    lift, drawer = pair.left, pair.right
    assert (run.spec.fps, run.spec.image_shape, len(lift)) == (10, (20, 20, 3), 8)
    assert lift.next_frames["vector"][2].tolist() == [3, 30] and not lift.terminated.any()
    assert (lift.actions[2], lift.rewards[2]) == (pytest.approx(-0.2), 2)
    assert lift.next_frames["image"][2, ::19, 0, 0].tolist() == [40, 0]
    assert drawer.next_frames["image"][2, ::19, 0, 0].tolist() == [0, 132]
    with LabelStore(run.folder, read_only=True) as store:
        assert [store.task(x.episode) for x in (lift, drawer)] == ["Lift", "open the drawer"]


def test_a_file_of_states_and_one_that_is_cut_short_are_refused_with_the_way_out(tmp_path):
    path = write(tmp_path / "a.hdf5")
    with h5py.File(path, "a") as file:
        del file["data/demo_2/obs"]
    with pytest.raises(rlhp.UsageError, match="dataset_states_to_obs"):
        rlhp.import_episodes(path, tmp_path / "run")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(rlhp.UsageError, match="downloaded whole"):
        rlhp.import_episodes(path, tmp_path / "run")
