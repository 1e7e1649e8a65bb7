"""The page follows the agent without getting in the reader's way."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"


def test_an_update_keeps_scroll_focus_selection_and_typed_text(visitor, page, agent):
    agent.client.add_jobs([{"name": f"job-{n:02}", "command": "true"} for n in range(1, 40)])
    search = visitor.open("/jobs").get_by_label("Search")
    search.press_sequentially("job")
    page.wait_for_url("**/jobs?text=job")
    search.press("ArrowLeft")
    agent.run("job-01")
    expect(page.locator("tbody .badge").first).to_have_text("Success")
    expect(search).to_be_focused()
    assert search.evaluate("box => [box.value, box.selectionStart]") == ["job", 2]

    link = page.get_by_role("link", name="job-30", exact=True)
    link.focus()
    link.select_text()
    place = link.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0
    agent.add("job-00")
    expect(page.locator("tbody tr")).to_have_count(40)
    expect(link).to_be_focused()
    assert page.evaluate("String(getSelection())") == "job-30"
    assert abs(link.bounding_box()["y"] - place) < 2


def test_markup_in_jobs_and_output_stays_text(visitor, page, agent):
    agent.add("odd", ["sh", "-c", 'echo "$0"; false', MARKUP], description=MARKUP, tags=["<b>x"])
    run = agent.run("odd")
    for path in (f"/runs/{run['id']}", "/jobs/odd", f"/runs?since={MARKUP}"):
        expect(visitor.open(path).locator("main")).to_contain_text("<b>bold</b>")
        expect(page.locator("main img, main b")).to_have_count(0)
    expect(visitor.open("/jobs").locator("tbody .tag")).to_have_text("<b>x")


def test_the_page_says_when_the_agent_is_gone_and_keeps_what_it_showed(visitor, home):
    home.start("--port", "0")
    home.add("kept")
    page = visitor.log_in(home)
    visitor.open("/jobs")
    home.stop()
    expect(page.get_by_role("alert")).to_contain_text("The agent does not answer")
    expect(page.locator("tbody .name")).to_have_text("kept")

    home.start("--port", visitor.origin.rpartition(":")[2])
    expect(page.locator("h1")).to_have_text("Log in with a link")
    page.goto(f"{page.url}#login={home.client.request('POST', '/web/link')['code']}")
    home.add("later")
    expect(page.locator("tbody .name")).to_have_text(["kept", "later"])
