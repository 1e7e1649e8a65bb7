"""The overview, the runs, the timeline and the look back, over a day that went badly."""

import re

import pytest
from playwright.sync_api import expect

from cronlite.jobs.job import Pool
from tests.harness import Home
from tests.scheduler.rig import Rig

THAT_DAY = {"ends_at": "2024-03-01T20:00:00Z", "catch_up": "none"}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("history")) as home:
        home.env["TZ"] = "UTC"
        rig = Rig(home.path, "2024-03-01T00:00:00+00:00")
        rig.add("sync", "false", expression="0 * * * *", tags=["etl"], **THAT_DAY)
        rig.add("mended", expression="10 1 * * *", **THAT_DAY)
        rig.restart("00:30")
        rig.go("01:11")
        rig.finish("sync", 1)
        rig.finish("mended", 1)
        rig.service.pause(["mended"], "ana")
        rig.restart("03:30")
        rig.service.ack_job("sync", "ana", kind="missed")
        rig.service.resume(["mended"], "ana")
        rig.service.rerun_job("mended", "ana")
        rig.finish_all()
        rig.restart("20:30")
        rig.stop()
        yield home.start()


def test_one_row_is_acknowledged_alone_and_that_can_be_undone(visitor, host):
    page = visitor.log_in(host)
    kinds = page.locator(".trouble .badge")
    expect(kinds).to_have_text(["Failed", "Missed"])
    page.get_by_role("button", name="Acknowledge sync (missed)").click()
    expect(kinds).to_have_text(["Failed"])
    page.get_by_role("button", name="Undo").click()
    expect(kinds).to_have_text(["Failed", "Missed"])

    assert len(host.runs("sync", state="missed")) == 19
    page.get_by_role("link", name="See all 17").click()
    expect(page.locator("tbody .badge")).to_have_text(["Missed"] * 17)


def test_looking_back_shows_the_job_then_and_now(visitor, host):
    visitor.log_in(host)
    page = visitor.open("/past?at=Fri+1+Mar+2024+01:30+UTC")
    mended, sync = page.locator("tbody tr").all()
    expect(mended.locator(".stacked")).to_have_text(["Failedpaused", "Success"])
    expect(sync.locator(".stacked")).to_have_text(["Failed", "Missed"])
    mended.get_by_role("link", name="Failed").click()
    expect(page).to_have_url(re.compile(r"/runs/\d+\?attempt=1$"))


def test_runs_are_found_by_when_they_ran_whatever_the_case_of_a_name(visitor, host):
    visitor.log_in(host)
    host.client.wait(host.client.rerun_job("sync", at="2024-03-01 01:00")["id"])
    page = visitor.open("/runs?state=failed&since=5m")
    page.get_by_label("Job").fill(" SYNC ")
    page.get_by_label("Tag").fill("ETL")
    expect(page).to_have_url(re.compile("tag=ETL"))
    expect(page.locator("#tag-choices option")).to_have_attribute("value", "etl")
    expect(page.locator("tbody .plain")).to_have_text("Fri 1 Mar 2024 01:00 UTC")
    page.get_by_label("logical time alone").check()
    expect(page.locator(".empty")).to_contain_text("No run matches")

    page.get_by_label("Since").fill("Fri 1 Mar 2024 01:00 UTC")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Until").fill("2023-01-01")
    expect(page.locator("main .banner.bad")).to_contain_text("Until: it is before the start")

    visitor.open("/jobs").get_by_label("Search").fill(" ET")
    expect(page.locator("tbody .name")).to_have_text(["sync"])
    page.get_by_role("navigation", name="Tags").get_by_role("link", name="etl").click()
    expect(page.get_by_label("Tag", exact=True)).to_have_value("etl")


def test_a_timeline_ends_now_and_shows_each_wait(visitor, page, agent):
    job = {"name": "queued", "command": "sleep 600", "pool": "one", "overlap": "allow"}
    agent.client.apply("/jobs.toml", [job], {"one": Pool(slots=1)})
    for _ in range(3):
        agent.client.trigger("queued")
    visitor.open("/timeline?since=1m&until=in+12h")

    waits = page.get_by_role("group", name="Waits").locator("tbody tr")
    expect(waits).to_have_text([re.compile(r"pool.*one.*UTC\S*s so far$")] * 2)
    bars = page.locator(".lanes :is(.attempt, .wait)")
    boxes = [bar.bounding_box() for bar in bars.all()]
    assert len({box["y"] for box in boxes}) == 3
    assert max(box["width"] for box in boxes) < 10


def test_pile_ups_link_to_their_jobs_and_a_jitter_spreads_them(visitor, page, agent):
    for hour in (2, 5):
        for name in "abc":
            agent.add(f"{name}{hour}", expression=f"0 {hour} * * *")
    piles = visitor.open("/upcoming").get_by_role("region", name="Pile-ups")
    expect(piles.locator("li")).to_have_count(2)
    agent.client.edit_job("a2", {"jitter": "1h", "jitter_seed": "late"})
    expect(piles.get_by_role("link")).to_have_text(["a5", "b5", "c5"])
    start = next(
        each for each in agent.client.upcoming(within="2d")["firings"] if each["job"] == "a2"
    )
    row = page.get_by_role("region", name="Next").locator("li", has_text="plus its jitter").first
    expect(row.locator("time").first).to_have_attribute("datetime", start["time"])
