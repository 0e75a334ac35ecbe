"""Run the real command, and talk to its page."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
MAIN_JOB = "train_policy_with_preferences"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, f"not within {seconds} s: {condition}"
        time.sleep(0.02)


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Command:
    def __init__(self, *args, program=(sys.executable, ROOT / "run.py"), **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = psutil.Popen(
            [str(word) for word in (*program, *args)],
            stdout=self._log,
            stderr=subprocess.STDOUT,
            **options,
        )

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def until(self, condition, seconds=180):
        def holds():
            running = is_alive(self.process)
            result = condition()
            assert result or running, self.output
            return result

        return wait_for(holds, seconds)

    def until_it_says(self, text):
        self.until(lambda: text in self.output)

    def page(self, folder):
        self.until(lambda: " at http://" in self.output)
        return Page((Path(folder) / "ui.url").read_text().strip())

    def _status(self, seconds):
        with contextlib.suppress(psutil.TimeoutExpired):
            return self.process.wait(seconds)

    def finish(self, expected=0, seconds=180):
        status = self._status(seconds)
        assert status is not None, f"still running after {seconds} s:\n{self.output}"
        assert status == expected, f"exit status {status}:\n{self.output}"
        return self.output

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(recursive=True), self.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self._status(10)


class Page:
    def __init__(self, url):
        self.url = url

    def request(self, method, path, body=None, **headers):
        """Return the status and the reply. A `body` of bytes goes as it is, anything else as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {k.replace("_", "-"): v for k, v in headers.items()}
        headers.setdefault("Content-Type", "application/json")
        try:
            response = _DIRECT.open(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=30
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            content = response.read()
            is_json = response.headers.get("Content-Type") == "application/json"
            return response.code, json.loads(content) if is_json else content

    def get(self, path):
        return self.request("GET", path)[1]

    def pair(self):
        return wait_for(lambda: self.get("api/pair"))

    def label(self, pair, choice="left", labeller="test", **more):
        body = {"pair_id": pair["pair_id"], "choice": choice, "labeller": labeller, **more}
        return self.request("POST", "api/labels", body)[0]
