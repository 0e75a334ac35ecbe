"""What the numbers that the networks read are called, from a stored spec alone."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass
from typing import Any, Iterable, NamedTuple, Sequence

import numpy as np

from rlhp.config.declaring import suggestion
from rlhp.core.specs import EnvSpec
from rlhp.envs import spaces
from rlhp.system.errors import UsageError


@dataclass(frozen=True)
class Feature:
    """A number or a choice, of the observation's vector or of `ActionSpec.as_columns`.

    A number has one of those `columns`, and `middle + reach * column` is in the environment's units.
    A choice has `options`, and `picks` says which of them each of its one-hot `columns` stands for.
    The parts of an action that is one joint choice all have the same columns.
    """

    name: str
    columns: tuple[int, ...]
    unit: str = ""
    options: tuple[str, ...] = ()
    picks: tuple[int, ...] = ()
    middle: float = 0.0
    reach: float = 1.0

    def values(self, rows: np.ndarray) -> np.ndarray:
        """`[n]` of `[n, columns]`: the number in its own units, or the index of the option."""
        if self.options:
            return np.array(self.picks)[rows[:, self.columns].argmax(axis=1)]
        return self.middle + self.reach * rows[:, self.columns[0]].astype(float)

    def at(self, column: int) -> str:
        """What one of its columns is called: `indoor_c`, or `heater = 2`."""
        if not self.options:
            return self.name
        return f"{self.name} = {self.options[self.picks[self.columns.index(column)]]}"


class Names(NamedTuple):
    """No two have the same name."""

    observed: list[Feature]
    actions: list[Feature]


def column_names(features: Sequence[Feature]) -> list[str]:
    """One for each column. That of a joint choice names an option of each part."""
    named: dict[int, list[str]] = {}
    for feature in features:
        for column in feature.columns:
            named.setdefault(column, []).append(feature.at(column))
    return [" and ".join(named[column]) for column in sorted(named)]


def names_of(spec: EnvSpec, told: dict[str, Any]) -> Names:
    """`told` may hold the settings `feature_names` and `action_names`, and a recording's `features`
    and `action_features`. Those outweigh the table of tasks, and that the keys of the spaces."""
    observed, actions, task = _observed(spec), _actions(spec), task_of(spec)
    if task:
        known = items(task.observed)
        observed[: len(known)] = map(_called, observed, known)
        for known in map(items, task.actions):
            if len(known) == len(actions):
                actions = list(map(_called, actions, known))
    observed = _as_recorded(observed, told.get("features") or [])
    actions = _as_recorded(actions, told.get("action_features") or [])
    observed = _as_given(_apart(observed, []), told.get("feature_names"), "--feature_names")
    actions = _as_given(_apart(actions, observed), told.get("action_names"), "--action_names")
    return Names(observed, _apart(actions, observed))


def items(text: str | None) -> list[str]:
    """Of a list with commas, which do not count inside brackets."""
    return [item.strip() for item in re.split(r",(?![^(]*\))", text or "") if item.strip()]


def _choice(name: str, start: int, size: int, first: int) -> Feature:
    options = tuple(str(first + pick) for pick in range(size))
    return Feature(name, tuple(range(start, start + size)), "", options, tuple(range(size)))


def _numbered(part: spaces.Part, word: str, count: int) -> list[str]:
    path = [str(key) for key in part.get("path", ())]
    has_key = any(not key.isdigit() for key in path)
    key = "/".join(path) if has_key else f"{word} {'/'.join(path)}".strip()
    is_lone = count == 1 and (path or word == "action")
    return [key] if is_lone else [f"{key} {index}" for index in range(count)]


def _observed(spec: EnvSpec) -> list[Feature]:
    found: list[Feature] = []
    start = 0
    for leaf in (spaces.Leaf(part, 1) for part in spec.spaces.get("observation", ())):
        if leaf.is_image:
            continue
        sizes = [1] * leaf.size if leaf.is_box else leaf.part["sizes"]
        for index, name in enumerate(_numbered(leaf.part, "feature", len(sizes))):
            if leaf.is_box:
                found.append(Feature(name, (start,)))
            else:
                found.append(_choice(name, start, sizes[index], leaf.part["first"][index]))
            start += sizes[index]
    if start != spec.vector_size:  # format 1 described no parts
        return [Feature(f"feature {index}", (index,)) for index in range(spec.vector_size)]
    return found


def _actions(spec: EnvSpec) -> list[Feature]:
    if "action" not in spec.spaces:  # format 1, whose actions were one choice or only numbers
        if spec.continuous:
            return [Feature(f"action {index}", (index,)) for index in range(spec.n_actions)]
        return [_choice("action", 0, spec.n_actions, 0)] if spec.n_actions else []
    layout = spaces.Actions.of(spec)
    choices: list[Feature] = []
    numbers: list[Feature] = []
    for part in layout.parts:
        count = len(part["low"] if part["kind"] == "Box" else part["sizes"])
        for index, name in enumerate(_numbered(part, "action", count)):
            if part["kind"] == "Box":
                column = sum(layout.sizes) + len(numbers)
                middle, reach = (float(x[len(numbers)]) for x in (layout.middle, layout.reach))
                numbers.append(Feature(name, (column,), middle=middle, reach=reach))
            else:
                start = sum(layout.sizes[: len(choices)])
                choices.append(_choice(name, start, part["sizes"][index], part["first"][index]))
    if layout.joint:
        columns = tuple(range(layout.spec.width))
        return [
            dataclasses.replace(choice, columns=columns, picks=tuple(picks.tolist()))
            for choice, picks in zip(choices, np.unravel_index(columns, layout.sizes))
        ]
    return choices + numbers


def _called(feature: Feature, text: str) -> Feature:
    """`text` is `name`, `name (unit)` or, for a choice, `name (off/half/full)`."""
    name, bracket = re.fullmatch(r"(.+?)\s*(?:\((.*)\))?", text, re.DOTALL).groups()  # type: ignore[union-attr]
    if not (bracket and feature.options):
        return dataclasses.replace(feature, name=name, unit=bracket or feature.unit)
    options = tuple(option.strip() for option in bracket.split("/"))
    if len(options) != len(feature.options):
        raise UsageError(
            f"{text!r} names {len(options)} options, but {feature.name} is a choice among "
            f"{len(feature.options)}. Name each, with slashes between them, or leave the brackets out."
        )
    return dataclasses.replace(feature, name=name, options=options)


def _as_recorded(features: list[Feature], recorded: list[dict[str, str]]) -> list[Feature]:
    if len(recorded) != len(features):
        return features
    return [
        dataclasses.replace(feature, name=str(one["name"]), unit=str(one.get("unit") or ""))
        for feature, one in zip(features, recorded)
    ]


def _as_given(features: list[Feature], text: str | None, flag: str) -> list[Feature]:
    """`text` names all of them in order, or some of them as `old=new`."""
    given, known = items(text), [feature.name for feature in features]
    if all(re.fullmatch(r"[^=]+=.*\S.*", item) for item in given):
        new = {old.strip(): name.strip() for old, name in (x.split("=", 1) for x in given)}
        for old in (old for old in new if old not in known):
            raise UsageError(
                f"{flag} renames {old!r}, but there are only {listed(known)}.{suggestion(old, known)}"
            )
        named = [_called(x, new[x.name]) if x.name in new else x for x in features]
    elif len(given) == len(features):
        named = list(map(_called, features, given))
    else:
        raise UsageError(
            f"{flag} has {len(given)} names, and needs {len(features)}, for {listed(known)}. "
            "Give one for each, with commas between them, or rename only some, as OLD=NEW."
        )
    seen: set[str] = set()
    for feature in named:
        if feature.name in seen:
            raise UsageError(f"With {flag}, two are called {feature.name!r}. Rename one.")
        seen.add(feature.name)
    return named


def _apart(features: list[Feature], observed: list[Feature]) -> list[Feature]:
    """A robot's action often has the names of the joints that it observes."""
    theirs = {feature.name for feature in observed}
    taken, found = set(theirs), []
    for feature in features:
        name = f"action {feature.name}" if feature.name in theirs else feature.name
        while name in taken:
            name += "'"
        taken.add(name)
        found.append(dataclasses.replace(feature, name=name))
    return found


def listed(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most} more" * (len(names) > most)
    return (", ".join(names[:most]) or "none") + more


class Task(NamedTuple):
    """`observed` names the first numbers of a vector of one of these `sizes`, and `actions` has a
    text for each action space that it can have. A step lasts `seconds`, if that means anything.
    `first` are the charts that say most about it, if there are too many to show all."""

    sizes: tuple[int, ...]
    observed: str
    actions: tuple[str, ...]
    seconds: float | None = None
    first: str = ""


def task_of(spec: EnvSpec) -> Task | None:
    """None too if its version or its arguments have changed the layout."""
    found = re.fullmatch(r"(?:.*:)?(\w+)-v\d+", spec.name)
    task = TASKS.get(found.group(1)) if found else None
    if not task or spec.vector_size not in task.sizes or "xml_file" in spec.kwargs:
        return None
    if any(part["kind"] != "Box" or part["path"] for part in spec.spaces.get("observation", ())):
        return None
    return task._replace(seconds=None) if "frame_skip" in spec.kwargs else task


def _each(pattern: str, words: Iterable[str]) -> str:
    return ", ".join(pattern.format(word.replace("_", " ")) for word in words)


def _body(
    sizes: tuple[int, ...], seconds: float, torso: Sequence[str], joints: str, motors: str = ""
) -> Task:
    """MuJoCo's bodies show the torso's pose, the joints' angles, and then the velocities of both."""
    pose, motion, first = torso
    angles = _each("{} angle (rad)", joints.split())
    speeds = _each("{} angular velocity (rad/s)", joints.split())
    torques = _each("{} torque", (motors or joints).split())
    return Task(sizes, f"{pose}, {angles}, {motion}, {speeds}", (torques,), seconds, first)


_UPRIGHT = (
    "height (m), torso angle (rad)",
    "forward velocity (m/s), upward velocity (m/s), torso angular velocity (rad/s)",
    "forward velocity, height, torso angle, upward velocity",
)
_FREE = (
    f"height (m), {_each('orientation {}', 'wxyz')}",
    f"{_each('{} velocity (m/s)', 'xyz')}, {_each('{} angular velocity (rad/s)', 'xyz')}",
    "x velocity, y velocity, height, orientation w, z angular velocity, z velocity",
)
_AFLOAT = (
    "front angle (rad)",
    "x velocity (m/s), y velocity (m/s), front angular velocity (rad/s)",
    "",
)
_ANT = [f"{leg}_hip {leg}_ankle" for leg in "front_left front_right back_left back_right".split()]  # noqa: SIM905
_LIMBS = """abdomen_x right_hip_x right_hip_z right_hip_y right_knee left_hip_x left_hip_z left_hip_y
    left_knee right_shoulder_1 right_shoulder_2 right_elbow left_shoulder_1 left_shoulder_2 left_elbow"""
_HUMANOID = _body(
    (45, 348, 376), 0.015, _FREE, f"abdomen_z abdomen_y {_LIMBS}", f"abdomen_y abdomen_z {_LIMBS}"
)
_ARM = "shoulder_pan shoulder_lift upper_arm_roll elbow_flex forearm_roll wrist_flex wrist_roll"
_PLACES = [f"{thing}_{axis}" for thing in ("fingertip", "object", "goal") for axis in "xyz"]
_LANDER = Task(
    (8,),
    "x, height, x velocity, upward velocity, angle (rad), angular velocity, left leg down, right leg down",
    ("engine (none/left/main/right)", "main engine, side engines"),
    0.02,
)
_LEG = "hip {0} angle, hip {0} speed, knee {0} angle, knee {0} speed, foot {0} down"
_BIPED = Task(
    (24,),
    "hull angle (rad), hull angular velocity, forward velocity, upward velocity, "
    f"{_each(_LEG, '12')}, {_each('lidar {}', '0123456789')}",
    (_each("hip {0} torque, knee {0} torque", "12"),),
    0.02,
    "forward velocity, hull angle, upward velocity, foot 1 down, foot 2 down, lidar 0",
)
_DOT = Task((2,), "x, y", ("move (stay/down/right/up/left)",))
_CART, _POLE = "cart position (m)", "pole angle (rad)"
_CART_SPEED, _POLE_SPEED = "cart velocity (m/s)", "pole angular velocity (rad/s)"
# fmt: off
TASKS = {
    "MovingDot": _DOT,
    "MovingDotNoFrameskip": _DOT,
    "CartPole": Task((4,), f"{_CART}, {_CART_SPEED}, {_POLE}, {_POLE_SPEED}", ("push (left/right)",), 0.02),
    "Pendulum": Task((3,), "cos angle, sin angle, angular velocity (rad/s)", ("torque (N m)",), 0.05),
    "Acrobot": Task(
        (6,), f"{_each('cos angle {0}, sin angle {0}', '12')}, {_each('angular velocity {} (rad/s)', '12')}",
        ("torque (-1/0/1)",), 0.2),
    "MountainCar": Task((2,), "position, velocity", ("push (left/none/right)",)),
    "MountainCarContinuous": Task((2,), "position, velocity", ("force",)),
    "LunarLander": _LANDER,
    "LunarLanderContinuous": _LANDER,
    "BipedalWalker": _BIPED,
    "BipedalWalkerHardcore": _BIPED,
    "Hopper": _body((11,), 0.008, _UPRIGHT, "thigh leg foot"),
    "Walker2d": _body((17,), 0.008, _UPRIGHT, "right_thigh right_leg right_foot left_thigh left_leg left_foot"),
    "HalfCheetah": _body((17,), 0.05, _UPRIGHT, "back_thigh back_shin back_foot front_thigh front_shin front_foot"),
    "Swimmer": _body((8,), 0.04, _AFLOAT, "rotor_1 rotor_2"),
    "Ant": _body((27, 105, 111), 0.05, _FREE, " ".join(_ANT), " ".join([_ANT[3], *_ANT[:3]])),
    "Humanoid": _HUMANOID,
    "HumanoidStandup": _HUMANOID,
    "InvertedPendulum": Task((4,), f"{_CART}, {_POLE}, {_CART_SPEED}, {_POLE_SPEED}", ("force",), 0.04),
    "InvertedDoublePendulum": Task(
        (9, 11), f"{_CART}, {_each('sin angle {}', '12')}, {_each('cos angle {}', '12')}, {_CART_SPEED}, "
        f"{_each('angular velocity {} (rad/s)', '12')}, constraint force", ("force",), 0.05),
    "Reacher": Task(
        (10, 11), f"{_each('cos angle {}', '12')}, {_each('sin angle {}', '12')}, {_each('target {} (m)', 'xy')}, "
        f"{_each('angular velocity {} (rad/s)', '12')}, {_each('{} from target (m)', 'xy')}",
        (_each("joint {} torque", "12"),), 0.02),
    "Pusher": Task(
        (23,), f"{_each('{} angle (rad)', _ARM.split())}, {_each('{} angular velocity (rad/s)', _ARM.split())}, "
        f"{_each('{} (m)', _PLACES)}", (_each("{} torque", _ARM.split()),), 0.05, _each("{}", _PLACES)),
}
# fmt: on
