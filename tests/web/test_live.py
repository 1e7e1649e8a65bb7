"""The page follows the agent without getting in the reader's way."""

import json

from playwright.sync_api import expect

from tests.web.browser import PHONE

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


def test_unseen_characters_are_spelled_out_and_long_words_fit_a_phone(visitor, page, agent):
    odd, spelled = "\x1b[1m\u202e" + "W" * 300, r"\x1b[1m\u202eWWW"
    outputs = json.dumps({"text": odd, "k" * 128: 1})
    command = ["sh", "-c", 'printf "outputs=%s\\n" "$0" > "$CRONLITE_RESULT"', outputs]
    agent.add("odd", command, description=odd)
    run = agent.run("odd", env={"GIVEN": odd})
    agent.client.hold(odd)
    page.set_viewport_size(PHONE)
    for path in ("/", f"/runs/{run['id']}", "/jobs/odd", "/runs", "/past?at=now"):
        main = visitor.open(path).locator("main")
        expect(main).to_contain_text(spelled)
        assert not {"\x1b", "\u202e"} & set(main.text_content())
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path


def test_a_job_that_is_renamed_or_removed_meanwhile_says_so(visitor, page, agent):
    agent.client.apply("set", [{"name": "old", "command": "echo oops; false"}])
    run = agent.run("old")
    visitor.open("/jobs/old")
    agent.client.apply("set", [{"name": "fresh", "command": "false", "renamed_from": "old"}])
    expect(page.locator("main")).to_contain_text("it was renamed to 'fresh'")

    visitor.open(f"/runs/{run['id']}").keyboard.press("/")
    expect(page.get_by_role("searchbox", name="Search the output")).to_be_focused()
    agent.client.apply("set", [])
    expect(page.locator(".heading button")).to_have_text(["Acknowledge"])
    page.locator(".trail").get_by_role("link", name="fresh").click()
    expect(page.locator(".heading .tag")).to_have_text("removed")
    expect(page.get_by_role("region", name="History").locator(".badge")).to_have_text(["Failed"])


def test_the_page_says_when_the_agent_is_gone_and_keeps_what_it_showed(visitor, home):
    home.start("--port", "0")
    home.add("kept")
    page = visitor.log_in(home)
    visitor.open("/jobs")
    home.stop()
    expect(page.get_by_role("alert")).to_contain_text("The agent does not answer")
    expect(page.get_by_role("alert")).to_contain_text("cronlite ui gives a new link")
    expect(page.locator("tbody .name")).to_have_text("kept")

    home.start("--port", visitor.origin.rpartition(":")[2])
    expect(page.locator("h1")).to_have_text("Log in with a link")
    page.goto(f"{page.url}#login={home.client.request('POST', '/web/link')['code']}")
    home.add("later")
    expect(page.locator("tbody .name")).to_have_text(["kept", "later"])
