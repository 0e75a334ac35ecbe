"""The half of the label store that holds clips and recorded episodes. See docs/run-folder.md."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import sqlite3
import threading
import zlib
from pathlib import Path
from typing import Any, Iterable, Iterator, TypeVar

from rlhp.core.specs import EnvSpec
from rlhp.feedback.clips import Clip, Outline
from rlhp.feedback.store import clip_rows, database, linked_frames
from rlhp.media.video_in import ARRAY, LinkedVideo, Video
from rlhp.system.errors import UsageError

Store = TypeVar("Store", bound="ClipStore")


class ClipStore:
    """Safe to share between threads. A write is on disk when its method returns.

    Only one process may write at a time, which the run folder's lock ensures.
    """

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self.path = folder / database.FILE_NAME
        if not self.path.is_file():
            raise UsageError(f"{folder} holds no labels ({self.path.name}). Name a run's folder.")
        self._lock, self._read_only = threading.RLock(), read_only
        with contextlib.ExitStack() as stack:
            try:
                self._db = database.connect(self.path, read_only, stack)
                self._read_counts()
            except OSError as error:
                raise UsageError(f"Cannot open {self.path}: {error.strerror}.") from None
            except (sqlite3.DatabaseError, KeyError, TypeError, ValueError) as error:
                raise database.refusal(self.path, error) from None
            self._closing = stack.pop_all()

    def _read_counts(self) -> None:
        self.meta = {key: json.loads(value) for key, value in self._rows("SELECT * FROM meta")}
        self.spec, self.clip_steps = EnvSpec(**self.meta["spec"]), self.meta["clip_steps"]

    def close(self) -> None:
        with self._lock:
            self._closing.close()

    def __enter__(self: Store) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Make several writes one, with one wait for the disk."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            before = {**vars(self), "meta": dict(self.meta)}
            try:
                with self._db:
                    self._db.execute("BEGIN IMMEDIATE")
                    yield
            except BaseException:
                vars(self).update(before)
                raise

    def remember(self, key: str, value: Any) -> None:
        with self.transaction():
            self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))
            self.meta[key] = value

    def set_clip_steps(self, steps: int) -> None:
        self.remember("clip_steps", steps)
        self.clip_steps = steps

    def set_pays(self, pays: bool) -> None:
        """Whether its clips' frames are to hold the environment's reward."""
        if pays != self.spec.pays:
            self.spec = dataclasses.replace(self.spec, pays=pays)
            self.remember("spec", vars(self.spec))

    def add_clips(
        self, clips: Iterable[Clip], drop_before: int = 0, pooled: bool = True
    ) -> list[int]:
        """Store clips and return their ids; forget clips below `drop_before` that no pair uses.

        Only `pooled` clips are offered for new pairs; the others are kept for good.
        """
        rows = [
            [*clip_rows.pack(x, self.spec), clip_rows.pack_info(x), x.sheet, pooled, not pooled]
            for x in clips
        ]
        columns = f"{clip_rows.COLUMNS}, info, sheet, pooled, paired"
        insert = f"INSERT INTO clips ({columns}) VALUES ({clip_rows.PLACES}, ?, ?, ?, ?)"
        with self.transaction():
            self._db.execute("DELETE FROM clips WHERE NOT paired AND id < ?", (drop_before,))
            return [self._db.execute(insert, row).lastrowid or 0 for row in rows]

    def replace_pool(self, clips: Iterable[Clip]) -> None:
        """Offer only these for new pairs."""
        with self.transaction():
            self._db.execute("DELETE FROM clips WHERE NOT paired")
            self._db.execute("UPDATE clips SET pooled = 0 WHERE pooled")
            self.add_clips(clips)

    def keep_first_play(self, count: int) -> None:
        """Keep for good an even sample of the clips from before any training, unless there is one."""
        ids = self._rows("SELECT id FROM clips WHERE pooled AND NOT step ORDER BY id")
        if ids and not self.first_play():
            ids = ids[:: -(-len(ids) // count)]
            with self.transaction():
                self._db.executemany("UPDATE clips SET paired = 1 WHERE id = ?", ids)
                self.remember("first_play", [row[0] for row in ids])

    def first_play(self) -> list[int]:
        return self.meta.get("first_play", [])

    def clip(self, clip_id: int) -> Clip:
        """Without its sheet and its `info`, which are for labellers alone."""
        clip = self.undecoded(clip_id)
        if not linked_frames.is_unread(clip):
            return clip
        video, side = self.video(str(clip.episode)), self.spec.image_shape[0]
        assert video
        clip = linked_frames.filled(clip, video, side)
        if not self._read_only and side <= linked_frames.LARGEST_STORED_SIDE:
            update = f"UPDATE clips SET ({clip_rows.COLUMNS}) = ({clip_rows.PLACES}) WHERE id = ?"
            with self.transaction():
                self._db.execute(update, [*clip_rows.pack(clip, self.spec), clip_id])
        return clip

    def undecoded(self, clip_id: int) -> Clip:
        """As `clip`, but always quick: images that are in a video are left unread."""
        with self._naming_damage(clip_id):
            return clip_rows.unpack(clip_id, self._row(clip_rows.COLUMNS, clip_id), self.spec)

    def outline(self, clip_id: int) -> Outline:
        blob, *others = self._row("terminated, start, origin", clip_id)
        with self._naming_damage(clip_id):
            terminated = zlib.decompress(blob)
        return Outline(len(terminated), bool(terminated[-1]), *others)

    def _row(self, columns: str, clip_id: int) -> Any:
        rows = self._rows(f"SELECT {columns} FROM clips WHERE id = ?", clip_id)
        if not rows:
            raise KeyError(clip_id)
        return rows[0]

    def with_info(self, clip: Clip) -> Clip:
        """One of its clips, as a labeller may know it. Nothing that learns or chooses may call this."""
        ((blob,),) = self._rows("SELECT info FROM clips WHERE id = ?", clip.id) or [(None,)]
        with self._naming_damage(clip.id):
            return clip_rows.with_info(clip, blob) if blob else clip

    @contextlib.contextmanager
    def _naming_damage(self, clip_id: int | None) -> Iterator[None]:
        try:
            yield
        except (zlib.error, ValueError) as error:
            raise UsageError(f"Clip {clip_id} in {self.path} is damaged: {error}.") from None

    def sheet(self, clip_id: int) -> bytes | None:
        rows = self._rows("SELECT sheet FROM clips WHERE id = ?", clip_id)
        return rows[0][0] if rows else None

    def group_of(self, clip_id: int) -> tuple[str, bool]:
        """Its task, and whether it has pictures. Only clips that are alike in both can be compared."""
        ((task, is_filmed),) = self._rows(
            """SELECT task, sheet NOT NULL OR video NOT NULL OR cameras NOT NULL
            FROM clips LEFT JOIN episodes ON name = episode WHERE id = ?""",
            clip_id,
        )
        return task or "", bool(is_filmed)

    def filmed_clip(self, clip_id: int) -> Clip:
        return dataclasses.replace(self.with_info(self.clip(clip_id)), sheet=self.sheet(clip_id))

    def newest_clips(self, count: int) -> list[tuple[int, int]]:
        """The ids and policy steps of those that may be paired, oldest first."""
        return self._rows(
            "SELECT id, step FROM clips WHERE pooled ORDER BY id DESC LIMIT ?", count
        )[::-1]

    def typical_clips(self, count: int) -> list[int]:
        """The newest that may be paired or, with none of those, the newest of any kind."""
        ids = self.newest_clips(count) or self._rows(
            "SELECT id FROM clips ORDER BY id DESC LIMIT ?", count
        )
        return [row[0] for row in ids]

    def add_episode(
        self, episode: Clip, video: Video | LinkedVideo | None = None, task: str = ""
    ) -> None:
        """Keep a whole recorded episode, with the video and the task that people see of it."""
        with self.transaction():
            (clip_id,) = self.add_clips([episode], pooled=False)
            row = episode.episode, clip_id, len(episode)
            self._db.execute("INSERT INTO episodes (name, clip, steps) VALUES (?, ?, ?)", row)
            self.show_episode(str(episode.episode), video, task)

    def show_episode(self, name: str, video: Video | LinkedVideo | None, task: str) -> None:
        """Change what people see of a stored episode. What is not given stays."""
        values: dict[str, Any] = {"task": task} if task else {}
        if isinstance(video, LinkedVideo):
            values["cameras"] = json.dumps(video.cameras)
        elif video:
            values.update(video_format=video.ending, video=video.content)
        if video:
            values.update(video_frames=video.count, video_fps=video.fps)
        if values:
            update = f"UPDATE episodes SET {' = ?, '.join(values)} = ? WHERE name = ?"
            with self.transaction():
                self._db.execute(update, [*values.values(), name])

    def task(self, episode: str | None) -> str:
        rows = self._rows("SELECT task FROM episodes WHERE name = ?", episode)
        return rows[0][0] if rows else ""

    def tasks(self) -> dict[str, str]:
        """Of each recorded episode, by name."""
        return dict(self._rows("SELECT name, task FROM episodes"))

    def episodes(self, only: str | None = None) -> dict[str, tuple[int, int]]:
        """The clip that holds each recorded episode, and its steps, by name."""
        clause, values = ("WHERE name = ?", [only]) if only else ("", [])
        rows = self._rows(f"SELECT name, clip, steps FROM episodes {clause}", *values)
        return {name: (clip_id, steps) for name, clip_id, steps in rows}

    def has_episodes(self) -> bool:
        return bool(self._rows("SELECT 1 FROM episodes LIMIT 1"))

    def longest_clip(self) -> int:
        return max(self.clip_steps, self._rows("SELECT MAX(steps) FROM episodes")[0][0] or 0)

    def video(self, episode: str) -> Video | LinkedVideo | None:
        columns = "cameras, video_format, video, video_frames, video_fps"
        for cameras, ending, data, count, fps in self._rows(
            f"SELECT {columns} FROM episodes WHERE name = ?", episode
        ):
            if cameras:
                return LinkedVideo(json.loads(cameras), count, fps)
            if data:
                return Video(ending, data, count, fps)
        return None

    def shows_observed_images(self, episode: str) -> bool:
        """Whether its `video` is made of arrays or cameras, and is no file or drawing of its own."""
        query = "SELECT 1 FROM episodes WHERE name = ? AND (cameras NOT NULL OR video_format = ?)"
        return bool(self._rows(query, episode, ARRAY))

    def parts_of(self, episode: str, start: int) -> list[int]:
        """The clips that begin at this step of a recorded episode and are part of some pair."""
        query = "SELECT id FROM clips WHERE episode = ? AND start = ? AND paired"
        return [row[0] for row in self._rows(query, episode, start)]

    def keep_demonstrations(self, episodes: Iterable[Clip]) -> None:
        names, known = [], self.episodes()
        with self.transaction():
            for episode in episodes:
                names.append(f"demonstration/{episode.episode}")
                if names[-1] not in known:
                    self.add_episode(dataclasses.replace(episode, episode=names[-1]))
            if names:
                self.remember("demonstrations", names)

    def demonstrations(self) -> list[Clip]:
        known = self.episodes()
        return [self.clip(known[name][0]) for name in self.meta.get("demonstrations", ())]
