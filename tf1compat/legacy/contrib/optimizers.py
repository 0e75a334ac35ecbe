"""`tf.contrib.opt.ScipyOptimizerInterface`: fit a graph's variables with `scipy.optimize`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tf1compat.core.backend import tf


class ScipyOptimizerInterface:
    """scipy sees all the variables as one flat vector of doubles."""

    def __init__(
        self,
        loss: Any,
        var_list: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        if equalities or inequalities:
            raise NotImplementedError(
                "tf1compat's ScipyOptimizerInterface takes no equalities or inequalities. Add "
                "them to the loss as penalties, or run the program on TensorFlow 1.15."
            )
        self.optimizer_kwargs = optimizer_kwargs
        self._loss = loss
        self._variables = tf.trainable_variables() if var_list is None else list(var_list)
        self._shapes = [variable.shape.as_list() for variable in self._variables]
        self._bounds = var_to_bounds and self._flat_bounds(var_to_bounds)
        gradients = tf.gradients(loss, self._variables, unconnected_gradients="zero")
        self._gradient, self._point = _joined(gradients), _joined(self._variables)
        self._new_point = tf.placeholder(self._point.dtype, self._point.shape)
        pieces = tf.split(self._new_point, [int(np.prod(shape)) for shape in self._shapes])
        targets = zip(self._variables, pieces, self._shapes)
        self._move = tf.group(*(v.assign(tf.reshape(piece, shape)) for v, piece, shape in targets))

    def _flat_bounds(self, given: Any) -> list[tuple[float, float]]:
        bounds: list[tuple[float, float]] = []
        for variable, shape in zip(self._variables, self._shapes):
            sides = given.get(variable, (-np.inf, np.inf))
            bounds += zip(*(np.broadcast_to(side, shape).ravel() for side in sides))
        return bounds

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Any = None,
        step_callback: Any = None,
        loss_callback: Any = None,
        **run_kwargs: Any,
    ) -> None:
        import scipy.optimize

        session = session or tf.get_default_session()

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            session.run(self._move, {self._new_point: point})
            wanted = [self._loss, self._gradient, *(fetches or ())]
            loss, gradient, *others = session.run(wanted, feed_dict)
            if loss_callback:
                loss_callback(*others)
            return float(loss), gradient.astype(float)

        settings = {"method": "L-BFGS-B", "bounds": self._bounds or None, **self.optimizer_kwargs}
        start = session.run(self._point).astype(float)
        best = scipy.optimize.minimize(
            loss_and_gradient, start, jac=True, callback=step_callback, **settings
        )
        session.run(self._move, {self._new_point: best.x}, **run_kwargs)


def _joined(tensors: Any) -> Any:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
