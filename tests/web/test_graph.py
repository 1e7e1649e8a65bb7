"""The graph of a large pipeline, on a phone and on a laptop."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from cronlite.jobs.job import Job
from tests.harness import wait_for
from tests.scheduler.rig import Rig
from tests.web.browser import DESKTOP, PHONE

LONG = "-with-a-name-that-goes-on-for-far-longer-than-one-line-of-any-node-can-hold"
CUT_NAMES = """nodes => nodes.filter((node) => {
    const outer = node.getBoundingClientRect();
    const name = node.querySelector("strong").getBoundingClientRect();
    return name.right > outer.right || name.bottom > outer.bottom;
}).length"""


def step(chain, number):
    return f"customer-{chain:02}-step-{number}{LONG * (number == 2)}"


def open_chains(home, chains, steps, culprit, state):
    """A root, chains of steps behind it, and a last job, where `culprit` has failed or runs."""
    start = datetime.now(UTC) - timedelta(minutes=9)
    slot = f"{(start.minute + 2) % 60} {(start + timedelta(minutes=2)).hour} * * *"
    jobs = [Job(name="root", command="true", expression=slot, timezone="UTC")]
    for chain in range(chains):
        for number in range(steps):
            parent = step(chain, number - 1) if number else "root"
            jobs.append(Job(name=step(chain, number), command="sleep 600", depends_on=[parent]))
    last = [step(chain, steps - 1) for chain in range(chains)]
    rig = Rig(home.path, start.isoformat())
    rig.service.add_jobs([*jobs, Job(name="last", command="true", depends_on=last)], "ana")
    rig.go(180)
    while rig.running:
        job = next(iter(rig.busy()))
        rig.finish(job, int(job == culprit))
    rig.stop()
    home.start()
    if state == "running":
        home.client.rerun_job(culprit)
    home.wait_for_run(culprit, state)


def is_inside(part, whole):
    inner, outer = part.bounding_box(), whole.bounding_box()
    return all(
        outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size]
        for at, size in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize(
    ("viewport", "chains", "state"), [(PHONE, 4, "running"), (DESKTOP, 33, "failed")]
)
def test_a_graph_opens_on_its_cause_and_fits_or_zooms(visitor, home, viewport, chains, state):
    culprit = step(chains - 1, 3)
    open_chains(home, chains, 6, culprit, state)
    visitor.page.set_viewport_size(viewport)
    visitor.log_in(home)
    page = visitor.open("/pipelines/root")
    box, nodes, cause = page.locator(".canvas"), page.locator(".node"), page.locator(".cause-node")

    expect(nodes).to_have_count(chains * 6 + 2)
    expect(cause.locator("strong")).to_have_text(culprit)
    box.scroll_into_view_if_needed()
    wait_for(lambda: is_inside(cause, box))
    assert cause.bounding_box()["height"] >= 23
    assert nodes.evaluate_all(CUT_NAMES) == 0
    behind = [step(chains - 1, 4), step(chains - 1, 5), "last"]
    expect(page.locator(".held-up strong")).to_have_text(behind)
    expect(page.locator("path.from-cause")).to_have_count(3)
    expect(page.locator("path.to-cause")).to_have_count(4)

    page.get_by_role("button", name="Fit the whole graph").click()
    assert is_inside(page.locator(".graph"), box)
    fitted = cause.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").click()
    zoomed = cause.bounding_box()["width"]
    assert zoomed > fitted
    home.client.pause("root")
    expect(page.locator(".grid .tag")).to_have_text("paused")
    assert cause.bounding_box()["width"] == zoomed
    page.get_by_role("button", name="Show the cause").click()
    assert is_inside(cause, box) and cause.bounding_box()["width"] > zoomed


def test_a_pipeline_has_one_name_and_verdict_from_any_of_its_jobs(visitor, home):
    rig = Rig(home.path, "2024-03-04T00:00:00+00:00")
    rig.add("load", expression="0 2 * * *", ends_at="2024-03-05")
    rig.add("daily", depends_on=["load"])
    rig.add("weekly", expression="0 6 * * MON", depends_on=["load"], ends_at="2024-03-05")
    rig.go("05:00", finishing=True)
    rig.go("06:01")
    rig.finish("weekly", 1)
    rig.go("2024-03-05T12:00", finishing=True)
    rig.stop()
    visitor.log_in(home.start())
    seen = set()
    for job in ("load", "daily", "weekly"):
        page = visitor.open(f"/pipelines/{job}")
        expect(page.locator("main .banner")).to_have_text("Needs attention: weekly")
        verdicts = page.locator(".verdicts").inner_html().replace(f"/{job}?", "?")
        seen.add((page.title(), page.locator(".heading .title").inner_text(), verdicts))
    assert len(seen) == 1
