"""The page through a real `ssh -L`, to the system's agent, as an operator and as root."""

import re
import shlex
import signal
import socket
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.harness import wait_for
from tests.systemd import image
from tests.systemd.conftest import booted
from tests.web.browser import Visitor, chromium, free_port

SETTINGS = 'port = 8080\n[access]\noperate = ["bob"]\n'


@pytest.fixture
def server(packaged_layers, tmp_path):
    with booted([image.sshd(), *packaged_layers], tmp_path / "container") as container:
        yield container


@pytest.fixture
def ssh(server, tmp_path):
    """An `ssh` that reaches bob on the container's own network, and nothing else."""
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    server.write("~/.ssh/authorized_keys", key.with_suffix(".pub").read_text(), user="bob")
    server.run("systemctl start ssh")
    relay = "exec 3<>/dev/tcp/127.0.0.1/22; cat <&3 & cat >&3; kill $!"
    options = {
        "ProxyCommand": shlex.join([*server.on_its_network, "bash", "-c", relay]),
        "IdentityFile": key,
        "IdentityAgent": "none",
        "UserKnownHostsFile": tmp_path / "known_hosts",
        "StrictHostKeyChecking": "accept-new",
        "BatchMode": "yes",
    }
    return ["ssh", "-F", "none", *(f"-o{name}={value}" for name, value in options.items())]


@contextmanager
def tunnel(command):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_an_operator_works_through_a_tunnel_that_stalls_and_an_agent_that_restarts(server, ssh):
    server.write("/etc/cronlite/config.toml", SETTINGS)
    server.run("systemctl restart cronlite")
    command = "echo before; until [ -e /go ]; do sleep 0.1; done; echo after"
    server.run(f"cronlite add slow @yearly '{command}'")
    local = free_port()

    def link():
        """What `cronlite ui` prints over SSH, with the near end on another port as it advises."""
        printed = subprocess.check_output([*ssh, "bob@box", "cronlite ui slow"], text=True)
        url = re.search(r"http://\S+", printed)[0].replace("8080", str(local), 1)
        return url, re.search(r"ssh (.*)", printed)[1].replace("8080", str(local), 1).split()

    url, arguments = link()
    with chromium() as browser, tunnel([*ssh, *arguments]) as forwarder:
        wait_for(lambda: is_open(local))
        visitor = Visitor(browser)
        page = visitor.page
        page.goto(url)
        expect(page.locator(".heading button")).to_have_text(["Pause", "Trigger"])
        page.get_by_role("button", name="Trigger slow").click()
        page.get_by_role("link", name="Watch").click()
        expect(page.locator(".log")).to_have_text("before")
        assert server.runs("slow")[0]["attempts"][0]["actor"] == "bob (web)"

        forwarder.send_signal(signal.SIGSTOP)
        expect(page.get_by_role("alert")).to_contain_text("Offline", timeout=30_000)
        forwarder.send_signal(signal.SIGCONT)
        expect(page.locator(".side .pulse")).to_have_text("Live")

        server.run("systemctl restart cronlite; touch /go")
        expect(page.locator("h1")).to_have_text("Log in with a link")
        page.goto(f"{page.url}#{link()[0].partition('#')[2]}")
        expect(page.locator(".log-row")).to_have_text(["before", "after"])
        expect(page.locator(".heading .badge")).to_have_text("Success")
        assert visitor.faults == []


def test_starting_the_service_as_the_page_advises_does_not_cut_it_off(server, ssh):
    server.run("cronlite add nightly @daily true")
    advice = "systemctl enable --now cronlite"
    with chromium() as browser:
        visitor = Visitor(browser)
        page = visitor.page
        for start, settings in ((advice, ""), ("systemctl start cronlite", SETTINGS)):
            server.run("systemctl stop cronlite.socket cronlite")
            server.write("/etc/cronlite/config.toml", settings)
            link, local = server.json("cronlite ui --json"), free_port()
            forward = ["-N", "-L", f"{local}:127.0.0.1:{link['port']}", "bob@box"]
            with tunnel([*ssh, *forward]):
                wait_for(partial(is_open, local), "the tunnel")
                page.goto(link["url"].replace(str(link["port"]), str(local), 1))
                expect(page.get_by_role("alert").locator("code")).to_have_text(advice)

                server.run(start)
                expect(page.locator(".side .pulse")).to_have_text("Live")
                page.get_by_role("link", name="Jobs", exact=True).click()
                page.get_by_role("button", name="Trigger nightly").click()
                expect(page.get_by_role("status")).to_contain_text("Started nightly")
            agent = server.json("cronlite status --json || true")["agent"]
            assert str(agent["pid"]) == server.unit_property("MainPID")
        assert visitor.faults == []
