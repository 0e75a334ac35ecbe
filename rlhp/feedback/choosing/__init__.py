"""Which pairs to ask about: each `--pair_selection`."""

from __future__ import annotations

from rlhp.feedback.choosing.chooser import Chooser
from rlhp.feedback.choosing.disagreement import Disagreement
from rlhp.feedback.choosing.events import Events
from rlhp.system import user_code

CHOOSERS = {"disagreement": Disagreement, "events": Events, "uniform": Chooser}


def chooser_named(name: str) -> type[Chooser]:
    return CHOOSERS.get(name) or user_code.find_class(name, Chooser)
