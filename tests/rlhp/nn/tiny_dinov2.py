"""Random weights in the layout of the published DINOv2, so that no test needs the download."""

import numpy as np

UNITS, GRID, LAYERS = 128, 5, 2


def weights(patch=14):
    shapes = {
        "embeddings.cls_token": (1, 1, UNITS),
        "embeddings.position_embeddings": (1, 1 + GRID**2, UNITS),
        "embeddings.patch_embeddings.projection.weight": (UNITS, 3, patch, patch),
        "embeddings.patch_embeddings.projection.bias": (UNITS,),
    }
    dense = {f"attention.attention.{x}": (UNITS, UNITS) for x in ("query", "key", "value")}
    dense["attention.output.dense"] = UNITS, UNITS
    dense.update({"mlp.fc1": (4 * UNITS, UNITS), "mlp.fc2": (UNITS, 4 * UNITS)})
    layers = {"layernorm": (UNITS,)}
    for at in (f"encoder.layer.{index}" for index in range(LAYERS)):
        layers.update({f"{at}.{name}": shape for name, shape in dense.items()})
        for number in (1, 2):
            layers[f"{at}.norm{number}"] = shapes[f"{at}.layer_scale{number}.lambda1"] = (UNITS,)
    for name, shape in layers.items():
        shapes.update({f"{name}.weight": shape, f"{name}.bias": shape[:1]})
    rng = np.random.RandomState(0)  # its numbers are the same in every release
    return {
        name: (rng.normal(size=shape) / (shape[0] ** 0.5 if len(shape) > 1 else 1)).astype("f4")
        for name, shape in sorted(shapes.items())
    }


def picture():
    return np.random.RandomState(1).randint(256, size=(1, 42, 42, 3)).astype(np.uint8)
