"""Print the steps per second of SBX's SAC on Pendulum, given its units and batch size. As ours does, it
takes eight steps and then makes eight updates, of which every second one includes the policy."""

import sys
import time

from sbx import SAC

STEPS = 4000

if __name__ == "__main__":
    units, batch = map(int, sys.argv[1:])
    model = SAC(
        "MlpPolicy",
        "Pendulum-v1",
        batch_size=batch,
        train_freq=8,
        gradient_steps=8,
        policy_delay=2,
        policy_kwargs={"net_arch": [units] * 2},
    )
    model.learn(400)  # compiling is not counted
    started = time.monotonic()
    model.learn(STEPS, reset_num_timesteps=False)
    print(STEPS / (time.monotonic() - started))
