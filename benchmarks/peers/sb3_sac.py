"""Print the updates per second of Stable-Baselines3's SAC on Pendulum, given its units and batch size."""

import sys
import time

from stable_baselines3 import SAC

UPDATES = 1000

if __name__ == "__main__":
    units, batch = map(int, sys.argv[1:])
    model = SAC(
        "MlpPolicy",
        "Pendulum-v1",
        batch_size=batch,
        policy_kwargs={"net_arch": [units] * 2},
        device="cpu",
    )
    model.learn(150)
    started = time.monotonic()
    model.train(UPDATES, batch)
    print(UPDATES / (time.monotonic() - started))
