"""Every view of the shop. `python -m tests.web.tour FOLDER` saves a picture of each."""

import sys
import tempfile
from pathlib import Path

from tests.harness import Home
from tests.web.browser import DESKTOP, PHONE, Visitor, chromium
from tests.web.shop import open_shop


def views(shop):
    """Each view's address, and a selector for what it must show."""
    failed = shop.wait_for_run("payments", "failed")["id"]
    blocked = shop.wait_for_run("revenue-report", "blocked")["id"]
    running = shop.wait_for_run("train-ranker", "running")["id"]
    return {
        "overview": ("/", ".trouble"),
        "past": ("/past?at=5h+ago", "table.list"),
        "pipelines": ("/pipelines", ".strip .mark"),
        "pipeline": ("/pipelines/payments", ".lane .attempt"),
        "jobs": ("/jobs", ".strip .mark"),
        "job": ("/jobs/payments", ".bars a"),
        "runs": ("/runs", "table.list"),
        "run-failed": (f"/runs/{failed}", ".node"),
        "run-blocked": (f"/runs/{blocked}", ".chain"),
        "run-live": (f"/runs/{running}", ".log"),
        "timeline": ("/timeline?since=24h", ".lane .wait"),
        "upcoming": ("/upcoming", "a.heat"),
        "backfills": ("/backfills", ".meter"),
        "backfill": ("/backfills/1", ".figures"),
        "backfill-form": ("/jobs/payments/backfill?from=7d&to=now&downstream=1", "table.list"),
        "explain": ("/explain?expression=30+2+13+*+FRI", ".banner"),
        "explain-error": ("/explain?expression=0+25+*+*+*", ".pointed"),
        "not-found": ("/jobs/paymets", ".empty"),
    }


def photograph(shop, folder):
    with chromium() as browser:
        for device, viewport in (("desktop", DESKTOP), ("phone", PHONE)):
            visitor = Visitor(browser, viewport=viewport)
            visitor.log_in(shop)
            for name, (path, content) in views(shop).items():
                page = visitor.open(path)
                page.locator(content).first.wait_for(state="attached")
                for theme in ("light", "dark"):
                    page.emulate_media(color_scheme=theme)
                    page.screenshot(path=folder / f"{name}-{device}-{theme}.png", full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Home(scratch) as home:
        open_shop(home, days=31)
        home.client.trigger("train-ranker")
        home.client.trigger("supplier-feed")
        photograph(home, Path(sys.argv[1]))
