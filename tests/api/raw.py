"""Requests as another program would make them, with the standard library's HTTP client."""

import http.client
import json
from typing import NamedTuple

from cronlite.api.wire import connect_unix


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def on_socket(home):
    connection = http.client.HTTPConnection("localhost", timeout=60)
    connection.sock = connect_unix(home.places.socket, 60)
    return connection


def on_port(home):
    return http.client.HTTPConnection(home.url.removeprefix("http://"), timeout=60)


def ask(home, method, path, body=None, headers=(), *, via=on_socket):
    connection = via(home)
    try:
        if isinstance(body, dict | list):
            body = json.dumps(body)
        path = path if path.startswith("/") else f"/api/v1/{path}"
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


def assert_refused(answer, status, words):
    assert (answer.status, answer.headers["Content-Type"]) == (status, "application/problem+json")
    assert answer.json["status"] == status
    assert words in answer.json["detail"]
