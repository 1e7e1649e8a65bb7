"""The page in Debian's Firefox: `make test-firefox`. Playwright cannot drive that build."""

import shutil

import pytest
from marionette_driver import By
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.harness import wait_for
from tests.web.browser import free_port
from tests.web.proxy import Proxy
from tests.web.tour import views

# Nothing leaves this host: loopback addresses are exempt from the proxy, and it does not exist.
PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_remote_dns": True,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
PLACE = """const box = document.querySelector(".log");
    const row = [...box.children].find((row) => row.offsetTop >= box.scrollTop);
    return [row.textContent, row.offsetTop - box.scrollTop];"""


class Firefox(Marionette):
    origin = None

    def log_in(self, home, port=None):
        link = home.client.request("POST", "/web/link")
        self.origin = f"http://127.0.0.1:{port or link['port']}"
        self.open(f"/#login={link['code']}", "nav")

    def open(self, path, content):
        self.navigate(self.origin + path)
        return self.find(content)

    def find(self, selector):
        return wait_for(lambda: self.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def press(self, text):
        wanted = f"//button[starts-with(normalize-space(), '{text}')]"
        wait_for(lambda: self.find_elements(By.XPATH, wanted), text)[-1].click()

    def shows(self, selector, text, **patience):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        wait_for(lambda: text in self.execute_script(script, [selector]), text, **patience)


@pytest.fixture(scope="module")
def firefox():
    path = shutil.which("firefox-esr")
    assert path, "needs Firefox on PATH: apt-get install firefox-esr"
    preferences = PREFERENCES | {"network.proxy.socks_port": free_port()}
    driver = Firefox(bin=path, port=free_port(), headless=True, prefs=preferences, gecko_log="-")
    driver.start_session()
    driver.set_window_rect(width=1360, height=950)
    yield driver
    driver.cleanup()


def test_every_view_shows(firefox, shop):
    firefox.log_in(shop)
    for path, content in views(shop).values():
        firefox.open(path, content)
        overflow = "return document.documentElement.scrollWidth - innerWidth"
        assert firefox.execute_script(overflow) <= 0, path


def test_a_job_is_triggered_with_variables_and_its_log_is_searched_and_scrolled(firefox, agent):
    agent.add("job", r"""seq 90000; printf '\033[31m%s\033[0m\n' "$WORD"; seq 90000""")
    firefox.log_in(agent)
    firefox.open("/jobs/job", "h1")
    firefox.press("Trigger with variables")
    firefox.find("textarea").send_keys("WORD=Needle")
    firefox.press("Trigger")
    search = firefox.open(f"/runs/{agent.wait_for_run('job', 'success')['id']}", "[type=search]")
    search.send_keys("needle", Keys.ENTER)
    firefox.shows(".log-row[aria-current=true]", "Needle")
    assert firefox.find(".log-row span").value_of_css_property("color").startswith("oklch(0.7")
    search.send_keys(Keys.ESCAPE)
    assert firefox.get_active_element() != search

    place = firefox.execute_script(f"document.querySelector('.log').scrollTop = 0; {PLACE}")
    wait_for(lambda: firefox.execute_script("return document.querySelector('.log').scrollTop"))
    number, distance = firefox.execute_script(PLACE)
    assert (number, pytest.approx(distance, abs=2)) == tuple(place)


def test_a_stalled_connection_shows_as_offline_and_a_lost_command_is_done_once(firefox, agent):
    agent.add("pay", overlap="allow")
    proxy = Proxy(agent.client.request("POST", "/web/link")["port"])
    firefox.log_in(agent, proxy.port)
    trigger = firefox.open("/jobs/pay", "[aria-label='Trigger pay']")
    proxy.lose_answers(b"/trigger")
    trigger.click()
    firefox.shows("#notices", "It may have been done")
    proxy.stall()
    firefox.shows(".side .pulse", "Offline", timeout=30)
    proxy.mend()
    firefox.shows(".side .pulse", "Live")
    trigger.click()
    firefox.shows("#notices", "started nothing more")
    assert len(agent.runs()) == 1
    firefox.find("[aria-label='Log out']").click()
    firefox.shows("h1", "Log in with a link")
    proxy.close()
