import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tf1compat import Cluster, ClusterError

UNSHARE = ("unshare", "-n") if os.geteuid() == 0 else ("unshare", "-rn")


def why_no_namespaces():
    missing = [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]
    if missing:
        return f"{missing[0]} is not installed"
    trial = [*UNSHARE, "ip", "link", "add", "type", "veth"]
    result = subprocess.run(trial, capture_output=True, text=True, timeout=30)
    return result.stderr.strip() or "unshare failed" if result.returncode else None


@pytest.fixture(scope="module")
def reports():
    problem = why_no_namespaces()
    if problem:
        pytest.skip(f"cannot make network namespaces: {problem}")
    program = (*UNSHARE, sys.executable, "-m", "tests.tf1compat.programs.two_hosts")
    done = subprocess.run(program, cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.partition("report:")[2])


def test_other_hosts_reach_a_plain_server_but_no_confined_one(reports):
    report = reports[0]
    assert report.pop("plain")["others"][0], "without this, the rest would prove nothing"
    assert report.pop("early visitor") == "hung up"
    assert set(report) == {"confined", "cluster", "filter alone"}
    for name, served in report.items():
        assert served["itself"] and not any(served["others"]), name


@pytest.mark.parametrize("means", ["root", "no filter", "user"])
def test_a_cluster_over_several_hosts_admits_those_it_names_and_those_it_is_told(reports, means):
    """Each list has the answer over IPv4, and over IPv6 if the kernel has that."""
    seen = reports[1][means]
    assert seen["at first"] == [True, False][: len(seen["at first"])]
    assert seen["itself"] and all(seen["others"]) and all(seen["friend"])
    assert not any(seen["stranger"] + seen["stranger later"])


def test_the_launcher_does_the_same_if_asked(reports):
    assert reports[2] == [True, True, False]


@pytest.mark.parametrize("host", ["", "192.0.2.1:2222", "192.0.2.0/33", "a" * 300, 7])
def test_what_is_no_host_is_refused_before_a_server_starts(host):
    with pytest.raises(ClusterError, match=r"Cannot admit .* or a network such as"):
        Cluster({"ps": ["localhost:1"]}).start_server("ps", admit=[host])
