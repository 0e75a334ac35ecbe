"""Advantage actor-critic (Mnih et al. 2016), in its synchronous form."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from rlhp.agents.on_policy import OnPolicy, Targets
from rlhp.config import AgentSettings
from rlhp.core.bundle import Arrays
from rlhp.system.deferred import tf


def overlaps(settings: AgentSettings, device: Any) -> bool:
    return settings.overlap == "always" or (settings.overlap == "on_gpu" and device.kind == "gpu")


class A2C(OnPolicy):
    """If it overlaps, an update's gradient is worked out while the policy plays the next rollout.
    The weights change only between rollouts, so the outcome is not left to a race."""

    like, reads = "a2c", ("overlap",)

    def _build(self) -> None:
        is_overlapped = overlaps(self.settings, self.device)
        self._beside = ThreadPoolExecutor(1, "learner") if is_overlapped else None
        self._under_way: tuple[Future[dict[str, float]], dict[Any, Any]] | None = None
        super()._build()
        if self.device.kind != "gpu" and not self._beside:
            # Acting has done the forward pass already, with these very weights. (A gradient from
            # activations that are one update old makes training unstable.)
            self._remembered = self._torso_layers

    def _policy_loss(self, log_p: Any) -> Any:
        return -tf.reduce_mean(log_p * self._advantages)

    def _build_descent(self, gradients: list[Any], weights: list[Any]) -> Any:
        if not self._beside:
            return super()._build_descent(gradients, weights)
        local = {"collections": [tf.GraphKeys.LOCAL_VARIABLES], "use_resource": True}
        kept = [tf.Variable(tf.zeros(w.shape), trainable=False, **local) for w in weights]
        self._apply = super()._build_descent([k.read_value() for k in kept], weights)
        return tf.group(*(k.assign(g, read_value=False) for k, g in zip(kept, gradients)))

    def _update(self, targets: Targets, rate: float) -> dict[str, float]:
        seen = {part: x.reshape(-1, *x.shape[2:]) for part, x in targets.observations.items()}
        feed = {
            self._actions: targets.taken.actions,
            self._advantages: targets.advantages,
            self._returns: targets.returns,
            self._rate: rate,
            **dict(zip(self._remembered, targets.taken.layers)),
        }
        if not self._beside:
            return self._descend(seen, feed)
        metrics = self._catch_up()
        for_moments = {self.inputs[part]: seen[part] for part in seen.keys() & {"vector"}}
        gradient = self._beside.submit(self._descend, seen, feed)
        self._under_way = gradient, {self._rate: rate, **for_moments}
        return metrics

    def _catch_up(self) -> dict[str, float]:
        if not self._under_way:
            return {}
        (gradient, feed), self._under_way = self._under_way, None
        metrics = gradient.result()
        self.session.run(self._apply, feed)
        return metrics

    def state(self) -> Arrays:
        self._catch_up()
        return super().state()

    def close(self) -> None:
        if self._beside:
            self._beside.shutdown()
        super().close()
