"""How a request reaches its route: by the agent's socket or port, or else in this process."""

import os
import socket
import time
from typing import TYPE_CHECKING

from cronlite.api.replies import SUDO_HEADER, Reply
from cronlite.api.wire import CutOffError, connect_unix, exchange, quote
from cronlite.errors import InvalidError, UnavailableError
from cronlite.places import Places

if TYPE_CHECKING:
    from cronlite.api.client.on_demand import OnDemandAgent

PAUSE = 0.02
POLL_EVERY = 0.1
MOST_FAILED_STARTS = 2
RESTART_GRACE = 3.0
"""How long a waiting client gives an agent to come back, before it starts one on demand."""


def _exchange_or_none(
    connection: socket.socket,
    method: str,
    target: str,
    headers: dict[str, str],
    body: bytes,
    repeatable: bool,
) -> Reply | None:
    """The answer, or None if the agent went away and it is safe to ask the next one."""
    unsure = "" if repeatable else "; the command may have been done, so look before you repeat it"
    try:
        reply = exchange(connection, method, target, headers, body)
    except CutOffError as error:
        if error.sent and not repeatable:
            raise UnavailableError(f"the agent stopped before it answered{unsure}") from None
        return None
    except TimeoutError:
        raise UnavailableError(f"the agent did not answer in time{unsure}") from None
    return None if "Retry-After" in reply.headers else reply


class PlacesTransport:
    """To the agent of this host's `Places`, whether or not one is running."""

    def __init__(self, places: Places, start: bool, timeout: float) -> None:
        self._places = places
        self._start = start
        self._timeout = timeout
        self._headers = {"Host": "localhost"}
        if person := os.environ.get("SUDO_USER"):
            self._headers[SUDO_HEADER] = quote(person[:256])

    def send(
        self, method: str, target: str, body: bytes, *, repeatable: bool, needs_agent: bool
    ) -> Reply:
        if self._places.is_anothers:
            return self._send_as_guest(method, target, body, repeatable)
        began = time.monotonic()
        alone_since = None
        failed_starts = 0
        on_demand: OnDemandAgent | None = None
        while time.monotonic() - began < self._timeout:
            # Connecting to a socket that systemd holds starts the service.
            may_activate = self._start and failed_starts < MOST_FAILED_STARTS
            if (may_activate or self._store_is_held()) and (connection := self._connect()):
                if reply := _exchange_or_none(
                    connection, method, target, self._headers, body, repeatable
                ):
                    return reply
                alone_since = on_demand = None
                failed_starts = 0 if self._store_is_held() else failed_starts + 1
            elif on_demand and on_demand.is_starting():
                pass
            elif needs_agent:
                on_demand = self._start_on_demand(failed_starts)
            else:
                from cronlite.api import without_agent

                answer = without_agent.answer(self._places, method, target, body)
                if isinstance(answer, Reply):
                    return answer
                alone_since = alone_since or time.monotonic()
                if answer.needs == "agent":
                    on_demand = self._start_on_demand(failed_starts)
                elif answer.meanwhile:
                    if time.monotonic() - began >= answer.wait:
                        return answer.meanwhile
                    if self._start and time.monotonic() - alone_since > RESTART_GRACE:
                        on_demand = self._start_on_demand(failed_starts)
                    time.sleep(POLL_EVERY)
            time.sleep(PAUSE)
        raise UnavailableError(
            f"an agent holds {self._places.database}, but did not answer at "
            f"{self._places.socket} within {self._timeout:g} s; restart it"
        )

    def _send_as_guest(self, method: str, target: str, body: bytes, repeatable: bool) -> Reply:
        """Another user's store cannot be read here, nor their agent started."""
        alone_since = None
        while alone_since is None or time.monotonic() - alone_since < RESTART_GRACE:
            if (connection := self._connect()) and (
                reply := _exchange_or_none(
                    connection, method, target, self._headers, body, repeatable
                )
            ):
                return reply
            alone_since = alone_since or time.monotonic()
            time.sleep(POLL_EVERY)
        raise UnavailableError(
            f"the agent at {self._places.socket} does not answer, and is another user's to start: "
            "use `sudo cronlite`, or `cronlite --user` for an agent of your own"
        )

    def _store_is_held(self) -> bool:
        from cronlite.agent.locks import is_held

        return is_held(self._places)

    def _connect(self) -> socket.socket | None:
        for path in self._places.sockets:
            try:
                return connect_unix(path, self._timeout)
            except (FileNotFoundError, NotADirectoryError, ConnectionError):
                continue
            except PermissionError:
                if path != self._places.socket and self._places.is_anothers:
                    continue  # It lies among the owner's files.
                raise UnavailableError(
                    f"the agent at {path} is another user's: use `sudo cronlite` to reach it, "
                    "or `cronlite --user` for an agent of your own"
                ) from None
            except OSError as error:
                raise UnavailableError(f"cannot reach the agent at {path}: {error}") from None
        return None

    def _start_on_demand(self, failed_starts: int) -> "OnDemandAgent":
        if failed_starts >= MOST_FAILED_STARTS:
            scope = " --user" if self._places.scope == "user" else ""
            raise UnavailableError(
                f"the agent's service cannot start; `journalctl{scope} -u cronlite` says why"
            )
        if not self._start:
            raise UnavailableError("this needs an agent, and none is running: `cronlite start`")
        from cronlite.api.client.on_demand import OnDemandAgent

        return OnDemandAgent(self._places)


class PortTransport:
    """To an agent's TCP port, or the near end of a tunnel to it."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        from urllib.parse import urlsplit

        try:
            parts = urlsplit(url)
            self._address = (parts.hostname, parts.port or 80)
        except ValueError as error:
            raise InvalidError(f"cannot use the URL {url!r}: {error}") from None
        if parts.scheme != "http" or not parts.hostname:
            raise InvalidError(f"cannot use the URL {url!r}: give one like http://127.0.0.1:8080")
        self._url = url
        self._timeout = timeout
        self._headers = {"Host": parts.netloc, "Authorization": f"Bearer {quote(token.strip())}"}
        self._reached = False

    def send(
        self, method: str, target: str, body: bytes, *, repeatable: bool, needs_agent: bool
    ) -> Reply:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection = socket.create_connection(self._address, self._timeout)
            except OSError as error:
                cause = error.strerror or str(error)
                # An agent that has answered before is probably restarting.
                if not self._reached:
                    break
            else:
                if reply := _exchange_or_none(
                    connection, method, target, self._headers, body, repeatable
                ):
                    self._reached = True
                    return reply
                cause = "the connection ended before the answer"
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_EVERY)
        raise UnavailableError(
            f"cannot reach an agent at {self._url} ({cause}); "
            "`cronlite start --port PORT` opens one"
        )
