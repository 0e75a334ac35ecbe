import json
import re

from tf1compat import Cluster


def test_a_plain_session_is_told_that_its_ps_restarted_and_what_recovers(fork):
    with Cluster.local({"ps": 1, "worker": 1}) as cluster:
        output = fork("ps_restarts.py", json.dumps(cluster.jobs), launcher={}).finish()
    said = dict(
        re.findall(r"^(before|meanwhile|afterwards|new session|restored): (.*)", output, re.M)
    )
    assert (said["before"], said["restored"]) == ("got 2.0", "got 2.0")
    assert re.search(r"waits for its variables, and /job:ps/task:0 at \S+ has left", output)
    for moment in ("meanwhile", "afterwards"):
        assert said[moment].startswith("AbortedError: /job:ps/task:0 has restarted, and lost the")
        assert "from a checkpoint. MonitoredTrainingSession" in said[moment]
    assert "has restarted and lost its variables: restore them" in said["new session"]
