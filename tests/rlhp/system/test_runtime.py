import subprocess
import sys

from tests.commands import ROOT


def test_the_command_loads_tensorflow_without_keras_and_leaves_keras_free_to_import():
    code = """import sys
from rlhp.system import runtime
runtime.owns_process = True
runtime.load_tensorflow()
print("tensorflow" in sys.modules, [name for name in sys.modules if name.startswith("keras.")])"""
    said = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert said.strip() == "True []"
