"""Encoding a client's requests, and turning the replies into views or exceptions."""

import json
import os
from collections.abc import Mapping
from typing import Any

from cronlite.api.client.transport import PlacesTransport, PortTransport
from cronlite.api.replies import PREFIX, PROBLEM, Reply, check_size, refusal
from cronlite.api.wire import WARNING_HEADER, quote
from cronlite.errors import InvalidError, NotFoundError, TooLargeError
from cronlite.places import Places

_LONGEST_TARGET = 64 * 1024


class BaseClient:
    def __init__(
        self,
        places: Places | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        url: str | None = None,
        token: str | None = None,
        start: bool = True,
        timeout: float = 120,
    ) -> None:
        """Reach the agent that the command line would, or that of a `home` folder or a `url`.

        With `start=False` no agent is ever started, nor activated through systemd.
        """
        if (places, home, url).count(None) < 2 or (url is None) != (token is None):
            raise TypeError("give a Client `home`, or `url` and `token`, or nothing")
        self._places: Places | None = None
        self._transport: PlacesTransport | PortTransport
        if url is not None and token is not None:
            self._transport = PortTransport(url, token, timeout)
        else:
            self._places = places = places or (
                Places.find(as_guest=True) if home is None else Places.home(home)
            )
            self._transport = PlacesTransport(places, start, timeout)
        self.warning: str | None = None
        """What the last answer came with: that config.toml is faulty, and not in use."""
        self._longest_wait = min(25, timeout / 2)

    def request(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Call any address of a running agent, and give the JSON that it answers."""
        return _decoded(self._send(method, path, body, needs_agent=True))

    def _get(self, route: str, /, **query: Any) -> Any:
        return _decoded(self._fetch(f"{PREFIX}/{route}", **query))

    def _fetch(self, path: str, /, **query: Any) -> Reply:
        pairs = (f"{key}={quote(_text(v))}" for key, v in query.items() if v is not None)
        return self._send("GET", f"{path}?{'&'.join(pairs)}".rstrip("?"))

    def _post(self, route: str, /, **body: Any) -> Any:
        return self._command("POST", route, {key: v for key, v in body.items() if v is not None})

    def _query(self, route: str, /, **body: Any) -> Any:
        """A POST that changes nothing."""
        return _decoded(self._send("POST", f"{PREFIX}/{route}", body, repeatable=True))

    def _command(self, method: str, route: str, body: object = None) -> Any:
        return _decoded(self._send(method, f"{PREFIX}/{route}", body))

    def _send(
        self,
        method: str,
        target: str,
        body: object = None,
        *,
        repeatable: bool = False,
        needs_agent: bool = False,
    ) -> Reply:
        if len(target) > _LONGEST_TARGET:
            raise TooLargeError("the names and filters of one request are at most 64 KiB")
        reply = self._transport.send(
            method,
            target,
            b"" if method == "GET" else _encoded({} if body is None else body),
            repeatable=repeatable or method == "GET",
            needs_agent=needs_agent,
        )
        if self.warning or WARNING_HEADER in reply.headers:
            from urllib.parse import unquote

            self.warning = unquote(reply.headers.get(WARNING_HEADER, "")) or None
        unhealthy = reply.status == 503 and reply.headers.get("Content-Type") != PROBLEM
        if reply.status >= 300 and not (unhealthy and target == f"{PREFIX}/health"):
            raise refusal(reply)
        return reply


def path_part(name_or_id: str | int) -> str:
    if name_or_id == "":
        raise NotFoundError("no job is named ''")
    return quote(str(name_or_id))


def job_route(name: str) -> str:
    return f"jobs/{path_part(name)}"


def _decoded(reply: Reply) -> Any:
    return json.loads(reply.body) if reply.body else None


def _encoded(body: object) -> bytes:
    try:
        encoded = json.dumps(body, ensure_ascii=False, allow_nan=False, default=_plain).encode()
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end + 10]
        raise InvalidError(f"cannot send text that is not UTF-8, in {near!a}") from None
    except (TypeError, ValueError) as error:
        raise InvalidError(f"cannot send the request as JSON: {error}") from None
    check_size(len(encoded))
    return encoded


def _plain(value: Any) -> object:
    """The JSON form of a job or a part of one, a time, a duration or a path."""
    for method in ("to_dict", "isoformat", "total_seconds", "__fspath__"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str() | int() | float():
            return str(value)
        case list() | tuple():
            return ",".join(value)
    return str(_plain(value))
