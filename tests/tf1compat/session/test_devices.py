import subprocess
import sys
import threading

import numpy as np
import pytest

from tests.commands import ROOT
from tests.tf1compat.cards import nvidia_smi
from tf1compat import (
    Device,
    DeviceError,
    Session,
    choose_device,
    keep_to,
    pinned_graph,
    tf,
    why_gpu_unused,
)
from tf1compat.session import devices, probe

no_gpu = pytest.mark.skipif(devices.count_gpus() > 0, reason="needs a machine without a GPU")


@pytest.fixture
def show_cards(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda script: nvidia_smi(tmp_path, script)


def product():
    x = tf.placeholder_with_default(np.ones((2, 2), np.float32), [2, 2])
    return tf.matmul(x, x)


def test_importing_the_package_imports_no_tensorflow():
    code = "import sys, tf1compat; assert 'tensorflow' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_tf_is_the_graph_api():
    assert not tf.executing_eagerly()
    with tf.Graph().as_default(), Session() as session:
        assert session.run(product()).tolist() == [[2, 2], [2, 2]]


def test_pinning_holds_in_other_threads_and_over_inner_scopes():
    graph, made = pinned_graph("cpu:1"), []

    def build():
        with graph.as_default(), tf.device("/cpu:0"):
            made.append(product())

    thread = threading.Thread(target=build)
    thread.start()
    thread.join()
    metadata = tf.RunMetadata()
    with Session(graph=graph, device="cpu:1") as session:
        options = tf.RunOptions(output_partition_graphs=True)
        session.run(made[0], {made[0].op.inputs[0]: np.eye(2)}, options, metadata)
    ran_on = [n.device for g in metadata.partition_graphs for n in g.node if "MatMul" in n.op]
    assert len(ran_on) == 1 and ran_on[0].endswith("CPU:1")


def test_a_process_opens_only_the_cards_that_it_keeps_to(monkeypatch):
    monkeypatch.setattr(devices, "_kept", [])
    first, second, third = (Device("gpu", index) for index in range(3))
    keep_to("cpu")
    assert third.path == "/device:GPU:2" and third.sole_path == "/device:GPU:0"
    assert Device().configure().device_count["GPU"] == 0

    keep_to("gpu:2")
    assert third.configure().gpu_options.visible_device_list == "2"
    with pinned_graph(third).as_default():
        assert product().device == "/device:GPU:0"

    for device in (second, third):  # TensorFlow refuses to renumber a card that it has opened
        keep_to(device)
    assert second.configure().gpu_options.visible_device_list == "2,1"
    assert (third.path, second.path) == ("/device:GPU:0", "/device:GPU:1")
    with pytest.raises(DeviceError, match="keeps to gpu:2 and gpu:1"):
        pinned_graph(first)


@no_gpu
def test_the_probe_opens_only_the_card_that_it_tests(monkeypatch):
    monkeypatch.setattr(devices, "_kept", [])
    assert probe.main("gpu:1") == 1
    assert Device("gpu", 1).configure().gpu_options.visible_device_list == "1"


def test_work_that_runs_elsewhere_is_an_error():
    with tf.Graph().as_default(), Session(device="cpu:1") as session:
        unpinned = product()
        with pytest.raises(DeviceError, match=r"ran on .*CPU:0, not on cpu:1"):
            session.run(unpinned, {unpinned.op.inputs[0]: np.eye(2)})


@no_gpu
def test_only_auto_falls_back_to_the_cpu():
    assert choose_device("auto") == Device("cpu", 0, "TensorFlow sees no GPU")
    with pytest.raises(DeviceError, match="sees no GPU"):
        choose_device("gpu")
    with pytest.raises(DeviceError, match="has no gpu:0"):
        Session(graph=pinned_graph("gpu"), device="gpu")


@no_gpu
def test_auto_passes_over_a_gpu_that_fails_its_test(monkeypatch, show_cards):
    monkeypatch.setattr(devices, "count_gpus", lambda: 1)
    chosen = choose_device("auto")
    assert chosen.kind == "cpu" and "on gpu:0 a test convolution failed" in chosen.reason
    show_cards("echo 'Tesla T4, 570.86, 7.5'")
    assert "gpu:0 (Tesla T4) is unused" in why_gpu_unused(chosen)


@no_gpu
def test_a_card_that_tensorflow_does_not_see_is_explained(show_cards):
    assert why_gpu_unused(choose_device("auto")) is None
    show_cards("echo 'GTX 1080 Ti, 570.86, 6.1'; echo 'GTX 1080 Ti, 570.86, 6.1'")
    said = why_gpu_unused(choose_device("auto"))
    assert said.startswith("The GTX 1080 Ti is unused") and "nvidia-cudnn-cu12<=9.10.2.21" in said
    assert why_gpu_unused(choose_device("cpu")) is None
    with pytest.raises(DeviceError, match="The GTX 1080 Ti is unused"):
        choose_device("gpu")
    show_cards("echo 'Driver/library version mismatch'; exit 18")
    assert "version mismatch. Reboot" in why_gpu_unused(choose_device("auto"))


def test_the_probe_runs_what_is_compiled_late_and_gives_the_cause_of_a_failure(monkeypatch, capsys):
    for name in ("sqrt", "exp", "pow"):
        with monkeypatch.context() as patch:
            patch.setattr(
                tf, name, lambda x, *_: tf.check_numerics(x / 0, "JIT compilation failed.")
            )
            assert probe.main("cpu") == 1
        (line,) = capsys.readouterr().out.splitlines()
        assert "JIT compilation failed." in line
    monkeypatch.setattr(tf, "exp", tf.identity)
    assert probe.main("cpu") == 1 and "exp gave [4." in capsys.readouterr().out


def test_the_probe_passes_a_working_device():
    assert devices.probe(Device("cpu")) is None


@pytest.mark.parametrize("name", ["tpu", "gpu:", "gpu:-1", ""])
def test_bad_device_names(name):
    with pytest.raises(DeviceError, match="not a device"):
        Device.parse(name)
