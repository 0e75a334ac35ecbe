"""The final policy and reward of each lesson, and going back to them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.bundle import Bundle
from rlhp.core.progress import EPISODE_FILE
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.run.checkpoints import POLICY, REWARD
from rlhp.system.errors import UsageError
from rlhp.system.files import remove, write_json


def places(folder: Path) -> list[Path]:
    """Of the lessons that are kept, first to last. The policy is written last, so each is whole."""
    found = (folder / folders.LESSONS).glob("[0-9]*")
    whole = (x for x in found if x.name.isdigit() and checkpoints.has_some(x, POLICY))
    return sorted(whole, key=lambda place: int(place.name))


def keep(folder: Path) -> int:
    """Keep the run's policy and reward, unless they are kept already. Returns that lesson's number,
    or 0 if the run has no trained policy. Call it with the folder locked."""
    policy, reward = (checkpoints.load_own(folder, kind) for kind in (POLICY, REWARD))
    if not (policy and reward and policy.meta["step"]):
        return 0
    known = places(folder)
    for place in reversed(known):
        if _is_same(checkpoints.load(place, POLICY), policy):
            return int(place.name)
    number = 1 + max((int(place.name) for place in known), default=0)
    place = folder / folders.LESSONS / str(number)
    place.mkdir(parents=True, exist_ok=True)
    write_json(place / folders.SUMMARY, folders.read_summary(folder) or {})
    checkpoints.save(place, REWARD, 0, reward)
    checkpoints.save(place, POLICY, policy.meta["step"], policy)
    return number


def _is_same(one: Bundle, other: Bundle) -> bool:
    ours, theirs = one.group("policy"), other.group("policy")
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[k], theirs[k]) for k in ours)


def go_back(folder: Path, lesson: int | None = None) -> int:
    """Make a kept lesson's policy, reward and goal the run's own; by default the one before the present.
    What it leaves is kept too, and no label is lost. Returns the lesson's number."""
    folders.read_metadata(folder)
    with folders.locked(folder):
        now = keep(folder)
        known = {int(place.name): place for place in places(folder)}
        number = now - 1 if lesson is None else lesson
        if number not in known:
            others = ", ".join(str(x) for x in known if x != now)
            way = (
                f"Give --lesson one of {others}."
                if others
                else "A lesson is kept when the next begins."
            )
            which = "earlier lesson" if lesson is None else f"lesson {lesson}"
            raise UsageError(f"{folder} has no {which} to go back to. {way}")
        _restore(folder, known[number])
    return number


def _restore(folder: Path, place: Path) -> None:
    """The run's counts of steps and of training go on, so the restored checkpoints are its newest."""
    policy, reward = (checkpoints.load(place, kind) for kind in (POLICY, REWARD))
    trained = checkpoints.load(folder, REWARD).meta
    policy.meta["step"] = checkpoints.load(folder, POLICY).meta["step"]
    reward.meta.update({name: trained[name] for name in ("batches", "batch_pairs")})
    with LabelStore(folder) as store:
        store.note_older_goal(trained.get("since", 0))
        if reward.meta.get("goal", store.goal) != store.goal:
            store.turn_to(reward.meta["goal"])
        reward.meta["revision"] = store.revision
    for stale in (folders.EVALUATION, EPISODE_FILE):
        remove(folder / stale)
    checkpoints.remove_all(folder, checkpoints.CANDIDATE)
    checkpoints.save(folder, REWARD, checkpoints.newest_number(folder, REWARD), reward)
    checkpoints.save(folder, POLICY, policy.meta["step"], policy)
    then: dict[str, Any] = folders.read_summary(place) or {}
    summary = folders.read_summary(folder)
    if summary:
        judged = {"verdict": then.get("verdict"), "advice": then.get("advice", [])}
        write_json(folder / folders.SUMMARY, {**summary, **judged})
