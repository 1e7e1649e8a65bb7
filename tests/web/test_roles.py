"""The page under a login that is not the owner's."""

from playwright.sync_api import expect

from tests.api.accounts import Guest, needs_root

pytestmark = needs_root


def test_only_the_buttons_that_the_login_may_use_are_shown(visitor, home):
    home.configure('[access]\nread = ["nobody"]')
    home.start().add("theirs", "false", expression="@yearly", operators=["nobody"])
    home.add("other", "false", depends_on=["theirs"], env={"KEY": "hush"})
    failed = home.run("other")["id"]
    link = Guest(home, account="nobody").post("/web/link")
    visitor.origin = f"http://127.0.0.1:{link['port']}"
    page = visitor.open(f"/jobs#login={link['code']}")
    buttons = page.locator("main button.button, main a[href*='/backfill']")

    expect(buttons).to_have_text(["Pause", "Trigger"])
    page.get_by_role("button", name="Trigger theirs").click()
    assert home.wait_for_run("theirs", "failed")["attempts"][0]["actor"] == "nobody (web)"
    visitor.open("/jobs/theirs/backfill")
    expect(page.locator("main .tick input")).to_have_count(3)
    expect(page.get_by_label("With downstream").or_(page.get_by_label("Variables"))).to_have_count(
        0
    )
    expect(visitor.open("/pipelines/theirs").locator("main a[href*='/backfill']")).to_have_count(0)
    expect(visitor.open("/").get_by_role("button", name="Acknowledge")).to_have_count(1)
    expect(page.get_by_role("button", name="Hold")).to_have_count(0)
    visitor.open("/jobs/other")
    expect(page.locator("main")).to_contain_text('{"KEY":"***"}')
    for name in ("Pause", "Trigger", "Backfill", "Rerun other"):
        expect(buttons.filter(has_text=name)).to_have_count(0)
    visitor.open(f"/runs/{failed}")
    for name in ("Acknowledge", "Rerun"):
        expect(buttons.filter(has_text=name)).to_have_count(0)

    home.configure("[access]")
    home.client.reload()
    expect(page.locator("main")).to_contain_text(f"there is no run {failed}", ignore_case=True)
    for address in ("/", "/jobs", "/jobs/theirs", "/pipelines/theirs", "/runs", "/timeline"):
        visitor.open(address)
        expect(page.locator("main")).to_contain_text("theirs")
        expect(page.get_by_role("link", name="other", exact=True)).to_have_count(0)


def test_an_operator_may_go_downstream_where_all_of_it_is_theirs(visitor, home):
    home.start().add("shared", operators=["nobody"])
    home.add("mine", depends_on=["shared"], operators=["nobody"])
    home.add("mine-too", depends_on=["mine"], operators=["nobody"])
    home.add("other", depends_on=["shared"])
    link = Guest(home, account="nobody").post("/web/link")
    visitor.origin = f"http://127.0.0.1:{link['port']}"
    page = visitor.open(f"/jobs/shared#login={link['code']}")
    buttons = page.locator(".heading button")

    expect(buttons).to_have_text(["Pause", "Trigger"])
    visitor.open("/jobs/mine")
    expect(buttons).to_have_text(["Pause", "Trigger with downstream", "Trigger"])
    buttons.nth(1).click()
    visitor.open(f"/runs/{home.wait_for_run('mine-too', 'success')['id']}")
    expect(buttons).to_have_text(["Rerun with options…", "Rerun"])
    buttons.first.click()
    expect(page.get_by_role("dialog").locator("label")).to_contain_text(["Ignore upstreams"])
    expect(page.get_by_label("Variables")).to_have_count(0)
