"""Requests from the host's stock accounts, which the kernel vouches for, and from tokens."""

import http.client
import os
import pwd
from contextlib import contextmanager

import pytest

from cronlite.api.wire import connect_unix
from tests.api.raw import ask, on_port

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")


@contextmanager
def socket_path_as(home, account):
    """A path to the socket past pytest's private folders, while this process is `account`."""
    handle = os.open(home.places.socket, os.O_PATH)
    os.seteuid(pwd.getpwnam(account).pw_uid)
    try:
        yield f"/proc/self/fd/{handle}"
    finally:
        os.seteuid(0)
        os.close(handle)


class Guest:
    """Asks as an account on the socket, or with a token on the port."""

    def __init__(self, home, *, account=None, token=None):
        self.home, self.account = home, account
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def connect(self, _=None):
        if self.account is None:
            return on_port(self.home)
        connection = http.client.HTTPConnection("localhost", timeout=60)
        with socket_path_as(self.home, self.account) as path:
            connection.sock = connect_unix(path, 60)
        return connection

    def ask(self, method, path, body=None, headers=None):
        return ask(self.home, method, path, body, self.headers | (headers or {}), via=self.connect)

    def get(self, path):
        answer = self.ask("GET", path)
        assert answer.status == 200, answer.body
        return answer.json

    def post(self, path, **body):
        answer = self.ask("POST", path, body)
        assert answer.status < 300, answer.body
        return answer.json if answer.body else None

    def log_in(self):
        """The browser that follows this guest's link."""
        code = self.post("/web/link")["code"]
        return Guest(self.home, token=Guest(self.home).post("/web/login", code=code)["credential"])
