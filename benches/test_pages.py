"""How long each view of the web page takes to show, on a large store."""

from itertools import product
from statistics import median

import pytest

from benches import synthetic
from benches.scoreboard import ms
from tests.web.browser import FULL_BROWSER, Visitor, chromium

TARGET = 0.3
LOADS = 5

# A task queued from an animation frame runs once that frame has been laid out and painted.
WHEN_PAINTED = """
window.painted = new Promise((resolve) => {
    new PerformanceObserver(() => {
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() / 1000)));
    }).observe({ type: "mark" });
});
"""


def add_large_pipeline(home):
    """A root, 33 chains of six and a last job, with one slot filled as far as a failure lets it."""
    jobs = [{"name": "wide", "expression": "0 2 * * *"}]
    for chain, step in product(range(33), range(6)):
        parent = f"wide-{chain}-{step - 1}" if step else "wide"
        jobs.append({"name": f"wide-{chain}-{step}", "depends_on": [parent]})
    jobs.append({"name": "wide-last", "depends_on": [f"wide-{chain}-5" for chain in range(33)]})
    jobs[100]["command"] = "false"
    home.client.add_jobs({"command": "true", **job} for job in jobs)
    home.client.wait_backfill(home.client.start_backfill("wide", "24h", "now", pipeline=True)["id"])


def views(home):
    """Each view's address, and a selector for what it must show."""
    run = home.runs("sales-report", state="success", limit=1)[0]["id"]
    failed = home.runs(state="failed", limit=1)[0]["id"]
    backfill = home.client.start_backfill("sales-orders", "7d", "now", force=True)["id"]
    add_large_pipeline(home)
    return {
        "overview": ("/", ".trouble"),
        "look back": ("/past?at=20h+ago", "tbody tr"),
        "pipelines": ("/pipelines", ".strip .mark"),
        "a pipeline": ("/pipelines/sales-publish", ".node"),
        "a pipeline of 200 jobs": ("/pipelines/wide", ".cause-node"),
        "jobs": ("/jobs", ".strip .mark"),
        "jobs, searched": ("/jobs?text=publish", ".strip .mark"),
        "a job": ("/jobs/sales-sync", ".bars a"),
        "runs": ("/runs", "tbody tr"),
        "runs that went wrong": ("/runs?state=failed,blocked,missed", "tbody tr"),
        "runs that failed lately": ("/runs?state=failed&since=6h", ".card"),
        "a run": (f"/runs/{run}", ".node"),
        "a failed run": (f"/runs/{failed}", ".cause .output"),
        "timeline": ("/timeline", ".lane .attempt"),
        "upcoming": ("/upcoming", "a.heat"),
        "backfills": ("/backfills", ".meter"),
        "a backfill": (f"/backfills/{backfill}", ".figures"),
        "a backfill's preview": ("/jobs/sales-join/backfill?from=9d&to=now&force=1", "tbody tr"),
        "explain": ("/explain?expression=30+2+*+*+*", ".rows"),
    }


def seconds_to_show(visitor, path, content):
    """From the start of a full page load to the first frame that has the view's data."""
    visitor.page.goto(visitor.origin + path, wait_until="commit")
    seconds = visitor.page.evaluate("painted")
    assert visitor.page.locator(content).count(), f"{path} did not show {content}"
    return seconds


@pytest.mark.timeout(900)
def test_every_view_shows_in_time(home, score):
    synthetic.fill(home.path, jobs=1000, runs=1_000_000)
    home.start()
    figures = {}
    with chromium(FULL_BROWSER) as browser:
        visitor = Visitor(browser, reduced_motion="no-preference")
        visitor.context.add_init_script(WHEN_PAINTED)
        visitor.log_in(home)
        for name, view in views(home).items():
            figures[name] = median(seconds_to_show(visitor, *view) for _ in range(LOADS))
        network = visitor.context.new_cdp_session(visitor.page)
        network.send("Network.enable")
        network.send("Network.setCacheDisabled", {"cacheDisabled": True})
        loads = [seconds_to_show(visitor, "/", ".trouble") for _ in range(LOADS)]
        figures["overview, with no file cached"] = median(loads)
    for name, seconds in figures.items():
        score(f"page: {name}", ms(seconds), f"target {TARGET * 1000:.0f} ms", seconds < TARGET)
    assert visitor.faults == []
    assert max(figures.values()) < TARGET
