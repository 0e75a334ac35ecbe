"""`http_proxy` and `https_proxy`, between two hosts."""

import pytest

from tests.tf1compat.hosts import become_a_host, require_namespaces


@pytest.fixture
def behind_a_proxy(fork):
    require_namespaces()
    return lambda *words, **how: fork("behind_a_proxy.py", *words, prepare=become_a_host, **how)


def test_plain_tensorflow_sends_a_clusters_traffic_to_the_proxy(behind_a_proxy):
    program = behind_a_proxy("http_proxy", "tensorflow")
    program.until_it_says("the proxy was asked to CONNECT 192.0.2.")
    assert "got" not in program.output.split()


@pytest.mark.parametrize(
    ("variable", "api", "launcher"),
    [("http_proxy", "tensorflow", {"expose": True}), ("https_proxy", "library", None)],
)
def test_ours_goes_straight_and_keeps_the_other_exceptions(
    behind_a_proxy, secret, variable, api, launcher
):
    output = behind_a_proxy(variable, api, secret, launcher=launcher).finish(seconds=60)
    assert "got 6.0" in output and "the proxy was asked" not in output
    assert '["intranet.invalid,' in output
