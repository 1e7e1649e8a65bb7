"""The log viewer, and a run's attempts."""

import re

from playwright.sync_api import expect

# The first row in view, and how far it is from the top of the box.
PLACE = """box => {
    const row = [...box.children].find((row) => row.offsetTop >= box.scrollTop);
    return [row.textContent, row.offsetTop - box.scrollTop];
}"""
AT_END = "box => box.scrollHeight - box.scrollTop - box.clientHeight < 2"


def in_steps(agent, *steps):
    """Start a job that takes its next step whenever the function that this gives is called."""
    gates = [agent.path / f"gate-{n}" for n in range(len(steps))]
    waits = (f"until [ -e {gate} ]; do sleep 0.05; done" for gate in gates)
    agent.add("talker", "; ".join(f"{a}; {b}" for a, b in zip(steps, waits, strict=True)))
    agent.client.trigger("talker")
    return agent.wait_for_run("talker", "running")["id"], lambda: gates.pop(0).touch()


def row(page, text):
    return page.locator(".log-row").filter(has=page.get_by_text(text, exact=True))


def test_a_live_log_follows_only_while_the_reader_is_at_its_end(visitor, page, agent):
    run, step = in_steps(
        agent,
        "seq 200",
        r"printf 'second \342\202'",
        r"printf '\254\n'; seq 1000 50000; echo third",
        "seq 60000 200000; echo fourth",
    )
    log = visitor.open(f"/runs/{run}").locator(".log")
    expect(log).to_contain_text("200")
    step()
    expect(log).to_contain_text("second")
    assert log.evaluate(AT_END)

    log.evaluate("log => { log.scrollTop = 100; }")
    expect(page.get_by_text("Still running")).to_be_visible()
    place = log.evaluate(PLACE)
    step()
    expect(log).to_contain_text("second €")
    expect(page.get_by_role("region", name="Output of")).to_contain_text("KiB")
    assert log.evaluate(PLACE) == place

    page.get_by_role("button", name="Follow").click()
    expect(log).to_contain_text("third")
    step()
    expect(log).to_contain_text("fourth")
    assert log.evaluate(AT_END)


def test_a_long_log_is_scrolled_through_without_a_jump_and_downloads_whole(visitor, proxy, agent):
    agent.add("chatty", r"seq 500000; printf '10%%\r\033[32m100%%\033[0m\r\n'")
    page = visitor.open(f"/runs/{agent.run('chatty')['id']}")
    log = page.locator(".log")
    expect(page.locator(".log-row").last).to_have_text("100%")
    expect(log.get_by_text("100%")).to_have_css(
        "color", re.compile(r"^oklch\(.* 15\d\.\d+\)$")
    )  # Green.

    proxy.latency = 0.1
    for edge, to in [("first", "0")] * 5 + [("last", "box.scrollHeight")]:
        outermost = getattr(page.locator(".log-row"), edge)
        text = outermost.text_content()
        place = log.evaluate(f"box => {{ box.scrollTop = {to}; return ({PLACE})(box); }}")
        expect(outermost).not_to_have_text(text)
        now = log.evaluate(PLACE)
        assert abs(int(now[0]) - int(place[0])) * 20 + now[1] - place[1] < 2
    numbers = [
        int(text) for text in page.locator(".log-row").all_text_contents() if "%" not in text
    ]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert len(numbers) <= 1000

    page.get_by_role("button", name="Start").click()
    expect(page.locator(".log-row").first).to_have_text("1")
    page.get_by_role("slider").fill("500")
    expect(row(page, "257937")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == agent.client.log(1)


def test_an_error_in_the_middle_is_found_and_its_line_has_a_link(visitor, page, agent):
    middle = r"printf '\033[1;31mERROR\033[0m: disk full\n'; seq 400000; echo another error"
    agent.add("job", f"seq 400000; {middle}; seq 9000 | tr '\\n' '\\r'")
    visitor.open(f"/runs/{agent.run('job')['id']}")
    page.keyboard.press("/")
    page.keyboard.type("error\n")
    chosen = page.locator(".log-row[aria-current=true]")
    expect(chosen).to_have_text("ERROR: disk full")
    expect(chosen.locator("mark")).to_have_text("ERROR")
    expect(page.get_by_text("2 matching lines")).to_be_visible()
    page.keyboard.press("Enter")
    expect(chosen).to_have_text("another error")

    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).not_to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("error")
    page.get_by_role("link", name="Link to line 799999").click()
    expect(chosen).to_have_text("399998")
    other = visitor.context.new_page()
    other.goto(page.url)
    expect(other.locator(".log-row[aria-current=true]")).to_have_text("399998")
    expect(other.locator(".log-row[aria-current=true]")).to_be_in_viewport()

    page.get_by_label("Regex").check()
    page.get_by_role("searchbox").fill("full(")
    page.get_by_role("button", name="Find").click()
    expect(page.locator(".log-matches")).to_contain_text("( has no partner")


def test_the_cut_of_a_capped_log_is_scrolled_across_while_it_grows(visitor, home):
    home.configure('log_max = "2K"')
    page = visitor.log_in(home.start())
    run, step = in_steps(home, "seq 1000 5000", "seq 5001 9000")
    rows = visitor.open(f"/runs/{run}").locator(".log-row")
    expect(rows.last).to_have_text("5000")
    step()
    expect(rows.last).to_have_text("9000")
    page.get_by_role("button", name="Start").click()
    expect(rows.first).to_have_text("1000")
    expect(page.locator(".log-row.cut")).to_have_text(re.compile("37,957 bytes of output cut"))
    page.locator(".log").evaluate("box => { box.scrollTop = box.scrollHeight; }")
    expect(rows.last).to_have_text("9000")


def test_a_rerun_shows_its_own_output_and_every_attempt_has_a_link(visitor, page, agent):
    agent.add(
        "job",
        "echo try $CRONLITE_ATTEMPT; false",
        max_retries=31,
        retry_delay=0.001,
        retry_strategy="fixed",
    )
    run = agent.run("job")["id"]
    agent.client.edit_job("job", {"command": "echo mended"})
    visitor.open(f"/runs/{run}").get_by_role("link", name="Show all 32").click()
    page.get_by_role("link", name="#1", exact=True).click()
    expect(page.locator(".log")).to_have_text("try 1")
    expect(page.get_by_text("This is an earlier attempt")).to_be_visible()
    page.get_by_role("button", name="Rerun job").click()
    expect(page.locator(".log")).to_have_text("mended")
