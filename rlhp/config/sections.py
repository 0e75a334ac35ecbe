"""Every setting of a run, in a section for each part.

The defaults here are the paper's for Atari; `presets` says what each kind of environment changes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rlhp.config.declaring import (
    FRACTION,
    NOT_NEGATIVE,
    PLAIN_DATA,
    POSITIVE,
    SHARE,
    between,
    matching,
    named_part,
    one_of,
    setting,
)
from rlhp.core.specs import EnvSpec

WITH_PREFERENCES = "train_policy_with_preferences"
WITH_TRUE_REWARDS = "train_policy_with_original_rewards"
GATHER = "gather_initial_prefs"
PRETRAIN = "pretrain_reward_predictor"
DEFAULT_ENV = "MovingDotNoFrameskip-v0"
JOBS = ("ps", "train", "a2c")
TEACHER = named_part(
    "perfect coarse hasty coin inverted noisy mistaken myopic skipping", "function"
)
DEVICE = matching("auto, cpu, gpu or gpu:N", r"auto|(cpu|gpu)(:\d{1,3})?")
LINEAR, OBJECTS, ENCODER, NETWORK = "linear", "objects", "encoder", "network"
SUMS_OF_TERMS = LINEAR, OBJECTS  # the rewards that a few hundred labels teach in a simulator
SECONDS = ("above 0 and at most 1000000", lambda value: 0 < value <= 10**6)


# fmt: off
@dataclass(frozen=True)
class RunSettings:
    """run"""

    mode: str = setting(WITH_PREFERENCES, "", one_of(WITH_PREFERENCES, WITH_TRUE_REWARDS, GATHER, PRETRAIN))
    preset: str = setting(
        "paper", "the defaults to start from; chosen by the environment if not given",
        one_of("atari", "paper", "discrete", "continuous", "pixels"))
    log_dir: str | None = setting(None, "the run's folder; else a new one under runs/")
    run_name: str | None = setting(
        None, "the name of that new folder", matching("a name without slashes", r"[^/\\\0]+"))
    seed: int = setting(0, "seeds the weights, the environments and the sampling", between(0, 2**31 - 1))
    device: str = setting("auto", "auto, cpu, gpu or gpu:N", DEVICE)
    threads: int | None = setting(
        None, "CPU threads for one operation; else one for each core, or half that with vectors or a cheap torso",
        between(1, 1024))
    million_timesteps: float = setting(50.0, "agent steps to train for, in millions", POSITIVE)
    log_interval: int = setting(100, "policy updates between points on the curves", POSITIVE)
    policy_ckpt_interval: int = setting(100, "updates between checkpoints of the policy", POSITIVE)
    load_prefs_dir: str | None = setting(None, "start with the labels of this run folder")
    load_reward_predictor_ckpt_dir: str | None = setting(
        None, "start from the newest predictors in this folder, without pretraining")
    load_policy_ckpt_dir: str | None = setting(None, "start from the newest policy in this folder")
    demos: str | None = setting(
        None, "demonstrations to start from: a folder of recorded episodes, or a Minari data set", since=2)
    debug: bool = setting(False, "show TensorFlow's log, check each layer for NaN, run CUDA kernels one by one")
    test_mode: bool = setting(False, "shrink the defaults to a run of a few seconds")


@dataclass(frozen=True)
class EnvSettings:
    """environment"""

    env: str = setting(DEFAULT_ENV, "a registered id, or package.module:factory")
    env_kwargs: dict[str, Any] | None = setting(  # noqa: RUF009
        None, "arguments for the environment, as a JSON object", PLAIN_DATA, since=2)
    observation_keys: str | None = setting(None, "the parts of a Dict observation to use, as A,B", since=2)
    frame_size: int = setting(84, "pixels a side that the networks see of an image", between(8, 256), since=2)
    frame_stack: int = setting(4, "images in a row that make one observation", between(1, 16), since=2)
    colour: bool = setting(False, "let the reward and the policy see an Atari game's colours", since=4)
    env_timeout: float = setting(60.0, "seconds after which a silent environment counts as hung", SECONDS)

    @property
    def observed(self) -> list[str]:
        return [key.strip() for key in (self.observation_keys or "").split(",") if key.strip()]


@dataclass(frozen=True)
class AgentSettings:
    """policy"""

    algo: str = setting(
        "a2c", "the learner: a2c, ppo, sac, dqn, qlambda or package.module:Class",
        named_part("a2c ppo sac dqn qlambda"))
    policy_torso: str = setting(
        "nature", "what reads images: the network nature (Mnih et al. 2015), or the cheap small or deep; for a "
        "learner that replays, also objects, or mixed, which is deep with those",
        one_of("nature", "small", "deep", "objects", "mixed"), since=2)
    n_envs: int = setting(16, "environments stepped together", between(1, 4096))
    env_groups: int = setting(
        1, "groups that those are split into: the policy acts for one while the others step", between(1, 8), since=2)
    n_steps: int = setting(5, "steps of each environment per update", between(1, 100_000))
    optimizer: str = setting("rmsprop", "adam, muon or rmsprop", one_of("adam", "muon", "rmsprop"))
    lr: float = setting(7e-4, "learning rate", POSITIVE)
    lr_zero_million_timesteps: float | None = setting(
        None, "lower the learning rate linearly, to zero at this many million steps", POSITIVE)
    ent_coef: float = setting(0.01, "weight of the entropy bonus; at 0, sac learns it", NOT_NEGATIVE)
    ent_fades: bool = setting(False, "lower that weight together with the learning rate", since=2)
    value_coef: float = setting(0.5, "weight of the critic's loss", NOT_NEGATIVE, since=2)
    gamma: float = setting(0.99, "discount", FRACTION)
    gae_lambda: float = setting(
        1.0, "lambda of the returns; 1 gives n-step returns", FRACTION)
    overlap: str = setting(
        "never", "learn, and act for half of the environments, while they step: always, on_gpu or never",
        one_of("always", "on_gpu", "never"))
    ppo_epochs: int = setting(4, "passes over each rollout", between(1, 1000))
    ppo_minibatches: int = setting(4, "parts that a rollout is split into", POSITIVE)
    ppo_clip: float = setting(0.2, "how far the probability ratio may move from 1", POSITIVE)
    hidden_units: int = setting(128, "units in each of a network's dense layers", between(1, 4096), since=3)
    batch_size: int = setting(128, "old steps that an update learns from", between(1, 65536), since=3)
    updates_per_step: float = setting(0.5, "updates for each step played", POSITIVE, since=3)
    replay_megabytes: int = setting(
        256, "most memory, and disk, for old steps", between(1, 1024), since=2)

    def convolves(self, spec: EnvSpec) -> bool:
        """Whether the policy does."""
        return bool(spec.image_shape) and self.policy_torso != OBJECTS


@dataclass(frozen=True)
class LabelSettings:
    """labels"""

    n_prefs: int = setting(5500, "the run's whole label budget, loaded labels included", NOT_NEGATIVE)
    n_initial_prefs: int = setting(500, "labels to collect before any training", NOT_NEGATIVE)
    stops_early: bool = setting(False, "leave out the labels that the reward has no need of", since=4)
    last_prefs: int = setting(0, "most labels to keep back for choosing the final policy", NOT_NEGATIVE, since=4)
    sittings: int = setting(
        0, "sittings that the later labels fall due in; 0 asks one by one", between(0, 1000), since=2)
    label_decay_steps: float | None = setting(
        None, "the policy step by which the rate of labels has halved; else half way to the last", POSITIVE)
    last_label_at: float = setting(0.9, "the share of the run by which the budget is spent", FRACTION, since=2)
    max_segs: int = setting(1000, "pair up the newest this many clips", between(2, 10**7))
    clip_steps: int = setting(25, "agent steps per clip", between(1, 1000))
    pair_selection: str = setting(
        "disagreement", "ask the pairs that settle most of the ensemble's disagreement; those that also show "
        "plain or rare events in the images; uniform ones; or those of package.module:Class",
        named_part("disagreement events uniform"))
    repeat_share: float = setting(0.05, "share of pairs shown to people again, to measure agreement", SHARE)
    lease_seconds: float = setting(30.0, "how long an abandoned pair stays reserved", POSITIVE)
    run_ahead: bool = setting(False, "let the policy train on when people are behind with labels")


@dataclass(frozen=True)
class TeacherSettings:
    """synthetic teacher"""

    synthetic_prefs: bool = setting(False, "label by the true reward instead of asking a person")
    teacher: str = setting("perfect", f"the synthetic teacher: {TEACHER[0]}; implies --synthetic_prefs", TEACHER)
    teacher_temperature: float = setting(
        1.0, "the difference in return that it gets right 73% of the time", POSITIVE)
    teacher_mistakes: float = setting(
        0.1, "the share of answers that it turns round", FRACTION)
    teacher_discount: float = setting(
        0.9, "how much less each earlier step counts", FRACTION)
    teacher_skips: float = setting(
        0.1, "the share of pairs, the poorest, that it skips", SHARE)
    teacher_timeout: float = setting(300.0, "seconds that your own function may take over a pair", POSITIVE, since=2)


@dataclass(frozen=True)
class RewardSettings:
    """reward predictors"""

    reward_model: str = setting(
        NETWORK, "linear, for vectors; objects, for images; encoder, which is pretrained, for recorded videos; "
        "network, as in the paper; or package.module:Class", named_part("linear objects encoder network"), since=3)
    terms: str | None = setting(
        None, "package.module:function, which gives your own named quantities for the reward to favour",
        matching("package.module:function", ".+:.+"), since=4)
    base_reward: str | None = setting(
        None, "a reward that is nearly right, for the labels to correct: env or package.module:function",
        named_part("env", "function"), since=4)
    n_preds: int = setting(3, "predictors in the ensemble", between(1, 256))
    memory: bool = setting(True, "let the reward and the policy read a summary of the episode so far", since=4)
    batchnorm: bool = setting(True, "batch normalisation after each convolution")
    center_frames: bool = setting(False, "take each image's mean away first")
    max_prefs: int = setting(3000, "train on the newest this many labels; all stay stored", POSITIVE)
    n_initial_epochs: int = setting(200, "passes over the first labels before the policy starts", NOT_NEGATIVE)
    batch_pairs: int = setting(16, "pairs per training batch", between(1, 4096))
    reward_predictor_learning_rate: float = setting(2e-4, "learning rate", POSITIVE)
    dropout: float = setting(0.5, "share of units dropped in training", SHARE)
    reward_std: float = setting(0.05, "deviation that predicted rewards are scaled to", POSITIVE)
    clips_on: str = setting(
        "auto", "keep labelled images on the device or the host; auto: on the device if it is a GPU",
        one_of("auto", "device", "host"))
    reward_predictor_ckpt_interval: int = setting(1, "epochs between checkpoints", POSITIVE)


@dataclass(frozen=True)
class PageSettings:
    """labelling page"""

    host: str = setting("127.0.0.1", "address to serve on; 0.0.0.0 lets other machines in")
    port: int | None = setting(None, "port to serve on; else the run's last, 8421 or any free one", between(0, 65535))
    instructions: str = setting("", "what labellers should look for")
    render_episodes: bool = setting(False, "serve the page, with films of the agent, even if it asks for no labels")
    pictures: bool = setting(True, "film the environment if it can be drawn; else people judge by charts", since=4)


@dataclass(frozen=True)
class ChartSettings:
    """names and charts"""

    feature_names: str | None = setting(
        None, "the observation's names, as 'speed (m/s), gear (low/high)', or some, as 'OLD=NEW'", since=4)
    action_names: str | None = setting(None, "the same for the parts of the action", since=4)
    charts: str | None = setting(None, "the features, actions and keys of info to show first, as A,B", since=4)
    step_seconds: float | None = setting(None, "what a step lasts, for the charts' time axis", POSITIVE, since=4)


@dataclass(frozen=True)
class ClusterSettings:
    """cluster"""

    cluster: str = setting("local", "local: one process; ps: a supervised cluster on this machine; or a cluster file")
    job: str | None = setting(None, "with a cluster file, this task's job", one_of(*JOBS))
    task_index: int = setting(0, "with a cluster file, this task's index in its job", NOT_NEGATIVE)
    n_actors: int = setting(1, "with --cluster ps, how many a2c tasks to start", between(1, 64))
    a2c_device: str | None = setting(None, "the policy's device, if not --device", DEVICE)
    train_device: str | None = setting(None, "the predictors' device, if not --device", DEVICE)
    cluster_secret: str | None = setting(None, "the file from `rlhp secret` that several hosts share", since=3)
    expose_cluster: bool = setting(False, "let anyone reach the ps, and so read and write your files", since=3)
    cluster_timeout: float = setting(120.0, "seconds to wait for a missing task", SECONDS)
# fmt: on
