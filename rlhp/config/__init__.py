"""A run's settings. A preset gives way to a config file, and both to the flags."""

# ruff: noqa: F401

from rlhp.config.sections import (
    DEFAULT_ENV,
    ENCODER,
    GATHER,
    JOBS,
    LINEAR,
    NETWORK,
    OBJECTS,
    PRETRAIN,
    SUMS_OF_TERMS,
    WITH_PREFERENCES,
    WITH_TRUE_REWARDS,
    AgentSettings,
    ChartSettings,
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
    like,
    type_of,
)

# The settings that decide what a network's weights mean; its checkpoints record them.
ARCHITECTURE = "reward_model", "n_preds", "terms", "base_reward", "batchnorm", "center_frames"
POLICY_ARCHITECTURE = "policy_torso", "hidden_units"
