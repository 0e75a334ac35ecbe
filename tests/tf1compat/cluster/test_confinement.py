import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT

UNSHARE = ("unshare", "-n") if os.geteuid() == 0 else ("unshare", "-rn")


def why_no_namespaces():
    missing = [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]
    if missing:
        return f"{missing[0]} is not installed"
    trial = [*UNSHARE, "ip", "link", "add", "type", "veth"]
    result = subprocess.run(trial, capture_output=True, text=True, timeout=30)
    return result.stderr.strip() or "unshare failed" if result.returncode else None


def test_other_hosts_reach_a_plain_server_but_no_confined_one(start):
    problem = why_no_namespaces()
    if problem:
        pytest.skip(f"cannot make network namespaces: {problem}")
    program = (*UNSHARE, sys.executable, "-m", "tests.tf1compat.programs.two_hosts")
    output = start(program=program, cwd=ROOT).finish()
    report = json.loads(output.partition("report:")[2].splitlines()[0])
    assert report.pop("plain")["others"][0], "without this, the rest would prove nothing"
    assert report.pop("early visitor") == "hung up"
    assert set(report) == {"confined", "cluster", "filter alone"}
    for name, served in report.items():
        assert served["itself"] and not any(served["others"]), name
