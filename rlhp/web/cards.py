"""The curves that the page and the report draw: only those that mean something, each with its words."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from rlhp.config import Config
from rlhp.core.trajectory import SUCCESS_KEYS

Points = Sequence[Mapping[str, float]]
INFO, PER_STEP = "info/", "_per_step"
MOST_SITTINGS = 30  # with more, labels came all the time, and marks would hide the curve


def _card(name: str, title: str, text: str, line: Sequence[Any], is_share: bool = False) -> dict:
    return {"name": name, "title": title, "text": text, "points": line, "is_share": is_share}


def _line(points: Points, name: str) -> list[tuple[float, float]]:
    return [(point["step"], point[name]) for point in points if name in point]


def of_agent(points: Points, config: Config) -> list[dict[str, Any]]:
    """The learned return has none: each fit gives it another zero and another size."""
    cards = [
        _card(
            "return/success_rate",
            "Success at some step",
            "The share of recent episodes in which the environment reported a success at least once. "
            "Passing through the goal counts.",
            _line(points, "return/success_rate"),
            True,
        ),
        _card(
            "return/end_success_rate",
            "Success at the end",
            "The share of those episodes that were a success at their last step. The agent is shown "
            "neither figure.",
            _line(points, "return/end_success_rate"),
            True,
        ),
    ]
    cards += _of_info(points)
    return [card for card in cards if card["points"]] + _of_true_reward(points, config)


def _of_info(points: Points) -> list[dict[str, Any]]:
    """Until an episode has ended, a number may have a curve for a step."""
    names = dict.fromkeys(name for point in points for name in point if name.startswith(INFO))
    cards = []
    for name in names:
        key, text = name[len(INFO) :], "its sum over an episode, as a mean of the recent ones"
        if name.endswith(PER_STEP) and not any("return/true" in x and name in x for x in points):
            key, text = key[: -len(PER_STEP)], "its mean over the newest steps"
        if key not in SUCCESS_KEYS and (name == INFO + key or INFO + key not in names):
            cards.append(
                _card(name, key, f"From the environment's info: {text}.", _line(points, name))
            )
    return cards


def _of_true_reward(points: Points, config: Config) -> list[dict[str, Any]]:
    """Until two episodes have ended, it is that of a step. An environment without one gives only 0."""
    is_whole = len(_line(points, "return/true")) > 1
    name, unit = ("return/true", "return") if is_whole else ("reward/true", "reward for a step")
    text = "The agent trains on this, so higher is better."
    if config.has_labels:
        text = "Its goal need not be the one that the labels teach, so a good run may rise or fall here."
    line = _line(points, name)
    return [_card(name, f"The environment's own {unit}", text, line)] * any(y for _, y in line)


def of_course(line: Sequence[tuple[float, float]]) -> dict[str, Any]:
    text = (
        "What the present reward gives for a step to the clips that were recorded then. Higher is "
        "better. The clips include the agent's experiments."
    )
    return _card("course", "Progress by the learned reward", text, line)


def of_labels(points: Points) -> list[dict[str, Any]]:
    cards = [
        _card(
            "predictor/held_out_accuracy",
            "Held-out accuracy",
            "How often the reward picks the preferred clip, in labels that it was not trained on. Random "
            "answers get 50% to 65%. It may fall as the pairs get harder.",
            _line(points, "predictor/held_out_accuracy"),
            True,
        ),
        _card("labels/count", "Labels", "Usable answers so far.", _line(points, "labels/count")),
    ]
    return [card for card in cards if card["points"]]


def sittings(points: Points) -> list[float]:
    """The steps at which the labels grew."""
    counts = _line(points, "labels/count")
    steps = [step for (_, was), (step, now) in zip([(0, 0), *counts], counts) if now > was]
    return steps if len(steps) <= MOST_SITTINGS else []
