"""What every learner's policy has in common."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from rlhp.config import OBJECTS, AgentSettings
from rlhp.core import specs
from rlhp.core.memory import Recall, readers
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec, Frames
from rlhp.core.trajectory import Trajectory
from rlhp.nn import layers, torsos
from rlhp.nn.model import Model
from rlhp.nn.objects import Objects
from rlhp.system.deferred import tf
from rlhp.system.errors import RunError, UsageError

RULED_OUT = 1e20  # is taken from an illegal option; infinity would make NaN of the entropy


class Policy(Model, Part):
    """Acts. A learner is a subclass that adds training to the same graph.

    `seed` decides its first weights, and `rng` all that it draws later. Unless it `explores`, the numbers of an
    action are their means.
    """

    reads: tuple[str, ...] = ("gamma", "ent_coef")
    reads_for_images = ("policy_torso",)
    reads_objects = False
    IMITATION_BATCH = 128
    SLOTS, RECALL_GAIN = 8, 2.0  # readings of the memory that it can see, and their size
    RECALL_RATE, FORGETTING_RATE = 0.25, 0.125  # in a round
    TORSOS = torsos.POLICY_TORSOS

    inputs: dict[str, Any]
    objects: Objects | None = None  # if it sees those of the images
    typical: Any  # the logits of each choice, then the numbers without noise

    def __init__(
        self,
        spec: EnvSpec,
        settings: AgentSettings = AgentSettings(),  # noqa: B008
        device: Any = "cpu",
        seed: int = 0,
        debug: bool = False,
        imitates: bool = False,
        explores: bool = True,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.settings, self._imitates = settings, imitates
        self.gamma = settings.gamma
        self._torso = self.TORSOS.get(settings.policy_torso, self.TORSOS["small"])
        self._convolves = settings.convolves(spec)
        if self._sees_objects(settings, spec):
            self.objects = Objects(spec)
        self._moment_updates: list[Callable[[], Any]] = []
        super().__init__(spec, device, seed, debug)
        self._explores, self.rng = explores, rng or self.rng

    @classmethod
    def _sees_objects(cls, settings: Any, spec: EnvSpec) -> bool:
        name = settings.policy_torso
        return bool(spec.image_shape) and (name == OBJECTS or cls.TORSOS[name].objects)

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        super().require_fit(settings, spec)
        if cls._sees_objects(settings, spec) and not cls.reads_objects:
            raise UsageError(
                f"--algo {settings.algo} cannot take --policy_torso {settings.policy_torso}. Leave "
                "that out, or give --algo sac, dqn or qlambda."
            )

    def observation_inputs(self) -> dict[str, Any]:
        inputs = super().observation_inputs()
        if self.spec.masked:
            shape = [None, self.spec.stack, self.spec.mask_size]
            inputs["mask"] = tf.placeholder(tf.bool, shape, "mask")
        return inputs

    def _legal(self, head: Any, inputs: dict[str, Any]) -> Any:
        """`[batch, width]` logits or values, in which no illegal option can win or be drawn."""
        if "mask" not in inputs:
            return head
        illegal = 1 - tf.cast(inputs["mask"][:, -1], tf.float32)
        return head - RULED_OUT * tf.pad(illegal, [[0, 0], [0, self.action.reals]])

    def act(self, observations: Frames) -> np.ndarray:
        raise NotImplementedError

    def likeliest(self, observations: Frames) -> np.ndarray:
        (typical,) = self.run_rows([self.typical], self.inputs, observations)
        return self._largest(typical)

    def _largest(self, typical: np.ndarray) -> np.ndarray:
        *logits, numbers = np.split(typical, np.cumsum(self.action.choices, dtype=int), axis=1)
        return self.action.join([options.argmax(axis=1) for options in logits], numbers)

    def _convolved(self, images: Any, scope: str) -> list[Any]:
        x = self._shifted(torsos.prepare(self, self._torso, images))
        return torsos.convolve(self, self._torso, scope, x, lambda _, y: tf.nn.relu(y))

    def _shifted(self, images: Any) -> Any:
        return images

    def _image_layers(self, images: Any, scope: str = "") -> list[Any]:
        outputs = self._convolved(images, scope)
        x = layers.dense(self, f"{scope}fc1", layers.flatten(outputs[-1]), self._torso.units)
        return [*outputs, tf.nn.relu(x)]

    def _vector_of(self, inputs: dict[str, Any]) -> Any:
        return layers.flatten(inputs["vector"])

    def _read_vector(self, inputs: dict[str, Any]) -> Any:
        """Standardised, and with what it recalls of the memory. The first call's input is the one
        that the running moments follow."""
        vectors, update = layers.standardise(self, "input", self._vector_of(inputs))
        self._moment_updates = self._moment_updates or [update]
        if "memory" not in inputs:
            return vectors
        memory = layers.flatten(inputs["memory"])
        recall = self.variable("recall", [int(memory.shape[1]), self.SLOTS], 0.0, trainable=False)
        bounds = self.variable("recall_bounds", [self.SLOTS], 0.0, trainable=False)
        slots = tf.minimum(tf.maximum(memory @ recall, -bounds), bounds)
        return tf.concat([vectors, self.RECALL_GAIN * slots], 1)

    @property
    def recalls(self) -> bool:
        return "recall" in self._weights and bool(self.session.run(self._weights["recall"]).any())

    def follow(self, gamma: float, recalled: Sequence[Recall]) -> None:
        """A reading of the memory fades into a free slot, and out again once the reward has long done
        without it. A sudden change of input would upset all that the networks have learned."""
        self.gamma = gamma
        if not (recalled or self.recalls):
            return
        held, bounds = self.session.run([self._weights[x] for x in ("recall", "recall_bounds")])
        shares, held = held.max(axis=0), np.sign(held)
        bounds, free = bounds / np.maximum(shares, 1e-9), np.flatnonzero(shares == 0).tolist()
        changes = np.full(self.SLOTS, -self.FORGETTING_RATE)
        wanted, their_bounds = readers(len(held), recalled)
        for reader, bound in zip(wanted.T, their_bounds):
            slots = np.flatnonzero((reader == held.T).all(axis=1)).tolist() or free
            if slots:
                slot = slots.pop(0)
                held[:, slot], bounds[slot], changes[slot] = reader, bound, self.RECALL_RATE
        shares = (shares + changes).clip(0, 1)
        self.assign({"recall": held * shares, "recall_bounds": bounds * shares})

    def _see_background(self, trajectory: Trajectory) -> bool:
        """Give a torso that wants one its background, once. Return whether this call did."""
        if "background" not in self._weights or self.session.run(
            self._weights["background_is_set"]
        ):
            return False
        usual = np.median(trajectory.frames["image"], axis=(0, 1))
        self.assign({"background": usual, "background_is_set": np.ones(())})
        return True

    def _prepared(self, pieces: Sequence[Trajectory]) -> Sequence[Trajectory]:
        """As the networks read them, once these know what to look for."""
        self._see_background(pieces[0])
        return pieces

    def _build_imitation(self, loss: Any, inputs: dict[str, Any], actions: Any, rate: Any) -> None:
        self._imitation_inputs = {**inputs, "actions": actions, "rate": rate}
        step = tf.train.AdamOptimizer(rate, name="Imitation").minimize(loss)
        with tf.control_dependencies([step]):
            self._imitation = tf.group(step, *(update() for update in self._moment_updates))
        self._demonstrated: dict[str, Any] = {}

    def imitate(self, demonstrations: Sequence[Trajectory], batches: int, rate: float) -> None:
        """Behavioural cloning (Pomerleau 1991)."""
        if not self._demonstrated:
            shown = self._prepared(demonstrations)
            seen = [specs.select(demo.stacks(), np.s_[0, :-1]) for demo in shown]
            actions = np.concatenate([demo.actions[0] for demo in demonstrations])
            self._demonstrated = {**specs.join(seen), "actions": actions}
        for _ in range(batches):
            drawn = self.rng.integers(len(self._demonstrated["actions"]), size=self.IMITATION_BATCH)
            batch = {**specs.select(self._demonstrated, drawn), "rate": np.array(rate)}
            self.session.run(self._imitation, self.feed(self._imitation_inputs, batch))


def finite(metrics: dict[str, Any]) -> dict[str, float]:
    for name, value in metrics.items():
        if not np.isfinite(value):
            raise RunError(f"The policy's {name} became {value} (NaN or infinite). Lower --lr.")
    return {name: float(value) for name, value in metrics.items()}


def mean_of(results: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for result in results for name in result)
    return {name: float(np.mean([r[name] for r in results if name in r])) for name in names}
