"""The page on a bad connection, and beside an agent that is stopped, idle or replaced."""

import re
import signal

import pytest
from playwright.sync_api import expect

from cronlite.errors import UnavailableError
from tests.agent.test_store_faults import spoil_a_page
from tests.harness import wait_for
from tests.web.browser import PHONE, free_port

PROMISED = 30_000


def status_with_credential(page, credential, home):
    port = home.client.request("POST", "/web/link")["port"]
    headers = {"Authorization": f"Bearer {credential}"}
    return page.request.get(f"http://127.0.0.1:{port}/api/v1/jobs", headers=headers).status


def credential_of(page):
    return page.evaluate("localStorage['cronlite.credential']")


def test_a_stopped_agent_shows_as_offline_wherever_the_page_is_scrolled(visitor, page, agent):
    agent.client.add_jobs([{"name": f"job-{n:02}", "command": "true"} for n in range(40)])
    page.set_viewport_size(PHONE)
    visitor.open("/jobs").get_by_role("link", name="job-39", exact=True).focus()
    agent.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("Offline", timeout=PROMISED)
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") > PHONE["height"]

    agent.process.send_signal(signal.SIGCONT)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".side .pulse")).to_have_text("Live")


def test_what_happened_behind_a_cut_connection_shows_once_it_is_back(visitor, proxy, agent):
    agent.add("broken", "exit 3")
    page = visitor.open("/")
    proxy.cut()
    agent.run("broken")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"This view is \d+s old"))
    expect(page.locator(".side .pulse")).to_have_text("Offline")
    proxy.mend()
    expect(page.locator(".trouble")).to_contain_text("broken")
    expect(page.locator(".side .pulse")).to_have_text("Live")


def test_a_view_whose_file_could_not_be_fetched_shows_once_it_can(visitor, agent):
    visitor.context.route("**/parts/heat-map.js", lambda route: route.abort())
    page = visitor.log_in(agent)
    page.get_by_role("link", name="Upcoming", exact=True).click()
    expect(page.get_by_text("The agent does not answer").first).to_be_visible()
    visitor.context.unroute("**/parts/heat-map.js")
    expect(page.locator("h1")).to_have_text("The week ahead")


def test_a_slow_connection_is_not_offline_and_impatient_clicks_start_one_run(visitor, proxy, agent):
    agent.add("slow", overlap="allow")
    page = visitor.open("/jobs/slow")
    proxy.latency = 0.7
    for _ in range(3):
        page.get_by_role("button", name="Trigger slow").dispatch_event("click")
    expect(page.get_by_role("region", name="History").locator(".badge")).to_have_text(["Success"])
    expect(page.locator(".side .pulse")).to_have_text("Live")
    assert len(agent.runs()) == 1


def test_a_command_whose_answer_was_lost_is_not_done_again(visitor, proxy, agent):
    agent.add("pay", overlap="allow")
    page = visitor.open("/jobs/pay")
    trigger = page.get_by_role("button", name="Trigger pay")
    proxy.lose_answers(b"/trigger")
    trigger.click()
    expect(page.locator(".notice.refused")).to_contain_text("It may have been done")
    proxy.mend()
    page.reload()
    trigger.click()
    expect(page.get_by_role("status")).to_contain_text("started nothing more")
    assert len(agent.runs()) == 1
    trigger.click()
    wait_for(lambda: len(agent.runs()) == 2)


def test_a_logout_that_cannot_reach_the_agent_says_so(visitor, proxy, agent):
    page = visitor.page
    credential = credential_of(page)
    proxy.cut()
    page.get_by_role("button", name="Log out").click()
    expect(page.locator(".notice.refused")).to_contain_text("You are still logged in")
    proxy.mend()
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in with a link")
    expect(page.locator(".notice.refused")).to_have_count(0)
    assert status_with_credential(page, credential, agent) == 401


def test_a_second_link_ends_the_login_of_the_first(visitor, page, agent):
    first = credential_of(page)
    other = visitor.context.new_page()
    other.goto(agent.json("ui")["url"])
    other.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in with a link")
    assert status_with_credential(page, first, agent) == 401


def test_an_unhealthy_agent_says_why_on_every_view(visitor, home):
    home.start().client.add_token("old", "read")
    page = visitor.log_in(home.restart())
    expect(page.locator(".side .pulse")).to_have_text("Live")
    spoil_a_page(home.places.database, "tokens")
    home.add("job")  # A commit empties the readers' caches.
    with pytest.raises(UnavailableError):
        home.client.tokens()
    for name in ("Jobs", "Explain", "Overview"):
        section = page.get_by_role("navigation", name="Main").get_by_role("link", name=name)
        section.click()
        expect(section).to_have_attribute("aria-current", "page")
        expect(page.get_by_role("alert")).to_contain_text(re.compile(r"is unhealthy: .*damaged"))
    expect(page.locator(".side .pulse")).to_have_text("Unhealthy")
    expect(page.locator(".banner", has_text="damaged")).to_have_count(1)


@pytest.mark.parametrize("configured", [True, False])
def test_every_view_says_that_nothing_is_scheduled_until_a_real_agent_takes_over(
    visitor, home, configured
):
    port = free_port()
    home.configure(f"port = {port}" * configured)
    home.add("backup")
    link = home.json("ui")
    assert (link["port"] == port) == configured
    page = visitor.page
    page.goto(link["url"])
    for name in ("Overview", "Upcoming", "Jobs"):
        section = page.get_by_role("navigation").get_by_role("link", name=name)
        section.click()
        expect(section).to_have_attribute("aria-current", "page")
        expect(page.get_by_role("alert")).to_contain_text("No agent is scheduling")
    expect(page.get_by_role("alert").locator("code")).to_have_text("cronlite start")

    home.start()
    expect(page.locator(".side .pulse")).to_have_text("Live")
    expect(page.get_by_role("alert")).to_have_count(0)
    home.add("later")
    expect(page.locator("tbody .name")).to_have_text(["backup", "later"])
    assert home.json("ui")["port"] == link["port"]
    assert not list(home.path.glob("handover*"))
