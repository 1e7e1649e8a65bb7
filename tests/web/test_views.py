"""What holds for every view, on a host with history."""

from playwright.sync_api import expect

from tests.web.accessibility import flaws
from tests.web.tour import views


def test_every_view_passes_axe_in_both_themes_and_fits_a_phone(visitor, shop):
    page = visitor.log_in(shop)
    found = []
    for path, content in views(shop).values():
        visitor.open(path).locator(content).first.wait_for(state="attached")
        found += flaws(page)
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in with a link")
    assert found + flaws(page) == []


def test_the_overview_has_the_order_of_status(visitor, shop):
    page = visitor.log_in(shop)
    headings = page.locator("h2").all_inner_texts()
    wanted = ["Needs attention", "Now", "Next"]
    assert [heading for heading in headings if heading in wanted] == wanted
    troubled = [item["job"] for item in shop.client.status()["attention"]]
    assert page.locator(".trouble .name").all_inner_texts() == troubled


def test_each_state_has_a_shape_of_its_own(visitor, shop):
    page = visitor.log_in(shop)
    visitor.open("/runs")
    shapes = page.evaluate(
        """() => [...document.querySelectorAll("option")]
            .filter(({ value }) => /^[a-z]+$/.test(value))
            .map(({ value }) => {
                document.body.className = `is-${value}`;
                return getComputedStyle(document.body).getPropertyValue("--shape");
            })"""
    )
    assert len(set(filter(None, shapes))) == 9


def test_the_keyboard_alone_reaches_a_cell_of_the_grid(visitor, shop):
    page = visitor.log_in(shop)
    page.keyboard.type("gp")
    expect(page.locator("h1")).to_have_text("Pipelines")
    expect(page.locator("h1")).to_be_focused()
    page.get_by_role("link", name="revenue-report", exact=True).press("Enter")
    page.locator(".verdicts [tabindex='0']").focus()
    for _ in range(page.locator(".grid tbody th").all_inner_texts().index("payments")):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("payments")
    expect(page.locator(".heading .badge")).to_have_text("Failed")


def test_filters_live_in_the_address_and_the_back_button_restores_them(visitor, shop):
    page = visitor.log_in(shop)
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("db-")
    expect(page.locator("tbody .name")).to_have_text(["db-dump", "db-verify"])
    page.get_by_role("link", name="db-dump", exact=True).click()
    expect(page.locator("h1")).to_have_text("db-dump")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("db-")
    page.reload()
    expect(page.locator("tbody .name")).to_have_text(["db-dump", "db-verify"])


def test_an_hour_of_the_heat_map_lists_what_starts_in_it(visitor, shop):
    page = visitor.log_in(shop)
    visitor.open("/upcoming?tag=etl")
    hour = page.locator("a.heat").first
    expect(hour).to_have_text("7")
    hour.click()
    listed = page.get_by_role("region", name="In the chosen hour").locator(".name")
    expect(listed).to_have_count(7)
    assert set(listed.all_inner_texts()) == {
        job["name"] for job in shop.client.jobs(tag="etl")["jobs"]
    }


def test_an_expression_is_explained_as_it_is_typed(visitor, shop):
    page = visitor.log_in(shop)
    box = visitor.open("/explain").get_by_role("textbox", name="Expression")
    box.press_sequentially("*/15 9-17 * * MON-FRI")
    expect(page.locator(".meaning")).to_contain_text("Every 15 minutes, between 09:00 and 17:59")
    box.fill("@after 5m")
    expect(page.locator(".meaning")).to_have_text(shop.json("explain", "@after 5m")["explanation"])
    expect(page.get_by_role("region", name="Next runs")).to_have_count(0)
    box.fill("0 25 * * *")
    expect(page.locator(".pointed mark")).to_have_text("25")
    expect(box).to_be_focused()


def test_a_wrong_address_says_what_is_wrong(visitor, shop):
    visitor.log_in(shop)
    for path, advice in {
        "/jobs/paymets": "did you mean 'payments'",
        "/runs/99999999": "99999999",
        "/runs/1/nothing": "No view has this address",
        "/jbos": "No view has this address",
        "/runs?since=whenever": "yesterday 02:14",
    }.items():
        expect(visitor.open(path).locator("main")).to_contain_text(advice)
