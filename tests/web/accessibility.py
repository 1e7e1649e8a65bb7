"""What axe finds in a view."""

from axe_playwright_python.sync_playwright import Axe

from tests.web.browser import DESKTOP, PHONE

# Describing the checks that passed, and sending that to Python, would take longer than the checks.
VIOLATIONS = """async (options) => {
    const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
    return violations.map(({ id, nodes }) => [location.href, id, nodes[0].failureSummary]);
}"""


def flaws(page):
    """All that axe objects to, however minor, and whether the view is wider than a phone."""
    page.evaluate(Axe().axe_script)
    page.emulate_media(color_scheme="light")
    found = page.evaluate(VIOLATIONS, {})
    # The themes differ in colour alone.
    page.emulate_media(color_scheme="dark")
    found += page.evaluate(VIOLATIONS, {"runOnly": ["color-contrast", "link-in-text-block"]})
    page.set_viewport_size(PHONE)
    if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
        found.append((page.url, "wider than a phone"))
    page.set_viewport_size(DESKTOP)
    return found
