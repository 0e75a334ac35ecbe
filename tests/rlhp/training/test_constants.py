"""A number that decides a result belongs to a `Part`, where a run stores it."""

import ast
import re

from rlhp.reward.network.trainer import NetworkTrainer
from tests.commands import ROOT
from tests.rlhp.fakes import SMALL_PONG, architecture

FOLDERS = ("agents", "core", "feedback", "nn", "reward", "teaching", "training")
ONLY_SHOW_OR_KEEP = ("feedback/showing", "feedback/store", "training/status")
TIMES_AND_BUFFERS = re.compile(r"\w+_(SECONDS|BYTES|AT_ONCE)")
ALLOWED = {
    "tables that a part holds": "POLICY_TORSOS REWARD_TORSOS",
    "a published model's shape": "HEAD_UNITS EPSILON MEANS DEVIATIONS",
    "stand-ins for nothing and for no limit": "_TINY TINY RULED_OUT NO_BUDGET _UNLABELLED",
    "stored formats": "FORMAT LATEST_TIME LEFT_BETTER",
    "mathematics": "LOG_2_PI RELU_INIT",
    "when a run gives up": "MAX_SKIPS_IN_A_ROW",
    "speed and memory": """ROUNDING ROWS_ON_A_CARD LEAST_THREADS LEAST_PRODUCTS ON_POLICY_UNITS
        KEPT_FRAMES SCORING_SHARE STEPS_REMEMBERED""",
    "what is shown or said": """MAX_PICTURES MOST_NAMED TIE_WINDOW LONG_EPISODE MOST_STEPS THUMBNAIL
        CHUNK USUAL_PERCENTILE TIMES_USUAL""",
    "the supply of clips outside training": "TOP_UP CLIPS_PER_LABEL",
    "what stored objects mean": "COLOURS KINDS PLAIN ANCHORS FEATURES STRANGE FAR NEAR CROWDED",
    "what stored events mean": """GRID SPOTS FRAMES PEAK_BLUR COLOUR_BLUR MOTION_BLUR LEAST_CHANGE
        STRENGTH""",
    "what a linear reward's stored terms mean": """CLOSE LIMIT CONSTANT MOST_FACTORS
        LINE ON OFF BROAD FINE PLANE EITHER SURFACE RISE SURFACE_RISE SWITCH ONE ZERO""",
}


def numeric_constants(source):
    """The capitals at the top of a module whose values hold a number."""

    def is_number(node):
        value = vars(node).get("value", vars(node).get("n"))  # Python 3.7 has it as `n`
        return type(value) in (int, float)

    for node in ast.parse(source).body:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and any(map(is_number, ast.walk(node))):
            names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
            yield from (x.id for x in names if isinstance(x.ctx, ast.Store) and x.id.isupper())


def test_no_module_keeps_a_number_that_decides_a_result():
    sample = "A, B = 1, -0.5\nC: dict = {'x': 2}\nD = 'text'\nclass E:\n    F = 3"
    assert [*numeric_constants(sample)] == ["A", "B", "C"]
    allowed, package = " ".join(ALLOWED.values()).split(), ROOT / "rlhp"
    found = [
        f"{path.relative_to(package)}: {name}"
        for folder in FOLDERS
        for path in (package / folder).rglob("*.py")
        if path.parent.relative_to(package).as_posix() not in ONLY_SHOW_OR_KEEP
        for name in numeric_constants(path.read_bytes())
        if name not in allowed and not TIMES_AND_BUFFERS.fullmatch(name)
    ]
    assert found == [], "Move these into the class of their part."


def test_a_subclass_changes_a_constant_of_an_inner_part():
    class Narrow(NetworkTrainer):
        class LAYOUT(NetworkTrainer.LAYOUT):
            class PATCHES(NetworkTrainer.LAYOUT.PATCHES):
                UNITS = 7

    shape = architecture(SMALL_PONG, {"reward_torso": "patches"}, n_preds=1)
    ensemble = Narrow.predictors(SMALL_PONG, shape, "cpu")
    assert ensemble.weights()["pred_0/p2/kernel"].shape == (7, 7)
    assert Narrow.constants()["LAYOUT"]["PATCHES"]["UNITS"] == 7
    ensemble.close()
