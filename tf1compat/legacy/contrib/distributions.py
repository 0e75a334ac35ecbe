"""The one distribution of `tf.contrib` that most policies use, and `tf.distributions` lacks."""

from __future__ import annotations

from typing import Any

from tf1compat.core.backend import tf


class MultivariateNormalDiag(tf.distributions.Distribution):  # type: ignore[name-defined]
    """Independent normals along the last axis. The two kinds of scale add up, and default to 1."""

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        parameters = dict(locals())
        if loc is None and scale_diag is None:
            raise ValueError("MultivariateNormalDiag needs loc or scale_diag, to know its size.")
        self.loc = tf.zeros_like(scale_diag) if loc is None else tf.convert_to_tensor(loc)
        if scale_diag is None:
            scale = tf.ensure_shape(
                tf.zeros(tf.shape(self.loc)[-1:], self.loc.dtype), self.loc.shape[-1:]
            )
        else:
            scale = tf.convert_to_tensor(scale_diag, self.loc.dtype.base_dtype)
        if scale_identity_multiplier is not None:
            scale += tf.convert_to_tensor(scale_identity_multiplier, scale.dtype)[..., None]
        elif scale_diag is None:
            scale += 1
        self.scale = tf.linalg.LinearOperatorDiag(scale)
        self._normals = tf.distributions.Normal(self.loc, tf.abs(scale), validate_args)
        kind = tf.distributions.FULLY_REPARAMETERIZED
        super().__init__(scale.dtype, kind, validate_args, allow_nan_stats, parameters, name=name)

    def _batch_shape(self) -> Any:
        return self._normals.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Any:
        return self._normals.batch_shape_tensor()[:-1]

    def _event_shape(self) -> Any:
        return self._normals.batch_shape[-1:]

    def _event_shape_tensor(self) -> Any:
        return self._normals.batch_shape_tensor()[-1:]

    def _sample_n(self, n: Any, seed: Any = None) -> Any:
        return self._normals.sample(n, seed)

    def _log_prob(self, x: Any) -> Any:
        return tf.reduce_sum(self._normals.log_prob(x), -1)

    def _entropy(self) -> Any:
        return tf.reduce_sum(self._normals.entropy(), -1)

    def _mean(self) -> Any:
        return self._normals.mean()

    _mode = _mean

    def _stddev(self) -> Any:
        return self._normals.scale  # As on 1.15, it is not broadcast against the means.

    def _covariance(self) -> Any:
        return tf.linalg.diag(self._normals.scale**2)


@tf.distributions.RegisterKL(MultivariateNormalDiag, MultivariateNormalDiag)
def _divergence(a: Any, b: Any, name: str | None = None) -> Any:
    return tf.reduce_sum(a._normals.kl_divergence(b._normals), -1, name=name)
