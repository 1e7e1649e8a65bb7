"""The backfill form, its preview, and a backfill that fails."""

import pytest
from playwright.sync_api import expect

from tests.web.accessibility import flaws

RANGE = "from=2024-03-01&to=2024-03-03"


@pytest.fixture
def forked(agent):
    """A pipeline with two last jobs, of which `bill` fails while the file `broken` exists."""
    agent.add("load", expression="0 2 * * *", timezone="UTC")
    agent.add("mail", depends_on=["load"])
    agent.add("bill", f"test ! -e {agent.path}/broken", depends_on=["load"])
    return agent


def test_a_whole_pipeline_is_filled_and_its_failures_are_followed_to_their_repair(
    visitor, page, forked
):
    (forked.path / "broken").touch()
    visitor.open("/pipelines/mail").get_by_role("link", name="Backfill", exact=True).click()
    page.get_by_label("From").fill("Fri 1 Mar 2024 02:00 UTC")
    page.get_by_label("To, included").fill("5 Mar 2024")
    shares = page.get_by_role("group", name="Planned jobs").locator("tbody tr")
    span = "Fri 1 Mar 2024 02:00 UTCTue 5 Mar 2024 02:00 UTC5"
    expect(shares).to_have_text([job + span for job in ("load", "bill", "mail")])
    page.get_by_label("Variables").fill("MODE")
    expect(page.locator("main .banner")).to_contain_text("as NAME=value")
    page.get_by_label("Variables").fill("CRONLITE_JOB=x")
    expect(page.locator("main .banner")).to_have_text(
        "Variables: cronlite sets CRONLITE_JOB itself"
    )
    page.get_by_label("Variables").fill("MODE=hush")
    expect(page.get_by_role("button", name="Start")).to_have_text("Start 15 runs")
    assert "hush" not in page.url
    page.get_by_role("button", name="Start").click()

    expect(page.locator(".heading .badge")).to_have_text("Failed")
    failures = page.get_by_role("region", name="Latest failures")
    expect(failures.locator(".name")).to_have_text(["bill"] * 3)
    assert flaws(page) == []
    assert "--" not in page.locator("main").inner_text()
    page.get_by_role("link", name="still to repair").click()
    expect(page.locator("tbody .badge.is-success")).to_have_count(0)

    (forked.path / "broken").unlink()
    page.get_by_role("link", name="Run what is left").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".heading .badge")).to_have_text("Success")
    expect(visitor.open("/backfills/1").locator(".heading .badge")).to_have_text("Repaired")
    assert len(forked.runs(state="success")) == 15
    assert [each["env"] for each in forked.client.backfills()["backfills"]] == [
        {"MODE": "hush"}
    ] * 2


def test_the_form_starts_what_it_shows_before_its_preview_has_come(visitor, proxy, forked):
    forked.client.wait_backfill(
        forked.client.start_backfill("load", "2024-03-01", "2024-03-02")["id"]
    )
    page = visitor.open(f"/jobs/load/backfill?{RANGE}&force=1")
    start = page.get_by_role("button", name="Start")
    expect(start).to_have_text("Start 3 runs")

    proxy.stall()
    page.get_by_label("Repeat successes").uncheck()
    expect(start).to_have_text("Start")
    start.click()
    proxy.mend()
    expect(page.locator("h1")).to_have_text("Backfill of load")
    started, _ = forked.client.backfills()["backfills"]
    assert (started["force"], started["total"]) == (False, 1)


def test_the_preview_pages_and_warns_and_speaks_of_the_forms_fields(visitor, page, forked):
    forked.client.pause("bill")
    forked.client.hold("busy")
    forked.client.start_backfill("bill", "2023-01-01", "2023-01-09", upstream=True)
    visitor.open("/jobs/bill/backfill?from=2024-01-01&to=2024-02-29")
    expect(page.get_by_role("region", name="Preview").locator(".banner")).to_contain_text(
        [
            "60 runs would be blocked",
            "Paused",
            "On hold",
            "Backfill 1 is already under way for bill",
        ]
    )
    runs = page.get_by_role("group", name="Planned runs").locator("tbody tr")
    page.get_by_role("link", name="Next runs").click()
    expect(runs).to_have_count(10)
    expect(runs.last).to_contain_text("2024-02-29")
    page.get_by_role("link", name="With upstream").click()
    expect(page.get_by_label("With upstream")).to_be_checked()
    expect(page.get_by_role("button", name="Start")).to_have_text("Start 120 runs")

    for label, typed, message in (
        ("From", "2024-03-01", "To, included: it is before the start"),
        ("From", "soon", "From: cannot read 'soon'"),
        ("Runs of a job at once", "0", "Runs of a job at once: must be from 1"),
        ("Runs of a job at once", "1.5", "Runs of a job at once: Expected int"),
    ):
        page.get_by_label(label).fill(typed)
        expect(page.locator("main [role=alert]").last).to_contain_text(message)

    visitor.open("/jobs/load/backfill?from=5d&to=5d")
    expect(runs).to_have_count(1)


def test_a_start_whose_answer_was_lost_can_be_repeated(visitor, proxy, forked):
    page = visitor.open("/jobs/load/backfill?from=3d&to=now&force=1")
    proxy.lose_answers(b"Idempotency-Key")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".notice.refused")).to_be_visible()
    proxy.mend()
    page.reload()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("h1")).to_have_text("Backfill of load")
    assert len(forked.client.backfills()["backfills"]) == 1


def test_a_backfill_of_a_tag_is_repeated_and_a_gap_before_the_range_is_named(visitor, page, agent):
    tag, keys = "team/a?b", {"expression": "0 2 * * *", "timezone": "UTC"}
    agent.add("ledger", "false", tags=[tag], after_previous=True, **keys)
    begun = agent.client.start_backfill(f"tag:{tag}", "2024-03-01", "2024-03-01")
    agent.client.wait_backfill(begun["id"])
    visitor.open(f"/backfills/{begun['id']}").get_by_role("link", name="Run what is left").click()
    page.get_by_role("button", name="Start 1 run").click()
    page.wait_for_url("**/backfills/2")
    page.locator(".trail").get_by_role("link", name=tag).click()
    expect(page.locator("tbody .name")).to_have_text(["ledger"])

    visitor.open("/jobs/ledger/backfill?from=2024-03-02&to=2024-03-03")
    expect(page.locator("main .banner")).to_have_text(
        "ledger would be blocked by a slot before the range. Start earlier."
    )
