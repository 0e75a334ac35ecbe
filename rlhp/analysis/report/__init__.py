"""`report.html`: one page that needs nothing else, with the figures of `inspection`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, Sequence

import jinja2
import numpy as np

from rlhp.analysis.explaining import Explanation
from rlhp.analysis.report import charts
from rlhp.analysis.report.clips import Clips
from rlhp.config import Config
from rlhp.core.progress import read_curves
from rlhp.envs.names import Feature, listed
from rlhp.feedback.showing.naming import names_in
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import TEACHERS
from rlhp.reward.given import ENV
from rlhp.run import folder as folders
from rlhp.system.commands import command
from rlhp.web import address, cards

MOST_CARDS, MOST_NAMES = 12, 16


def digest(
    explanations: Sequence[Explanation], course: list[tuple[float, float]]
) -> dict[str, Any]:
    """What the report and the page both show: the `words` on each task's reward, with their plots, and
    the `cards` that rest on the present reward."""
    words = [
        {
            "task": one.task,
            "note": one.note,
            "looks": one.looks and charts.of_looks(one.looks),
            "parts": [
                {**entry, "plot": part.plot and charts.of_part(part.plot)}
                for entry, part in zip(one.entries(), one.parts)
            ],
        }
        for one in explanations
    ]
    return {"words": words, "cards": [cards.of_course(course)] * bool(course)}


def page(
    figures: dict[str, Any],
    digest: dict[str, Any],
    points: np.ndarray,
    store: LabelStore,
    folder: Path,
) -> str:
    """`points` are the clips' true and predicted rewards per step, `[2, clips]`."""
    config, summary = folders.read_metadata(folder).config, folders.read_summary(folder)
    curves, labellers = read_curves(folder), store.labellers()
    named = names_in(store)
    sittings = cards.sittings(curves)
    drawn = digest["cards"] + cards.of_agent(curves, config)
    # Only where the answers came from the environment's reward should the learned one follow it.
    is_copy = bool(labellers) and {*labellers} <= {f"synthetic:{name}" for name in TEACHERS}
    is_compared = is_copy and figures["true_reward_correlation"] is not None
    about = {
        "made": time.strftime("%Y-%m-%d at %H:%M %Z"),
        "is_unfinished": summary is None,
        "steps": (summary or {}).get("steps"),
        "again": command("inspect", folder),
        "signpost": address.SIGNPOST,
        "title": folder.resolve().name if figures["env"] == "live" else figures["env"],
        "observed": _listed(["an image"] * bool(store.spec.image_shape), named.observed),
        "actions": _listed([], named.actions),
        "instructions": config.instructions,
        "labellers": labellers,
        "given": _given(config),
        "words": digest["words"],
        "cards": [{**x, "chart": charts.of_card(x, sittings)} for x in drawn[:MOST_CARDS]],
        "has_sittings": bool(sittings),
        "calibration_chart": figures["calibration"] and charts.calibration(figures["calibration"]),
        "true_chart": is_compared and charts.against_truth(points),
    }
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True
    )
    read = [name for part in figures["explanation"] for name in part["features"]]
    return template.render(**figures, **about, clips=Clips(store, read))


def _listed(first: list[str], features: Sequence[Feature]) -> str:
    texts = first + [feature.name for feature in features]
    return listed(texts, MOST_NAMES) if texts else ""


def _given(config: Config) -> list[str]:
    """Sentences on what the reward had to start from, besides the answers. They open the report, with
    what stands between backticks set as code."""
    base = (
        "the environment's own reward" if config.base_reward == ENV else f"`{config.base_reward}`"
    )
    sentences = {
        f"This run had a base reward, {base}. The labels taught only a correction to it.": config.base_reward,
        f"The reward was offered the terms of `{config.terms}`, and the labels chose among them.": config.terms,
    }
    return [sentence for sentence, holds in sentences.items() if holds]
