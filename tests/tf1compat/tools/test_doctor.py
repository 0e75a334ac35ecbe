import os
import signal

import pytest

from tests.tf1compat.cards import nvidia_smi
from tf1compat import tf
from tf1compat.__main__ import main
from tf1compat.core import children
from tf1compat.tools import doctor

A100, V100 = ("A100", (8, 0)), ("V100", (7, 0))
K80, GTX_1080, RTX_5090 = ("K80", (3, 7)), ("GTX 1080 Ti", (6, 1)), ("RTX 5090", (12, 0))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Child processes look here first for modules, and only here for nvidia-smi."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path


@pytest.mark.slow
def test_a_sound_installation_passes(capsys, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    status = main(["doctor"])
    report = capsys.readouterr().out
    assert status == 0, report
    passed = [line.split()[1] for line in report.splitlines() if line.startswith("ok")]
    assert passed == ["python", "packages", "driver", "tensorflow", "cpu", "ps"]
    assert f"{tf.__version__} imports" in report


@pytest.mark.parametrize(
    "source, cause, fix",
    [
        (
            "import sys; sys.path[:] = []; del sys.modules[__name__]; import tensorflow",
            "No module",
            "pip install",
        ),
        (r"raise ImportError('no libcudart.so.12' + '\nadvice' * 9)", "libcudart.so.12", "afresh"),
        (f"import os; os.kill(os.getpid(), {signal.SIGILL:d})", "killed by SIGILL", "AVX"),
    ],
)
def test_it_reports_a_tensorflow_that_does_not_import(folder, capsys, source, cause, fix):
    (folder / "tensorflow.py").write_text(source)
    nvidia_smi(folder, "echo 'NVIDIA H100, 570.86, 9.0'")
    assert main(["doctor"]) == 1
    before, _, after = capsys.readouterr().out.partition("FAIL  tensorflow")
    assert "numpy" in before and "570.86, with NVIDIA H100" in before
    assert cause in after and fix in after.partition("Fix:")[2]


def test_a_hang_is_announced_and_ended(folder, capsys, monkeypatch):
    monkeypatch.setattr(children, "REMINDER_SECONDS", 0.2)
    (folder / "tensorflow.py").write_text("import time; time.sleep(100)")
    assert main(["doctor", "--timeout", "0.5"]) == 1
    report, reminders = capsys.readouterr()
    assert "the import did not finish" in report and "more for the import" in reminders


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "soon"])
def test_a_bad_timeout_is_refused(seconds):
    with pytest.raises(SystemExit, match="2"):
        main(["doctor", "--timeout", seconds])


@pytest.mark.parametrize(
    "tensorflow, package, version, level, fix",
    [
        ("2.22.0", "numpy", "1.26.4", "FAIL", '"numpy>=2"'),
        ("2.22.0", "numpy", "2.6.0", "FAIL", '"numpy<2.6"'),
        ("2.17.0+nv25.2", "numpy", "2.0.0rc1", "FAIL", '"numpy<2"'),
        ("1.15.5", "protobuf", "4.24.4", "FAIL", '"protobuf<3.21"'),
        ("1.15.5", "numpy", "1.21.6", "warn", '"numpy<1.19"'),
        ("1.15.5", "h5py", "3.8.0", "warn", '"h5py<3"'),
        ("2.22.0", "tf-keras", "2.17.0", "warn", '"tf-keras==2.22.*"'),
        ("2.22.0", "tensorflow-cpu", "2.22.0", "warn", "install one"),
        ("2.9.1", "numpy", "1.23.0", "warn", "2.17 or later"),
    ],
)
def test_a_bad_combination_comes_with_its_fix(tensorflow, package, version, level, fix):
    _, finding = doctor.check_versions({"tensorflow": tensorflow, package: version})
    assert finding.level == level and fix in finding.fix


@pytest.mark.parametrize(
    "versions",
    [
        {},
        {"tensorflow": "2.17.0+nv25.2", "numpy": "1.26.4", "protobuf": "4.25.6"},
        {"tensorflow": "1.15.5+nv23.3", "numpy": "1.22.2", "protobuf": "3.20.3"},
    ],
)
def test_a_good_combination_raises_no_alarm(versions):
    assert [finding.level for finding in doctor.check_versions(versions)] == ["ok"]


@pytest.mark.parametrize(
    "script, cards, level",
    [
        ("echo 'A100, 570.86, 8.0'; echo 'V100, 570.86, 7.0'", [A100, V100], "ok"),
        ("case $1 in *compute_cap) exit 2;; esac; echo 'V100, 450.51'", [("V100", ())], "ok"),
        ("echo 'Driver/library version mismatch'; exit 18", [], "FAIL"),
    ],
)
def test_the_driver_is_asked_for_its_cards(folder, script, cards, level):
    nvidia_smi(folder, script)
    found, finding = doctor.check_driver(30)
    assert (found, finding.level) == (cards, level)


@pytest.mark.parametrize(
    "card, version, gpus, by_nvidia, visible, expected",
    [
        (A100, "2.22.0", 1, False, None, {}),
        (A100, "2.22.0", 0, False, None, {"FAIL": "tensorflow[and-cuda]==2.22.0"}),
        (A100, "2.22.0", 0, False, "", {"warn": "Unset"}),
        (A100, "2.22.0", 0, False, "0", {"warn": "Unset", "FAIL": "and-cuda"}),
        (A100, "2.17.0", 0, True, None, {"FAIL": "driver"}),
        (A100, "1.15.5", 1, False, None, {"FAIL": "23.03-tf1-py3"}),
        (A100, "1.15.5", 1, True, None, {}),
        (V100, "1.15.5", 1, False, None, {}),
        (V100, "1.15.5", 0, False, None, {"FAIL": "23.03-tf1-py3"}),
        (GTX_1080, "2.22.0", 0, False, None, {"FAIL": '2.22.0" "nvidia-cudnn-cu12<=9.10.2.21"'}),
        (GTX_1080, "2.17.0", 0, True, None, {"FAIL": "image 23.03-tf1-py3, or pip's"}),
        (V100, "2.17.0", 1, True, None, {"warn": "23.03-tf1-py3"}),
        (RTX_5090, "2.22.0", 0, False, None, {"FAIL": "image 25.02-tf2-py3."}),
        (RTX_5090, "1.15.5", 1, True, None, {"FAIL": "image 25.02-tf2-py3."}),
        (RTX_5090, "2.17.0", 1, True, None, {}),
        (K80, "2.22.0", 0, False, None, {"FAIL": "Use the CPU"}),
    ],
)
def test_cards_are_held_against_the_build(
    monkeypatch, card, version, gpus, by_nvidia, visible, expected
):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    findings = list(
        doctor.check_cards([card], {"version": version, "cuda": True, "gpus": gpus}, by_nvidia)
    )
    assert [finding.level for finding in findings] == list(expected)
    assert all(expected[finding.level] in finding.fix for finding in findings)


@pytest.mark.parametrize(
    "card, more, gpus, said",
    [
        (GTX_1080, {"cudnn": "9.29.0.40"}, 1, ["cuDNN 9.29.0.40 has no code", "<=9.10.2.21"]),
        (GTX_1080, {"cudnn": "9.10.2.21"}, 1, []),
        (A100, {"cudnn": "9.29.0.40"}, 1, []),
        (A100, {"cudnn": "9.29.0.40"}, 0, ["LD_LIBRARY_PATH"]),
        (A100, {"driver": "470.57.02"}, 0, ["470.57.02 is too old", "525"]),
        (A100, {"cuda": False}, 0, ["CPU build", "Uninstall"]),
    ],
)
def test_and_against_cudnn_and_the_driver(card, more, gpus, said):
    build = {"version": "2.22.0", "cuda": True, "gpus": gpus, **more}
    report = "".join(map(str, doctor.check_cards([card], build, False)))
    assert bool(report) == bool(said) and all(words in report for words in said)


def test_an_old_display_card_does_not_hide_what_the_other_lacks():
    (finding,) = doctor.check_cards(
        [K80, A100], {"version": "2.22.0", "cuda": True, "gpus": 0}, False
    )
    assert "and-cuda" in finding.fix


def test_each_gpu_is_tried_although_one_fails(monkeypatch):
    def child(module, what, seconds):
        if module[1] == "gpu:0":
            raise doctor.ChildError("CUDA_ERROR_OUT_OF_MEMORY")
        if module[1] == "gpu:1":
            raise doctor.ChildError("an unheard-of error")
        return '{"version": "2.22.0", "cuda": true, "gpus": 3}'

    monkeypatch.setattr(doctor, "run_module", child)
    findings = {finding.topic: finding for finding in doctor.examine(30)}
    assert "Free the card" in findings["gpu:0"].fix
    assert findings["gpu:1"].fix.endswith("tf1compat.session.probe gpu:1")
    assert findings["gpu:2"].level == "ok"


def test_a_failed_round_trip_gives_its_cause(folder):
    (folder / "tensorflow.py").write_text("raise OSError('Network is unreachable')")
    finding = doctor.check_ps(30)
    assert finding.level == "FAIL" and "Network is unreachable" in finding.text
