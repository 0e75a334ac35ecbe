import subprocess
import sys

import pytest

# cpu:1 stands in for a card: what is fed starts on cpu:0, so each step spans two devices.
PROGRAM = """
import threading
import numpy as np
from rlhp.system import runtime
runtime.load_tensorflow()
from rlhp.agents.dqn import GreedyPolicy
from rlhp.envs.moving_dot import SPEC
from rlhp.nn.model import Model
from tf1compat import tf

policy = GreedyPolicy(SPEC)  # the first session of the process runs inline
print(len(policy.act(SPEC.empty_frames(2, 1))))
updating, acted = threading.Event(), threading.Event()

def update(x):
    updating.set()
    return acted.wait(5)

class Learner(Model):
    def _build(self):
        self.x = tf.placeholder(tf.float32, [])
        self.act, self.update = 2 * self.x, tf.py_func(update, [self.x], tf.bool)

def act():
    updating.wait()
    learner.run_often([learner.act], {learner.x: 1})
    acted.set()

learner = Learner(SPEC, "cpu:1", 0)
threading.Thread(target=act).start()
print(*learner.run_often([learner.update], {learner.x: 1}))
"""


@pytest.fixture(scope="module")
def program():
    return subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)


def test_a_program_that_never_closes_its_model_ends_without_a_traceback(program):
    assert program.stdout.split()[0] == "2" and "Traceback" not in program.stderr


def test_acting_on_a_second_device_does_not_wait_for_an_update(program):
    assert program.stdout.split()[1] == "True"
