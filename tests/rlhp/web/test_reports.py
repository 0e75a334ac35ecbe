"""The page makes the report, and shows only the curves that mean something."""

import psutil
import pytest

from rlhp.config import WITH_TRUE_REWARDS
from rlhp.web import cards
from tests.commands import is_alive, wait_for
from tests.rlhp.fakes import config_for
from tests.rlhp.web.reporting import report_that_says

PAGE = '<p id="stale" hidden>Old</p>'


def as_browser(run, path="report.html"):
    return run.page.request("GET", path, Accept="text/html")


def state(run):
    return run.page.get("api/status")["report"]


def test_a_report_is_made_anew_after_any_change_and_labelling_goes_on_meanwhile(serve, monkeypatch):
    run = serve()
    (run.folder / "report.html").write_text("From an earlier day")
    report_that_says(monkeypatch, PAGE)
    assert run.page.request("GET", "report.html") == (200, PAGE.encode())
    saved = run.folder / "reward_predictor_checkpoints" / "reward_predictor-1.npz"
    saved.parent.mkdir()
    changes = [
        lambda: run.page.label(run.page.pair()),
        lambda: run.store.turn_to(None),
        saved.touch,
        (run.folder / "summary.json").touch,
        (run.folder / "report.html").unlink,
    ]
    for number, change in enumerate(changes):
        assert state(run) == "current" and as_browser(run)[0] == 200
        change()
        assert state(run) == "stale" and "words" not in run.page.get("api/words")
        report_that_says(monkeypatch, f"Number {number}")
        assert run.page.get("report.html") == f"Number {number}".encode()


def test_whoever_waits_gets_a_report_though_others_keep_labelling(serve, monkeypatch):
    run = serve()
    report_that_says(monkeypatch, PAGE)
    (run.folder / "hold").touch()
    assert as_browser(run)[0] == 202
    wait_for(lambda: b"Scoring clip 1 of 2." in as_browser(run, "report.html?for=1")[1], 30)
    assert run.page.label(run.page.pair()) == 201
    (run.folder / "hold").unlink()
    wait_for(lambda: state(run) == "stale", 30)
    assert as_browser(run, "report.html?for=1") == (200, b'<p id="stale">Old</p>')

    (run.folder / "hold").touch()
    assert as_browser(run, "report.html?for=1")[0] == 202
    (child,) = wait_for(
        lambda: [x for x in psutil.Process().children() if str(run.folder) in x.cmdline()], 30
    )
    run.stop()
    assert not is_alive(child)


def test_the_page_shows_the_words_as_text_and_never_old_ones(serve, visit, monkeypatch):
    expect = pytest.importorskip("playwright.sync_api").expect
    run = serve()
    part = {"text": "likes `<b>x</b>` near 2", "share": 0.8, "sureness": "sure", "agreement": 1}
    report_that_says(monkeypatch, PAGE, [{"note": "They leave out 20%.", "parts": [part]}])
    counts = {0: 20, 100: 20, 200: 40, 300: 40}
    run.progress.curves = [{"step": x, "labels/count": n, "info/<i>": x} for x, n in counts.items()]
    tab = visit(run.page.url + "#progress")
    expect(tab.locator("[data-curve='info/<i>'] h2")).to_have_text("<i>300")
    expect(tab.locator("[data-curve='info/<i>'] .mark")).to_have_count(2)
    expect(tab.locator("#words-state")).to_contain_text("once the reward has been fitted")
    run.page.label(run.page.pair())
    run.progress.batches = 1
    expect(tab.locator("#words code")).to_have_text("<b>x</b>")
    expect(tab.locator("#words")).to_contain_text("leave out 20%")
    expect(tab.locator("[data-curve='labels/count'] output")).to_have_text("1")
    (run.folder / "hold").touch()
    run.page.label(run.page.pair())
    expect(tab.locator("#words-state")).to_contain_text("Scoring clip 1 of 2.")
    expect(tab.locator("#words")).to_be_empty()
    with tab.expect_popup() as report:
        tab.click("#get-report")
    expect(report.value.locator("h1")).to_contain_text("Making the report")
    (run.folder / "hold").unlink()
    expect(report.value.locator("#stale")).to_have_count(1)


def test_only_curves_that_mean_something_have_a_card():
    def drawn(config, **lines):
        points = [
            {"step": step, **{name.replace("_", "/"): line[step] for name, line in lines.items()}}
            for step in range(2)
        ]
        return {card["name"]: card["text"] for card in cards.of_agent(points, config)}

    taught, plain = config_for(), config_for(mode=WITH_TRUE_REWARDS)
    assert not drawn(taught, return_true=(0, 0), reward_true=(0, 0), return_predicted=(5, -3))
    assert [*drawn(taught, reward_true=(0, -1), info_cost=(0, 0))] == ["info/cost", "reward/true"]
    endless = [{"step": 1, "info/cost_per_step": 2, "info/success_per_step": 1}]
    (card,) = cards.of_agent(endless, taught)
    assert card["title"] == "cost" and "newest steps" in card["text"]
    (card,) = cards.of_agent([*endless, {"step": 2, "info/cost": 9, "return/true": 0}], taught)
    assert card["points"] == [(2, 9)]
    assert "higher is better" not in drawn(taught, return_true=(2, 1))["return/true"]
    assert "higher is better" in drawn(plain, return_true=(2, 1))["return/true"]
