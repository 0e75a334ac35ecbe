"""The networks again in plain numpy, to check the graphs against."""

import numpy as np


def stacks(images):
    """[runs, frames, h, w, c] to [runs * steps, h, w, 4 * c]."""
    return np.array(
        [np.concatenate(run[t : t + 4], -1) for run in images for t in range(len(run) - 3)]
    )


def convolve(weights, name, x, stride):
    kernel = weights[f"{name}/kernel"]
    size = len(kernel)
    starts = range(0, x.shape[1] - size + 1, stride)
    out = [
        [np.tensordot(x[:, i : i + size, j : j + size], kernel, 3) for j in starts] for i in starts
    ]
    return np.transpose(out, (2, 0, 1, 3)) + weights[f"{name}/bias"]


def dense(weights, name, x):
    return x.reshape(len(x), -1) @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]


def policy(weights, frames):
    if "image" in frames:
        x = stacks(frames["image"]) / 255
        for name, stride in (("c1", 4), ("c2", 2), ("c3", 1)):
            x = np.maximum(convolve(weights, name, x, stride), 0)
        actor = critic = np.maximum(dense(weights, "fc1", x), 0)
    else:
        x = np.concatenate(frames["vector"])
        x = (x - weights["input/mean"]) / np.sqrt(weights["input/variance"])
        bend = (lambda x: x.clip(0)) if "log_std" in weights else np.tanh
        actor, critic = (
            bend(dense(weights, f"{name}2", bend(dense(weights, f"{name}1", x))))
            for name in ("actor", "critic")
        )
    return dense(weights, "pi", actor), dense(weights, "v", critic)[:, 0]


def image_predictor(weights, images, scope, centre=False, actions=None):
    def leaky(x):
        return np.maximum(x, 0.01 * x)

    x = stacks(images) / 255
    if centre:
        x -= x.mean(axis=(1, 2), keepdims=True)
    for number, stride in enumerate((3, 2, 1, 1), 1):
        x = convolve(weights, f"{scope}/c{number}", x, stride)
        if f"{scope}/c1_batchnorm/gamma" in weights:
            gamma, beta, mean, variance = (
                weights[f"{scope}/c{number}_batchnorm/{name}"]
                for name in ("gamma", "beta", "moving_mean", "moving_variance")
            )
            x = gamma * (x - mean) / np.sqrt(variance + 1e-3) + beta
        x = leaky(x)
    if actions is not None:
        x = np.column_stack([x.reshape(len(x), -1), actions])
    return dense(weights, f"{scope}/d2", leaky(dense(weights, f"{scope}/d1", x)))[:, 0]
