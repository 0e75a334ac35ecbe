"""Make `format_3.tar.xz`: small runs of commit af319db, and what that commit reads from them.

Run it in a checkout of that commit: PYTHONPATH=. python make_format_3.py OUTPUT.tar.xz
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

import rlhp
from rlhp.run import checkpoints
from tests.rlhp.released.make_format_2 import expected, recorded

if __name__ == "__main__":
    output, root = Path(sys.argv[1]).resolve(), Path("runs")
    os.chdir(tempfile.mkdtemp())  # so that the runs hold only relative paths
    os.environ["RLHP_COMMAND"] = "rlhp"  # and their advice names no interpreter
    few = {"teacher": "perfect", "n_prefs": 16, "n_initial_prefs": 10, "max_segs": 30, "n_preds": 8}
    small = {"million_timesteps": 0.002, "hidden_units": 32, **few}
    rlhp.train("Pendulum-v1", log_dir=root / "pendulum", **small)
    rlhp.train("CartPole-v1", log_dir=root / "cart_pole", **small)
    tiny = {"million_timesteps": 0.0005, "n_envs": 4, "clip_steps": 8, "frame_size": 26}
    tiny.update(few, n_preds=1, n_initial_epochs=1, algo="a2c")
    rlhp.train("Pong-v4", log_dir=root / "pong", **tiny)
    recorded(root / "arrays", films=False)
    for folder in sorted(root.iterdir()):
        for kind in (checkpoints.POLICY, checkpoints.REWARD):
            for old in checkpoints.newest_first(checkpoints.folder_of(folder, kind), kind)[1:]:
                old.unlink()
        for events in folder.rglob("events.*"):  # they hold the machine's name
            events.unlink()
        (folder / "expected.json").write_text(json.dumps(expected(rlhp.Run(folder))))
    with tarfile.open(output, "w:xz") as archive:
        for folder in sorted(root.iterdir()):
            archive.add(folder, folder.name)
