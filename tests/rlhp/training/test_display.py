import io

import pytest
from rich.console import Console

from rlhp.core.progress import Progress
from rlhp.training.status import display
from tests.commands import wait_for

URL = "http://127.0.0.1:1/token/"


@pytest.mark.parametrize("phase", ["labelling", "browsing", "training", "finished"])
def test_a_run_that_waits_for_people_keeps_saying_where(phase, monkeypatch):
    lines = []
    monkeypatch.setattr(display, "REMINDER_SECONDS", 0)
    monkeypatch.setattr(display, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(display, "say", lines.append)
    with display.showing(lambda: Progress(phase, labels=3, labels_due=5, asks=True, url=URL)):
        wait_for(lambda: len(lines) >= 3, 30)
    assert all(URL in line for line in lines)


def test_advice_is_printed_when_it_is_new_and_at_the_end(monkeypatch):
    lines, progress = [], Progress("training", advice=["80% are ties."])
    monkeypatch.setattr(display, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(display, "say", lines.append)
    with display.showing(lambda: progress):
        wait_for(lambda: "80% are ties." in lines, 30)
        progress.advice = ["85% are ties.", "It is stuck."]
        wait_for(lambda: "It is stuck." in lines, 30)
    advised = [line for line in lines if line.endswith(".")]
    assert advised == ["80% are ties.", "It is stuck.", "85% are ties.", "It is stuck."]


def test_a_terminal_shows_advice_as_text_and_the_success_rate(monkeypatch):
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, _environ={"TERM": "xterm"})
    monkeypatch.setattr(display, "Console", lambda: console)
    progress = Progress("training", advice=["Try [bold] it."], metrics={"return/success_rate": 0.5})
    with display.showing(lambda: progress):
        pass
    assert "Try [bold] it." in screen.getvalue() and "successes 50%" in screen.getvalue()
