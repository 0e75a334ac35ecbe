import json

import pytest

from tests.forked import Forked
from tests.tf1compat.hosts import become_a_host, require_namespaces
from tf1compat import Cluster, ClusterError


@pytest.fixture(scope="module")
def output():
    require_namespaces()
    with Forked("two_hosts.py", prepare=become_a_host) as program:
        return program.finish()


@pytest.fixture(scope="module")
def reports(output):
    return json.loads(output.partition("report:")[2].splitlines()[0])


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


@pytest.mark.parametrize(("means", "port"), [("root", 2222), ("no filter", 2223), ("user", 2224)])
def test_both_sides_are_told_of_a_refusal_and_of_the_flag(reports, output, means, port):
    assert reports[1][means]["told"] == "it refuses this host: start it with --admit 192.0.2.3"
    (line,) = [
        s for s in output.splitlines() if f"{port} refused a connection from 192.0.2.3," in s
    ]
    assert "--admit 192.0.2.3" in line
    assert f"{port} refused a connection from 192.0.2.130" not in output


def test_strangers_stay_out_where_they_cannot_be_named(reports):
    seen = reports[1]["no steering"]
    assert all(seen["friend"]) and not any(seen["stranger"] + seen["stranger later"])


def test_the_launcher_admits_only_the_named_hosts_unless_told_otherwise(reports):
    """Each list has the answer to a named host, a friend and a stranger."""
    assert reports[2] == {
        "default": [True, False, False],
        "admit": [True, True, False],
        "expose": [True, True, True],
        "named_hosts_only": [True, False, False],
    }


@pytest.mark.parametrize("host", ["", "192.0.2.1:2222", "192.0.2.0/33", "a" * 300, 7])
def test_what_is_no_host_is_refused_before_a_server_starts(host):
    with pytest.raises(ClusterError, match=r"Cannot admit .* or a network such as"):
        Cluster({"ps": ["localhost:1"]}).start_server("ps", admit=[host])
