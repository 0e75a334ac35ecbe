import subprocess
import sys

from rlhp.system import runtime
from tests.commands import ROOT
from tf1compat.session import devices


def test_the_command_loads_tensorflow_without_keras_and_leaves_keras_free_to_import():
    code = """import sys
from rlhp.system import runtime
runtime.owns_process = True
runtime.load_tensorflow()
print("tensorflow" in sys.modules, [name for name in sys.modules if name.startswith("keras.")])"""
    said = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert said.strip() == "True []"


def test_a_run_opens_only_the_card_that_it_chose(monkeypatch):
    monkeypatch.setattr(devices, "_kept", [])
    monkeypatch.setattr(devices, "count_gpus", lambda: 2)
    monkeypatch.setattr(devices, "probe", lambda device: "it is full" * (device.index == 0) or None)
    device = runtime.choose_device("auto")
    assert str(device) == "gpu:1" and device.path == "/device:GPU:0"
    assert device.configure().gpu_options.visible_device_list == "1"
