"""Getting in with `cronlite ui`, and who stays out."""

import re
import select
import socket
import socketserver
import stat
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from cronlite.web.logins import MOST_SECRETS, ExpiringSecrets
from tests.web.browser import Visitor

SESSION = ("DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION", "BROWSER")


@contextmanager
def other_port(handler):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def environment(home, **variables):
    return {name: value for name, value in home.env.items() if name not in SESSION} | variables


def test_one_command_reaches_the_page_with_no_agent_running(visitor, home):
    home.add("backup")
    visitor.page.goto(home.json("ui", "backup")["url"])
    expect(visitor.page.locator("h1")).to_have_text("backup")
    assert "#" not in visitor.page.url


def test_a_link_works_once_and_a_logout_ends_the_credential(browser, visitor, agent):
    url = agent.json("ui")["url"]
    page = visitor.page
    page.goto(url)
    expect(page.get_by_role("navigation")).to_be_visible()

    second = Visitor(browser).page
    second.goto(url)
    expect(second.locator("main")).to_contain_text("used before or has expired")

    bearer = {"Authorization": f"Bearer {page.evaluate('localStorage[`cronlite.credential`]')}"}
    jobs = f"{page.url}api/v1/jobs"
    assert page.request.get(jobs, headers=bearer).status == 200
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in with a link")
    assert page.request.get(jobs, headers=bearer).status == 401


def test_the_browser_is_opened_without_the_link_in_its_arguments(visitor, agent):
    opened = agent.path / "opened"
    env = environment(agent, DISPLAY=":9", BROWSER=f"sh -c 'echo $0 > {opened}' %s")
    assert "opening in your browser" in agent.cli("ui", env=env).stdout
    stepping_stone = agent.path / "login.html"
    assert opened.read_text().strip() == stepping_stone.as_uri()
    assert stat.S_IMODE(stepping_stone.stat().st_mode) == 0o600
    visitor.page.goto(stepping_stone.as_uri())
    expect(visitor.page.get_by_role("navigation")).to_be_visible()


def test_over_ssh_it_prints_a_tunnel_whose_local_port_may_differ(visitor, agent):
    env = environment(agent, SSH_CONNECTION="192.0.2.1 50000 192.0.2.7 2222", SUDO_USER="ops")
    printed = agent.cli("ui", env=env).stdout
    port, code = re.search(r"http://127.0.0.1:(\d+)/#login=(\S+)", printed).groups()
    assert f"ssh -N -L {port}:127.0.0.1:{port} -p 2222 ops@192.0.2.7\n" in printed

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", int(port))) as far:
                ends = {self.request: far, far: self.request}
                while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                    ends[ready].sendall(data)

    agent.add("backup")
    with other_port(Tunnel) as local:
        visitor.page.goto(f"http://localhost:{local}/jobs#login={code}")
        visitor.page.get_by_role("button", name="Pause backup").click()
        expect(visitor.page.get_by_role("button", name="Resume backup")).to_be_visible()


def test_a_page_on_another_local_port_learns_nothing_and_does_nothing(visitor, page, agent):
    agent.add("backup")
    credential = page.evaluate("localStorage['cronlite.credential']")
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe src="{visitor.origin}/jobs"></iframe>'.encode())

    with other_port(Neighbour) as port:
        other = visitor.context.new_page()
        other.goto(f"http://127.0.0.1:{port}/")
        outcomes = other.evaluate(
            """async ([origin, credential]) => {
                const tryTo = (path, more) => fetch(origin + path, { method: "POST", ...more })
                    .then((response) => response.type, () => "refused");
                const headers = { Authorization: `Bearer ${credential}` };
                const blindly = { mode: "no-cors", credentials: "include" };
                return [
                    localStorage.length,
                    await tryTo("/web/link", {}),
                    await tryTo("/api/v1/jobs/backup/trigger", { headers }),
                    await tryTo("/api/v1/jobs/backup/trigger", blindly),
                ];
            }""",
            [visitor.origin, credential],
        )
        assert other.frames[1].locator("#app").count() == 0
    assert outcomes[:3] == [0, "refused", "refused"]
    assert agent.runs() == []
    assert visitor.context.cookies() == []
    assert heard
    assert credential not in "".join(heard)


def test_the_policy_refuses_markup_made_from_text(visitor, page):
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")
    visitor.faults.clear()
    policy = page.request.get(visitor.origin).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in policy


def test_without_a_credential_only_the_files_are_served(visitor, page):
    assert page.request.get(f"{visitor.origin}/runs/1").status == 200
    assert page.request.get(f"{visitor.origin}/static/0/../../site.py").status in (401, 404)
    assert page.request.get(f"{visitor.origin}/web/changes").status == 401
    assert page.request.post(f"{visitor.origin}/web/link").status == 401
    for body in ("{", "[]", '{"code": 1}', '{"code": "\\ud800"}', b'{"code": "\xff"}'):
        assert page.request.post(f"{visitor.origin}/web/login", data=body).status == 422


def test_a_pass_expires_unless_it_is_used():
    now = 0
    passes = ExpiringSecrets(lifetime=10, clock=lambda: now)
    used, unused = passes.issue("one"), passes.issue("two")
    now = 9
    assert passes.renew(used) == "one"
    now = 18
    assert (passes.renew(used), passes.renew(unused)) == ("one", None)


def test_the_pass_that_went_unused_longest_makes_room():
    passes = ExpiringSecrets(lifetime=60)
    first, second, *_ = [passes.issue("one") for _ in range(MOST_SECRETS)]
    passes.renew(first)
    passes.issue("one")
    assert (passes.redeem(first), passes.redeem(second)) == ("one", None)
