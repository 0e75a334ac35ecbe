"""Write a tiny data set with LeRobot's own writer: python make_lerobot_sets.py FOLDER [image | openpi | depth].

`lerobot_sets.tar.xz` holds what release 0.3.3 wrote (format 2.1, in `v2`) and what 0.4.4 wrote
(format 3.0, in `v3`, and with `image` in `images`), and what 0.6.1 wrote in `openpi` and `depth`. All
videos are AV1. Run it where LeRobot is installed.
"""

import inspect
import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

LENGTHS, TASKS = (12, 9, 15), ("Lift the cup", "Lift the cup", "Öffne die Tür")
CAMERAS = {"observation.images.wrist": (64, 64, 3), "observation.images.top": (72, 96, 3)}

variant = sys.argv[2] if len(sys.argv) > 2 else "video"
kind = "image" if variant in ("image", "openpi") else "video"
GRIDS = {"observation.pose": (4, 4), "observation.depth": (48, 64)} if variant == "depth" else {}
OPENPI = {
    "observation.state": "state",
    "action": "actions",
    "next.reward": "reward",
    "observation.images.top": "image",
    "observation.images.wrist": "wrist_image",
}


def renamed(entries):
    return {OPENPI[key] if variant == "openpi" else key: entry for key, entry in entries.items()}


features = {
    "observation.state": {"dtype": "float32", "shape": (2,), "names": ["elbow", "gripper"]},
    "action": {"dtype": "float32", "shape": (2,), "names": {"motors": ["elbow", "gripper"]}},
    "next.reward": {"dtype": "float32", "shape": (1,), "names": None},
    **{
        key: {"dtype": kind, "shape": shape, "names": ["height", "width", "channels"]}
        for key, shape in CAMERAS.items()
    },
    **{key: {"dtype": "float32", "shape": shape, "names": None} for key, shape in GRIDS.items()},
}
data = LeRobotDataset.create(
    "made/up", 10, renamed(features), sys.argv[1], use_videos=kind == "video"
)
for episode, (length, task) in enumerate(zip(LENGTHS, TASKS)):
    for step in range(length):
        level = 20 + 50 * episode + 8 * step
        frame = {
            "observation.state": np.float32([episode, step]),
            "action": np.float32([step, -episode]),
            "next.reward": np.float32([step]),
            **{
                key: np.full(shape, level if "top" in key else 255 - level, np.uint8)
                for key, shape in CAMERAS.items()
            },
            **{key: np.full(shape, step, np.float32) for key, shape in GRIDS.items()},
        }
        if "task" in inspect.signature(data.add_frame).parameters:
            data.add_frame(frame, task=task)
        else:
            data.add_frame({**renamed(frame), "task": task})
    data.save_episode()
if hasattr(data, "finalize"):
    data.finalize()
