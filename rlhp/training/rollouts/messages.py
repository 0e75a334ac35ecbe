"""What the train role and the actors say to each other. Each order gets one report from each actor."""

from __future__ import annotations

from dataclasses import dataclass, field

from rlhp.config import Config
from rlhp.core.bundle import Arrays
from rlhp.core.codec import Codec
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.reward.model import Architecture, RewardVersion
from rlhp.reward.scale import Scale


@dataclass(frozen=True)
class Start:
    """All that a new actor needs, apart from weights. `seed` differs between the starts of a run, so
    that a resumed one does not replay what it did before. An `endless` learner is not told of
    terminations, since its reward knows nothing of them."""

    config: Config
    spec: EnvSpec
    seed: list[int]
    experience: list[Trajectory] = field(default_factory=list)
    demonstrations: list[Trajectory] = field(default_factory=list)
    endless: bool = False


@dataclass(frozen=True)
class State:
    policy: Arrays
    true_scale: Arrays


@dataclass(frozen=True)
class Gather:
    """Play without learning. This share of the environments gets random actions."""

    clips: int
    random_share: float


@dataclass(frozen=True)
class Imitate:
    batches: int


@dataclass(frozen=True)
class Train:
    """One update for each of the learning `rates`. Each moves the run's step on by `stride`.
    The share `recorded` of the steps goes into clips. From 0 to 1, `exploration` says how hard the policy
    looks for what it has not done yet. With `holds`, A2C and PPO keep to their random choices."""

    rates: list[float]
    stride: int
    recorded: float = 0.0
    exploration: float = 0.0
    holds: bool = False


@dataclass(frozen=True)
class Order:
    """An actor keeps the `state` and the `reward` that it has, unless it is given new ones."""

    step: int
    task: Gather | Imitate | Train | None = None
    wants_state: bool = False
    start: Start | None = None
    state: State | None = None
    reward: RewardVersion | None = None


@dataclass
class Report:
    """`episodes` has the figures of each that ended, by the names of their curves.
    `experience` is filled only by a learner that replays it."""

    updates: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    episodes: list[dict[str, float]] = field(default_factory=list)
    clips: list[Clip] = field(default_factory=list)
    experience: list[Trajectory] = field(default_factory=list)
    state: State | None = None


@dataclass(frozen=True)
class Lost:
    """From an actor that has missed an order: it must never act on weights that the run lacks."""


CODEC = Codec(
    *(Order, Start, State, Gather, Imitate, Train, Report, Lost),
    *(Config, EnvSpec, Trajectory, Clip, RewardVersion, Architecture, Scale),
)
