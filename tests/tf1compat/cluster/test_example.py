import sys

import pytest

from tests.commands import ROOT

EXAMPLE = ROOT / "examples/parameter_server.py"
COUNT_SOCKETS = """
import runpy, sys, psutil
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
process = psutil.Process()
print("sockets:", len((getattr(process, "net_connections", None) or process.connections)()))
"""


@pytest.mark.parametrize("in_process", [False, True])
def test_the_example_fits_its_line(start, in_process):
    words = ("-c", COUNT_SOCKETS, EXAMPLE, "--in_process") if in_process else (EXAMPLE,)
    output = start(*words, program=(sys.executable,)).finish()
    assert "y = 3.00 x -1.00 after 200 updates" in output
    assert not in_process or "sockets: 0" in output
