"""Sets that LeRobot's own writer made. make_lerobot_sets.py has the values that went in."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import rlhp
from rlhp.feedback.showing import playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import sheets
from tests.rlhp.importers.recordings import write_table


@pytest.fixture
def sets(tmp_path):
    with tarfile.open(Path(__file__).with_name("lerobot_sets.tar.xz")) as archive:
        archive.extractall(tmp_path / "sets")
    return tmp_path / "sets"


def labelled(source, folder, steps=4, **settings):
    run, header = (
        rlhp.import_episodes(source, folder, **settings),
        "left,right,choice,left_start,steps",
    )
    run.import_prefs(write_table(folder.parent / "a.csv", [(2, 0, "left", 3, steps)], header))
    return run


@pytest.mark.parametrize("name", ["v2", "v3", "images", "openpi"])
def test_the_reward_and_people_get_both_cameras_the_state_and_the_task(sets, tmp_path, name):
    run = labelled(sets / name, tmp_path / "run")
    clip, steps = next(run.preferences()).left, np.arange(3, 7)
    assert (run.spec.fps, run.spec.image_shape[2], clip.episode) == (10, 6, "episode_2")
    assert clip.next_frames["vector"].tolist() == [[2, step + 1] for step in steps]
    assert clip.actions.tolist() == [[step, -2] for step in steps]
    assert clip.rewards.tolist() == steps.tolist()
    top, wrist = clip.next_frames["image"][:, 5, 5, ::3].T
    assert top == pytest.approx(128 + 8 * steps, abs=3)
    assert wrist == pytest.approx(127 - 8 * steps, abs=3)
    with LabelStore(run.folder, read_only=True) as store:
        pictures = sheets.decode(playback.sheet_of(store, clip.id), 4)
        assert store.task("episode_2") == "Öffne die Tür"
        assert [x["name"] for x in store.meta["features"]] == ["elbow", "gripper"]
        assert [x["name"] for x in store.meta["action_features"]][1].endswith(" gripper")
        names = ["image", "wrist_image"] if name == "openpi" else ["top", "wrist"]
        assert playback.cameras_of(store, clip) == names
    assert pictures[:, 9, 9, 0] == pytest.approx(120 + 8 * steps, abs=3)
    # The smaller camera fills the height of its cell.
    assert pictures[:, 70, 120, 0] == pytest.approx(135 - 8 * steps, abs=3)


def test_the_videos_are_not_copied_and_are_found_again_after_a_move(sets, tmp_path):
    run = labelled(sets / "v3", tmp_path / "run", observation_keys="wrist")
    assert (run.spec.image_shape[2], run.spec.vector_size) == (3, 0)
    assert b"ftyp" not in (run.folder / "labels.sqlite").read_bytes()
    shutil.move(str(sets / "v3"), tmp_path / "moved")
    assert run.export_prefs(tmp_path / "out.csv") == 1
    with pytest.raises(rlhp.UsageError, match="import it into this run again"):
        next(run.preferences())
    rlhp.import_episodes(tmp_path / "moved", run.folder)
    assert next(run.preferences()).left.next_frames["image"][0].mean() == pytest.approx(103, abs=3)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda root: next(root.glob("videos/*top/*/*")).unlink(), "file-000.mp4 is missing"),
        (lambda root: next(root.glob("data/*/*")).write_bytes(b"PAR1"), "was finalized"),
        (lambda root: shutil.rmtree(root / "meta/episodes"), "0 of its 3 episodes"),
        (lambda root: changed(root, codebase_version="v4.0"), "format v4.0"),
        (lambda root: changed(root, video_path="../v2/meta/info.json"), "outside the data set"),
        (lambda root: changed(root, fps=5), "timestamps are not 1/5 s apart"),
    ],
)
def test_a_set_that_is_not_whole_is_refused(sets, tmp_path, spoil, message):
    spoil(sets / "v3")
    with pytest.raises(rlhp.UsageError, match=message):
        rlhp.import_episodes(sets / "v3", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def changed(root, **entries):
    path = root / "meta/info.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **entries}))


def with_episodes(root, change):
    (path,) = root.glob("meta/episodes/*/*")
    rows = [change(row) or row for row in pyarrow.parquet.read_table(path).to_pylist()]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def test_an_episode_with_too_few_frames_ends_with_them_and_shows_nothing_of_the_next(
    sets, tmp_path
):
    """Episode 1 begins after 1.2 s, as before, and the first one's video now has 7 frames."""
    start = "videos/observation.images.top/from_timestamp"
    with_episodes(sets / "v3", lambda row: row.update({start: row[start] or 0.5}))
    run = rlhp.import_episodes(sets / "v3", tmp_path / "run", frame_size=16)
    with LabelStore(run.folder, read_only=True) as store:
        clip = store.clip(store.episodes()["episode_0"][0])
    assert clip.frames["image"][2:, 5, 5, 0] == pytest.approx(20 + 8 * np.arange(5, 12), abs=3)


def test_rows_are_found_in_another_file_than_is_listed_and_give_the_task(sets, tmp_path):
    def stale(row):
        return {**{k: x for k, x in row.items() if k != "tasks"}, "data/file_index": 7}

    with_episodes(sets / "openpi", stale)
    run = labelled(sets / "openpi", tmp_path / "run")
    assert next(run.preferences()).left.next_frames["image"][0, 5, 5, 0] == 152
    with LabelStore(run.folder, read_only=True) as store:
        assert [*map(store.task, ("episode_1", "episode_2"))] == ["Lift the cup", "Öffne die Tür"]


def test_a_matrix_joins_the_vector_and_a_depth_array_is_left_out_beside_videos(sets, tmp_path):
    clip = next(labelled(sets / "depth", tmp_path / "run").preferences()).left
    assert clip.next_frames["vector"][0].tolist() == [4] * 16 + [2, 4]
    with pytest.raises(rlhp.UsageError, match=r"observation\.depth would be read as an image"):
        rlhp.import_episodes(sets / "depth", tmp_path / "both", observation_keys="depth,top")
    run = rlhp.import_episodes(sets / "depth", tmp_path / "alone", observation_keys="depth")
    assert run.spec.image_shape[2] == 1


def test_another_set_goes_in_under_its_own_name_and_each_is_known_again(sets, tmp_path):
    """The two differ only in their cameras."""
    run = labelled(sets / "v3", tmp_path / "run")
    other = shutil.copytree(sets / "v3", tmp_path / "other/v3")
    shutil.copy(*(next(other.glob(f"videos/*{name}/*/*")) for name in ("wrist", "top")))
    for source in (other, sets / "v3", other):
        rlhp.import_episodes(source, run.folder)
    table = write_table(tmp_path / "b.csv", [("v3/episode_2", "episode_2", "left")])
    run.import_prefs(table)
    with LabelStore(run.folder, read_only=True) as store:
        assert len(store.episodes()) == 6
        label = store.history()[0]
        tops = [store.clip(x).frames["image"][0, 5, 5, 0] for x in (label.left, label.right)]
    assert tops == pytest.approx([135, 120], abs=3)


def test_the_scores_of_steps_join_back_onto_the_set_at_another_rate_too(sets, tmp_path):
    folder = labelled(
        sets / "v3", tmp_path / "run", steps=3, fps=5, frame_size=16, observation_keys="top,state"
    ).folder
    places = {"load_prefs_dir": folder, "log_dir": folder}
    run = rlhp.train(mode="pretrain_reward_predictor", test_mode=True, **places)
    run.score(sets / "v3", tmp_path / "steps.parquet", per_step=True)
    steps = pyarrow.parquet.read_table(tmp_path / "steps.parquet").to_pydict()
    data = pyarrow.parquet.read_table(sets / "v3/data/chunk-000/file-000.parquet").to_pydict()
    assert [steps[key] for key in ("index", "episode_index", "step")] == [
        data[key] for key in ("index", "episode_index", "frame_index")
    ]
    episodes = run.score(sets / "v2")
    assert episodes["steps"].tolist() == [6, 4, 8] and np.ptp(episodes["score"]) > 0
    sums = np.bincount(steps["episode_index"], steps["score"])
    assert sums == pytest.approx(episodes["score"], abs=0.05 * np.abs(sums).max())


def test_videos_that_have_gone_are_named_before_a_fit_writes_anything(sets, tmp_path):
    run = labelled(sets / "v3", tmp_path / "run")
    shutil.rmtree(sets / "v3")
    with pytest.raises(rlhp.UsageError, match="which is gone"):
        rlhp.train(
            mode="pretrain_reward_predictor", load_prefs_dir=run.folder, log_dir=tmp_path / "new"
        )
    assert not (tmp_path / "new").exists()
