"""What the old `gym` and `atari_py` hold, and where each name lives now."""

from __future__ import annotations

import re

VERSION = "0.15.7"

# Class -> its module under gymnasium.envs, and the old ids with the gymnasium id whose time limit,
# threshold and arguments each takes.
ENVIRONMENTS: dict[str, tuple[str, dict[str, str]]] = {
    "AcrobotEnv": ("classic_control.acrobot", {"Acrobot-v1": "Acrobot-v1"}),
    "CartPoleEnv": (
        "classic_control.cartpole",
        {"CartPole-v0": "CartPole-v0", "CartPole-v1": "CartPole-v1"},
    ),
    "Continuous_MountainCarEnv": (
        "classic_control.continuous_mountain_car",
        {"MountainCarContinuous-v0": "MountainCarContinuous-v0"},
    ),
    "MountainCarEnv": ("classic_control.mountain_car", {"MountainCar-v0": "MountainCar-v0"}),
    "PendulumEnv": (
        "classic_control.pendulum",
        {"Pendulum-v0": "Pendulum", "Pendulum-v1": "Pendulum"},
    ),
    "BlackjackEnv": ("toy_text.blackjack", {"Blackjack-v0": "", "Blackjack-v1": "Blackjack"}),
    "CliffWalkingEnv": ("toy_text.cliffwalking", {"CliffWalking-v0": "CliffWalking"}),
    "FrozenLakeEnv": (
        "toy_text.frozen_lake",
        {
            "FrozenLake-v0": "FrozenLake",
            "FrozenLake-v1": "FrozenLake",
            "FrozenLake8x8-v0": "FrozenLake8x8",
            "FrozenLake8x8-v1": "FrozenLake8x8",
        },
    ),
    "TaxiEnv": ("toy_text.taxi", {"Taxi-v2": "Taxi", "Taxi-v3": "Taxi"}),
    "BipedalWalker": (
        "box2d.bipedal_walker",
        {
            f"BipedalWalker{kind}-v{version}": f"BipedalWalker{kind}"
            for kind in ("", "Hardcore")
            for version in (2, 3)
        },
    ),
    "CarRacing": ("box2d.car_racing", {"CarRacing-v0": "CarRacing"}),
    "LunarLander": (
        "box2d.lunar_lander",
        {"LunarLander-v2": "LunarLander", "LunarLanderContinuous-v2": "LunarLanderContinuous"},
    ),
    **{
        f"{body}Env": (f"mujoco.{module}_v4", {f"{body}-v{n}": f"{body}-v4" for n in (1, 2, 3)})
        for body, module in {
            "Ant": "ant",
            "HalfCheetah": "half_cheetah",
            "Hopper": "hopper",
            "Humanoid": "humanoid",
            "HumanoidStandup": "humanoidstandup",
            "InvertedDoublePendulum": "inverted_double_pendulum",
            "InvertedPendulum": "inverted_pendulum",
            "Reacher": "reacher",
            "Swimmer": "swimmer",
            "Walker2d": "walker2d",
        }.items()
    },
}

# Ids that have no successor in gymnasium, by their start.
LOST_IDS = {
    "Fetch|Hand(Reach|Manipulate)": "use gymnasium-robotics",
    "(Copy|RepeatCopy|Reverse|ReversedAddition3?|DuplicatedInput|NChain|Roulette|GuessingGame"
    "|HotterColder|KellyCoinflip(Generalized)?|Thrower|Striker|MemorizeDigits|CubeCrash)-v": (
        "gymnasium dropped it; copy the environment into the program and register it"
    ),
    "Pusher-v[0-2]": "use gymnasium's Pusher-v5",
}


def _from(home: str, members: str) -> dict[str, str]:
    return dict.fromkeys(members.split(), home)


_CORE = _from(".core", "Env GoalEnv Wrapper ObservationWrapper RewardWrapper ActionWrapper")
_REGISTRY = _from(".registration", "make register spec registry")
_FLATTEN = _from("gymnasium.spaces", "flatdim flatten flatten_space unflatten")
_ERRORS = """Error DependencyNotInstalled DeprecatedEnv DoubleWrapperError InvalidAction InvalidFrame
    ResetNeeded ResetNotAllowed RetriesExceededError Unregistered UnregisteredBenchmark
    UnregisteredEnv UnseedableEnv UnsupportedMode VideoRecorderError WrapAfterConfigureError"""
_MONITOR = """Monitor capped_cubic_video_schedule clear_monitor_files detect_monitor_files
    disable_videos load_results"""

# Package -> home -> submodule -> members. Old gym offered these both in the submodule and above it.
_FAMILIES = {
    ("gym.spaces", ".spaces"): {
        "space": "Space",
        "box": "Box",
        "discrete": "Discrete",
        "multi_binary": "MultiBinary",
        "multi_discrete": "MultiDiscrete",
        "dict": "Dict",
        "dict_space": "Dict",
        "tuple": "Tuple",
        "tuple_space": "Tuple",
    },
    ("gym.wrappers", ".wrappers"): {
        "clip_action": "ClipAction",
        "dict": "FlattenDictWrapper",
        "filter_observation": "FilterObservation",
        "flatten_observation": "FlattenObservation",
        "frame_skipping": "SkipWrapper",
        "frame_stack": "FrameStack",
        "gray_scale_observation": "GrayScaleObservation",
        "record_episode_statistics": "RecordEpisodeStatistics",
        "rescale_action": "RescaleAction",
        "resize_observation": "ResizeObservation",
        "time_limit": "TimeLimit",
        "transform_observation": "TransformObservation",
        "transform_reward": "TransformReward",
    },
    ("gym.wrappers", ".monitor"): {"monitor": _MONITOR},
    ("gym.monitoring", ".monitor"): {"video_recorder": "VideoRecorder"},
    ("gym.spaces", ".prng"): {"prng": "seed"},
    ("gym.envs.mujoco", ".envs.robots"): {"mujoco_env": "MujocoEnv"},
    ("gym.envs.atari", ".envs.atari"): {"atari_env": "AtariEnv ACTION_MEANING"},
    ("gym.utils", "gymnasium.utils"): {"ezpickle": "EzPickle"},
    ("atari_py", ".envs.atari_py"): {"ale_python_interface": "ALEInterface"},
}

# Module -> member -> "home" or "home:its name there". A leading dot stands for this package.
MODULES: dict[str, dict[str, str]] = {
    "gym": {
        **_CORE,
        **_from(".registration", "make register spec"),
        "Space": ".spaces",
        "__version__": ".names:VERSION",
        "undo_logger_setup": ".logger",
    },
    "gym.core": _CORE,
    "gym.version": {"VERSION": ".names"},
    "gym.configuration": {"undo_logger_setup": ".logger"},
    "gym.monitoring": {"load_results": ".monitor"},
    "gym.error": _from(".errors", _ERRORS),
    "gym.logger": _from(
        ".logger",
        "DEBUG INFO WARN ERROR DISABLED MIN_LEVEL set_level setLevel debug info warn error",
    ),
    "gym.envs": dict(_REGISTRY),
    "gym.envs.registration": {**_REGISTRY, **_from(".registration", "EnvSpec EnvRegistry load")},
    "gym.envs.classic_control.rendering": {"SimpleImageViewer": ".envs.viewer"},
    "gym.envs.toy_text.discrete": _from(".envs.tabular", "DiscreteEnv categorical_sample"),
    "gym.spaces": dict(_FLATTEN),
    "gym.spaces.prng": {"np_random": ".prng"},
    "gym.spaces.utils": _FLATTEN,
    "gym.utils": {"colorize": "gymnasium.utils.colorize", "reraise": ".housekeeping"},
    "gym.utils.atomic_write": {"atomic_write": ".housekeeping"},
    "gym.utils.closer": {"Closer": ".housekeeping"},
    "gym.utils.json_utils": {"json_encode_np": ".housekeeping"},
    "gym.utils.seeding": _from(".seeding", "np_random hash_seed create_seed"),
    "gym.wrappers.monitoring": _from(".monitor", _MONITOR),
    "gym.wrappers.monitoring.video_recorder": {"VideoRecorder": ".monitor"},
    "atari_py": _from(".envs.atari_py", "get_game_path list_games"),
}


def _offer(package: str, module: str, members: dict[str, str]) -> None:
    MODULES.setdefault(package, {}).update(members)
    MODULES.setdefault(f"{package}.{module}", {}).update(members)


for (_package, _home), _modules in _FAMILIES.items():
    for _module, _members in _modules.items():
        _offer(_package, _module, _from(_home, _members))
for _class, (_place, _) in ENVIRONMENTS.items():
    _family, _module = _place.replace("_v4", "").split(".")
    _offer(f"gym.envs.{_family}", _module, {_class: ".envs.catalogue"})

# What to use in place of a name that is left out, by the longest prefix.
ADVICE = {
    "gym": "use gymnasium's counterpart, or install the old gym itself",
    "gym.upload": "the scoreboard has closed; remove the call",
    "gym.scoreboard": "the scoreboard has closed; remove the call",
    "gym.benchmark_spec": "list the environment ids in the program",
    "gym.benchmarks": "list the environment ids in the program",
    "gym.monitoring": "use gym.wrappers.Monitor",
    "gym.vector": "use gymnasium.vector",
    "gym.envs.robotics": "use gymnasium-robotics",
    "gym.envs.mujoco": "use gymnasium.envs.mujoco, which needs no mujoco-py",
    "gym.envs.classic_control.rendering": "draw with pygame; only SimpleImageViewer is provided",
    "gym.utils.play": "use gymnasium.utils.play",
    "gym.wrappers": "use gymnasium.wrappers, or write the wrapper on gym.Wrapper",
    "atari_py": "use ale_py",
}


def why_missing(dotted: str) -> str | None:
    """Say what to use in place of a "gym..." or "atari_py..." name; None if it is provided."""
    module, *rest = dotted.split(".")
    while rest and f"{module}.{rest[0]}" in MODULES:
        module = f"{module}.{rest.pop(0)}"
    if not rest or rest[0] in MODULES[module] or rest[0] in ("__name__", "__path__"):
        return None
    return ADVICE[max((p for p in ADVICE if f"{dotted}.".startswith(f"{p}.")), key=len)]


def why_no_environment(env_id: str) -> str | None:
    """Say what to use in place of an environment that old gym had and gymnasium has not."""
    return next((advice for start, advice in LOST_IDS.items() if re.match(start, env_id)), None)
