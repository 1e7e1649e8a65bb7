"""Outputs, variables, marks, holds and charts, on the views of a job and a run."""

import re

from playwright.sync_api import expect

from tests.web.accessibility import flaws


def dialog_of(page, button):
    page.get_by_role("button", name=button).click()
    return page.get_by_role("dialog")


def test_a_trigger_takes_variables_and_the_runs_show_outputs_and_inputs(visitor, page, agent):
    agent.add("extract", 'echo "output.rows=$ROWS" >> "$CRONLITE_RESULT"')
    agent.add("load", depends_on=["extract"], inputs={"EXPECTED": "extract.rows"})
    visitor.open("/jobs/extract")
    dialog = dialog_of(page, "Trigger with variables")
    for typed, refusal in {"ROWS 12": "NAME=value", "CRONLITE_JOB=x": "sets CRONLITE_JOB"}.items():
        dialog.get_by_label("Variables").fill(typed)
        dialog.get_by_role("button", name="Trigger").click()
        expect(dialog.get_by_role("alert")).to_contain_text(refusal)
    assert flaws(page) == []
    dialog.get_by_label("Variables").fill("ROWS=1200\n\nNOTE=a=b c")
    dialog.get_by_label("With downstream").check()
    dialog.get_by_role("button", name="Trigger").click()
    expect(page.get_by_role("button", name="Trigger with variables")).to_be_focused()

    page.get_by_role("link", name="Watch").click()
    expect(page.get_by_role("region", name="Outputs")).to_contain_text("rows1200")
    expect(page.get_by_role("region", name="Details")).to_contain_text("NOTE=a=b c")
    page.get_by_role("region", name="Downstream").get_by_role("link").click()
    expect(page.get_by_role("region", name="Inputs")).to_contain_text("EXPECTED1200")


def test_a_blocked_run_is_rerun_past_its_upstream_and_a_failure_is_marked(visitor, page, agent):
    agent.add("first", "false", expression="0 2 1 1 *", timezone="UTC")
    agent.add("second", depends_on=["first"])
    failed = agent.client.wait(agent.client.rerun_job("first", at="2024-01-01")["id"])["id"]
    agent.client.rerun_job("second", at="2024-01-01")
    visitor.open(f"/runs/{agent.wait_for_run('second', 'blocked')['id']}")
    dialog = dialog_of(page, "Rerun with options")
    dialog.get_by_label("Ignore upstreams").check()
    dialog.get_by_role("button", name="Rerun").click()
    expect(page.locator(".heading .badge")).to_have_text("Success")
    expect(page.get_by_role("button", name="Mark")).to_have_count(0)

    visitor.open(f"/runs/{failed}")
    dialog = dialog_of(page, "Mark")
    dialog.get_by_label("Mark as").select_option("skipped")
    dialog.get_by_label("Reason").fill("the shop was closed")
    dialog.get_by_label("Reason").press("Enter")
    expect(page.get_by_role("region", name="Events").locator(".grows").last).to_have_text(
        re.compile(r"^Marked as skipped by \S+ \(web\): the shop was closed$")
    )
    assert agent.client.run(failed)["state"] == "skipped"


def test_a_hold_is_made_seen_and_released(visitor, page, agent):
    agent.add("tagged", tags=["db"])
    agent.add("other")
    visitor.open("/jobs/tagged")
    dialog = dialog_of(page, "Hold")
    dialog.get_by_label("Reason").fill("new disks")
    dialog.get_by_label("Only jobs with this tag").fill("db")
    dialog.get_by_label("For", exact=True).fill("2h")
    dialog.get_by_role("button", name="Hold").click()
    expect(page.locator(".hold")).to_contain_text("new disks")
    expect(visitor.open("/jobs/other").locator(".hold")).to_have_count(0)

    visitor.open(f"/runs/{agent.client.trigger('tagged')['id']}")
    expect(page.locator(".heading .badge")).to_have_text("Waiting")
    page.get_by_role("button", name="Release").click()
    expect(page.locator(".heading .badge")).to_have_text("Success")
    assert agent.client.holds() == []


def test_charts_show_memory_lateness_and_outputs_of_either_sign(visitor, page, agent):
    hog = "python3 -c 'bytearray(b\"x\") * (90 << 20)'"
    profit = 'echo "output.profit=$PROFIT" >> "$CRONLITE_RESULT"'
    agent.add("job", f"{hog}; {profit}", env={"PROFIT": "0.003"}, expression="* * * * * *")
    agent.wait_for_run("job", "success")
    agent.client.edit_job("job", {"expression": None})
    agent.client.wait(agent.runs("job")[0]["id"])
    agent.run("job", env={"PROFIT": "-0.001"})
    visitor.open("/jobs/job")
    first, last = page.locator(".bars a").first, page.locator(".bars a").last
    for name, label in {"Memory": r"(9|10|11)\d MiB$", "Lateness": r"\dm?s$"}.items():
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("group", name=f"{name} of each run")).to_be_visible()
        expect(first).to_have_attribute("title", re.compile(label))
    page.get_by_role("link", name="profit").click()
    expect(page.locator(".level")).to_have_text(["-0.001", "0", "0.001", "0.002", "0.003"])
    expect(last).to_have_attribute("title", re.compile("-0.001$"))
    expect(last).to_have_attribute("style", "--foot: 0.0000; --level: 0.2500;")


def test_a_chart_reaches_the_oldest_run_that_is_kept(visitor, page, agent):
    agent.add("daily", ["true"], expression="0 2 * * *", timezone="UTC", overlap="allow")
    backfill = agent.client.start_backfill("daily", "2020-01-01", "2021-05-31", parallel=8)
    agent.client.wait_backfill(backfill["id"])
    visitor.open("/jobs/daily").get_by_role("link", name="All", exact=True).click()
    expect(page.locator(".bars a")).to_have_count(500)
    page.get_by_role("link", name="Earlier runs").click()
    expect(page.locator(".bars a").first).to_have_attribute("title", re.compile("^Wed 1 Jan 2020"))
    expect(page.get_by_role("link", name="Earlier runs")).to_have_count(0)


def test_a_group_shows_its_members_and_is_triggered_as_one(visitor, page, agent):
    agent.client.add_jobs([{"name": "copy", "command": "true", "for_each": {"TO": ["a", "b"]}}])
    visitor.open("/jobs/copy").get_by_role("button", name="Trigger copy").click()
    expect(page.get_by_role("status")).to_contain_text("Started copy.a and 1 other job")
    members = page.get_by_role("region", name="Members")
    expect(members.locator(".badge")).to_have_text(["Success", "Success"])
    expect(page.get_by_role("region", name="Definition").locator("dt")).to_have_text(
        ["command", "timezone", "for_each"]
    )
    members.get_by_role("link", name="copy.b").click()
    expect(page.locator(".trail a")).to_have_text(["Jobs", "copy"])


def test_a_run_shows_the_file_that_it_is_for(visitor, page, agent):
    (agent.path / "in").mkdir()
    agent.add("ingest", on_file={"glob": f"{agent.path}/in/*.csv", "settle": "0.1s"})
    delivered = agent.path / "in" / "<b>.csv"
    delivered.write_text("1,2\n")
    visitor.open(f"/runs/{agent.wait_for_run('ingest', 'success')['id']}")
    expect(page.locator(".heading .about")).to_contain_text(str(delivered))


def test_a_slot_that_has_no_run_is_marked_from_its_job(visitor, page, agent):
    agent.add("daily", expression="0 2 * * *", timezone="UTC")
    visitor.open("/jobs/daily?at=2024-03-01")
    dialog = dialog_of(page, "Mark")
    dialog.get_by_label("Reason").fill("loaded by hand")
    dialog.get_by_role("button", name="Mark").click()
    expect(page.get_by_role("region", name="Cause")).to_contain_text("loaded by hand")
    assert agent.runs("daily")[0]["logical_time"].startswith("2024-03-01T02:00")
