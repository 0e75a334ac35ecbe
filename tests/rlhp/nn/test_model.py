import subprocess
import sys

PROGRAM = """
import numpy as np
from rlhp.system import runtime
runtime.load_tensorflow()
from rlhp.agents.dqn import GreedyPolicy
from rlhp.envs.moving_dot import SPEC
policy = GreedyPolicy(SPEC)
print(len(policy.act(SPEC.empty_frames(2, 1))))
"""


def test_a_program_that_never_closes_its_model_ends_without_a_traceback():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout.strip() == "2" and "Traceback" not in done.stderr
