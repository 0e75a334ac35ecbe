from tests.commands import ROOT

EXAMPLE = ROOT / "examples/parameter_server.py"
FITTED = "y = 3.00 x -1.00 after 200 updates"
COUNT_SOCKETS = """
import runpy, sys, psutil
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
print("sockets:", len(psutil.Process().net_connections()))
"""


def test_the_example_fits_its_line(fork):
    assert FITTED in fork(EXAMPLE).finish()


def test_in_process_it_opens_no_socket(fork, tmp_path):
    (tmp_path / "count.py").write_text(COUNT_SOCKETS)
    output = fork(tmp_path / "count.py", EXAMPLE, "--in_process").finish()
    assert FITTED in output and "sockets: 0" in output
