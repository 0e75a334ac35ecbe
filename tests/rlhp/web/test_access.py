"""Who gets in, and where the page is found again."""

import http.client
import mimetypes
import socket

import pytest

from tests.commands import MAIN_JOB, Page
from tests.rlhp.envs.samples import gym


def test_the_token_is_required_on_loopback_and_the_address_outlasts_a_restart(serve):
    run = serve(port=0)
    url, token, base = run.page.url, run.page.url.split("/")[3], f"http://127.0.0.1:{run.port}/"
    run.stop(), run.start()
    assert len(token) == 32 and (run.folder / "ui.url").read_text().strip() == url
    for path in ("", "api/status", "api/labels.csv", "static/main.js"):
        statuses = [
            Page(base + x).request("GET", path)[0] for x in ("", "0" * 32 + "/", token + "/")
        ]
        assert statuses == [403, 403, 200]

    def holders():
        files = (path for path in run.folder.iterdir() if token.encode() in path.read_bytes())
        return {path.name: path.stat().st_mode & 0o777 for path in files}

    assert holders() == {"ui.url": 0o600, "ui.token": 0o600, "ui.html": 0o600}
    run.stop()
    assert holders() == {"ui.token": 0o600}


def test_if_the_last_port_is_taken_the_terminal_says_how_open_tabs_get_back(serve, caplog):
    run = serve(port=0)
    last = run.port
    run.stop()
    with socket.socket() as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        other.bind(("127.0.0.1", last))
        other.listen()
        run.start()
    assert run.port != last and f"--port {last}" in caplog.text


def test_a_proxy_may_change_the_host_and_add_a_prefix(serve):
    run = serve()
    token = run.page.url.split("/")[3]
    page = Page(f"http://127.0.0.1:{run.port}/user/ann/proxy/{token}/")
    body = {"pair_id": page.pair()["pair_id"], "choice": "left"}
    proxied = {"Host": "inner:80", "Origin": "https://hub.test", "X_Requested_With": "rlhp"}
    assert page.request("POST", "api/labels", body, **proxied)[0] == 201
    connection = http.client.HTTPConnection("127.0.0.1", run.port)
    connection.request("GET", f"/{token}")
    assert connection.getresponse().getheader("Location") == f"{token}/"
    connection.close()


def test_a_refused_visit_is_told_once_on_the_terminal_with_the_address(serve, caplog):
    run = serve()
    bare = Page(f"http://127.0.0.1:{run.port}/")
    bare.get("api/status")
    assert "refused" not in caplog.text
    for _ in range(2):
        assert b"ui.url" in bare.request("GET", "", Accept="text/html")[1]
    (message,) = (record.getMessage() for record in caplog.records if "refused" in record.msg)
    assert run.page.url in message


def test_scripts_keep_their_type_whatever_the_system_says(serve, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *args, **more: ("text/plain", None))
    run = serve()
    connection = http.client.HTTPConnection("127.0.0.1", run.port)
    for name, kind in (("main.js", "text/javascript"), ("style.css", "text/css")):
        connection.request("GET", f"/{run.page.url.split('/')[3]}/static/{name}")
        response = connection.getresponse()
        assert response.read() and response.getheader("Content-Type").startswith(kind)
    connection.close()


def pole_with_a_key(key, render_mode=None):
    return gym.make("CartPole-v1")


@pytest.mark.slow
def test_files_that_hold_an_environments_arguments_are_their_owners_alone(rlhp, tmp_path):
    env = (f"{__name__}:pole_with_a_key", "--env_kwargs", '{"key": "hunter2"}')
    rlhp(MAIN_JOB, *env, "--synthetic_prefs", "--test_mode", "--log_dir", tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    holders = [
        path
        for path in files
        if b"hunter2" in path.read_bytes()
        or (path.suffix == ".npz" and "checkpoints" in path.parent.name)
    ]
    assert len(holders) >= 4 and not [path for path in holders if path.stat().st_mode & 0o077]
