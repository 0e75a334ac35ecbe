import contextlib
import shutil
import signal
import sqlite3
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store import database
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import sheets
from rlhp.system.errors import UsageError
from tests.commands import ROOT
from tests.rlhp.fakes import DOT, PONG, labelled_store, random_clip


@pytest.mark.parametrize("spec", [DOT, PONG], ids=lambda spec: spec.kind)
def test_clips_come_back_unchanged(tmp_path, spec):
    clip = random_clip(spec, np.random.default_rng(0), step=7, end_chance=0.3)
    store = LabelStore.create(tmp_path, spec, 5)
    (clip_id,) = store.add_clips([clip])
    store.close()
    back = LabelStore(tmp_path).clip(clip_id)
    np.testing.assert_equal(vars(back.trajectory), vars(clip.trajectory))
    assert back.step == 7 and back.trajectory.ends.any()


@pytest.mark.parametrize("terminates", [False, True])
def test_an_outline_gives_a_clips_length_its_ending_and_where_it_began(tmp_path, terminates):
    frames = {"vector": np.zeros((4, 2), np.float32)}
    steps = Trajectory.of_episode(frames, np.zeros(3, int), None, terminates, not terminates)
    with LabelStore.create(tmp_path, DOT, 5) as store:
        (clip_id,) = store.add_clips([Clip(steps, start=10, origin=77)])
        assert store.outline(clip_id) == (3, terminates, 10, 77)


def test_frames_are_stored_once_and_compressed(tmp_path):
    image = np.random.default_rng(0).integers(2, size=(28, 84, 84, 1), dtype=np.uint8)
    store = LabelStore.create(tmp_path, PONG, 25)
    store.add_clips([Clip(Trajectory.lacking_results({"image": image}, *np.zeros((3, 25))))] * 20)
    store.close()
    assert store.path.stat().st_size < 20 * image.nbytes / 3


def test_labels_outside_the_window_and_their_clips_stay(tmp_path):
    store = labelled_store(tmp_path, 10)
    (spare,) = store.add_clips([store.clip(1)])
    store.add_clips([], drop_before=10**6)
    assert len(store.window(3)) == 3 and len(store.history()) == store.n_labels == 10
    assert [clip_id for clip_id, _ in store.newest_clips(100)] == list(range(1, spare))


def test_names_are_only_text(tmp_path):
    store, name = labelled_store(tmp_path, 1), "'); DROP TABLE labels; -- é"
    store.put_label(store.history()[0].pair_id, "skip", name)
    assert (store.history()[0].labeller, store.n_labels) == (name, 1)


WRITER = """
import sys, pathlib
from rlhp.feedback.store.label_store import LabelStore
store = LabelStore(pathlib.Path(sys.argv[1]))
for _ in range(100_000):
    pair = store.add_pair(1, 2)
    store.put_label(pair.pair_id, "left", "test")
    sys.stdout.write(pair.pair_id + "\\n")
    sys.stdout.flush()
"""


def test_acknowledged_labels_survive_kill_9(tmp_path, start):
    labelled_store(tmp_path, 1).close()
    writer = start(tmp_path, program=[sys.executable, "-c", WRITER], cwd=ROOT)
    writer.until(lambda: writer.output.count("\n") > 50)
    writer.process.send_signal(signal.SIGKILL)
    acknowledged = set(writer.finish(-signal.SIGKILL).split())
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "labels.sqlite", tmp_path / "copy")  # without any journal beside it
    with contextlib.closing(sqlite3.connect(str(tmp_path / "copy/labels.sqlite"))) as db:
        assert acknowledged <= {row[0] for row in db.execute("SELECT pair_id FROM labels")}
    assert acknowledged <= {label.pair_id for label in LabelStore(tmp_path).history()}


@pytest.mark.parametrize("damage", ["cut", "text", "empty", "newer"])
def test_a_damaged_store_is_refused(tmp_path, damage):
    store = labelled_store(tmp_path, 200)
    store.close()
    whole = store.path.read_bytes()
    if damage == "newer":
        sqlite3.connect(str(store.path)).execute("PRAGMA user_version = 99").connection.close()
    else:
        store.path.write_bytes(
            {"cut": whole[: len(whole) // 2], "text": b"hi" * 99, "empty": b""}[damage]
        )
    with pytest.raises(UsageError, match="damaged or not a label store"):
        LabelStore(tmp_path)


@given(st.integers(1, 13), st.integers(1, 300), st.sampled_from([3, 20, 256]), st.integers(0, 99))
def test_sheets_are_lossless(count, colours, levels, seed):
    rng = np.random.default_rng(seed)
    pictures = rng.choice(rng.integers(levels, size=(colours, 3), dtype=np.uint8), (count, 6, 4))
    pictures = pictures.repeat(rng.integers(1, 3, 6), 1).repeat(rng.integers(1, 3, 4), 2)
    np.testing.assert_equal(sheets.decode(sheets.encode(list(pictures)), count), pictures)


def test_pictures_that_change_size_are_cut_or_padded_to_the_first():
    pictures = [np.full((*size, 3), 9, np.uint8) for size in ((2, 3), (4, 5), (1, 2))]
    decoded = sheets.decode(sheets.encode(pictures), 3)
    assert (decoded[:2] == 9).all() and decoded[2, :, :, 0].tolist() == [[9, 9, 0], [0, 0, 0]]


def test_a_locked_store_is_not_called_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr("rlhp.feedback.store.database.BUSY_SECONDS", 0.1)
    labelled_store(tmp_path, 1).close()
    with contextlib.closing(sqlite3.connect(str(tmp_path / "labels.sqlite"))) as browser:
        browser.execute("BEGIN EXCLUSIVE")
        with pytest.raises(UsageError, match=r"locked by another program.*no damage was found"):
            LabelStore(tmp_path)


@pytest.mark.parametrize(
    "pragma, cause", [("max_page_count = 1", "the disk is full"), ("query_only = ON", "read-only")]
)
def test_sqlites_own_errors_for_a_sound_store_get_their_cause(tmp_path, pragma, cause):
    store = labelled_store(tmp_path, 1)
    store._db.execute(f"PRAGMA {pragma}")
    with pytest.raises(sqlite3.OperationalError) as raised:
        store.remember("large", "x" * 10**5)
    assert cause in str(database.refusal(store.path, raised.value))
