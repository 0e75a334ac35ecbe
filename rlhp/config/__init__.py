"""A run's settings. A preset gives way to a config file, and both to the flags."""

from rlhp.config.declaring import between, matching, one_of, setting
from rlhp.config.sections import (
    DEFAULT_ENV,
    ENCODER,
    GATHER,
    JOBS,
    LINEAR,
    PRETRAIN,
    REPLAYING,
    WITH_PREFERENCES,
    WITH_TRUE_REWARDS,
    AgentSettings,
    ClusterSettings,
    EnvSettings,
    LabelSettings,
    PageSettings,
    RewardSettings,
    RunSettings,
    TeacherSettings,
)
from rlhp.config.whole import (
    FIELDS,
    SECTIONS,
    Config,
    check_setting,
    in_effect,
    require_effect,
    type_of,
)

# The settings that decide what a network's weights mean; its checkpoints record them.
ARCHITECTURE = (
    "reward_model",
    "n_preds",
    "batchnorm",
    "center_frames",
    "reward_torso",
    "dead_zone",
)
POLICY_ARCHITECTURE = ("policy_torso", "hidden_units")

__all__ = [
    "ARCHITECTURE",
    "DEFAULT_ENV",
    "ENCODER",
    "FIELDS",
    "GATHER",
    "JOBS",
    "LINEAR",
    "POLICY_ARCHITECTURE",
    "PRETRAIN",
    "REPLAYING",
    "SECTIONS",
    "WITH_PREFERENCES",
    "WITH_TRUE_REWARDS",
    "AgentSettings",
    "ClusterSettings",
    "Config",
    "EnvSettings",
    "LabelSettings",
    "PageSettings",
    "RewardSettings",
    "RunSettings",
    "TeacherSettings",
    "between",
    "check_setting",
    "in_effect",
    "matching",
    "one_of",
    "require_effect",
    "setting",
    "type_of",
]
