"""The routes that serve the page, log a browser in, and tell it when something has changed."""

import os
import time
from collections.abc import Callable, Set
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from aiohttp import web

from cronlite.agent.daemon import Daemon
from cronlite.agent.rights import Rights
from cronlite.errors import InvalidError, NotFoundError, UnauthorizedError, UnavailableError
from cronlite.jobs.catalog import Catalog
from cronlite.web.assets import Asset, assets
from cronlite.web.logins import CODE_LIFETIME, IDLE_LIFETIME, ExpiringSecrets, Holder, Kept

VIEWS = "jobs|pipelines|runs|timeline|upcoming|backfills|explain|past"
LONGEST_POLL = 10
"""Well within the 20 s after which the page takes silence for a lost connection."""
# How long an on-demand agent stays after a link was made or a page was last heard from.
LINGER = CODE_LIFETIME + 60

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

CALLER: web.RequestKey[Any] = web.RequestKey("caller")
RIGHTS = web.RequestKey("rights", Rights)

Body = TypeVar("Body")


class LinkRequest(msgspec.Struct, forbid_unknown_fields=True):
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None


class LoginRequest(msgspec.Struct, forbid_unknown_fields=True):
    code: str


class Site(Generic[Holder]):
    """The page's routes on the agent's server, which gives each request its `CALLER` and `RIGHTS`.

    `open_port` gives the loopback port, opening one. `in_browser` is a caller once logged in.
    """

    def __init__(
        self,
        daemon: Daemon,
        open_port: Callable[[int | None], int],
        in_browser: Callable[[Holder], Holder],
    ) -> None:
        self._daemon = daemon
        self._open_port = open_port
        self._in_browser = in_browser
        self._codes: ExpiringSecrets[Holder] = ExpiringSecrets(CODE_LIFETIME)
        self._credentials: ExpiringSecrets[Holder] = ExpiringSecrets(IDLE_LIFETIME)
        self._wanted_until = 0.0
        self._handed_over = False
        daemon.busy_checks.append(lambda: time.monotonic() < self._wanted_until)

    def mount(self, app: web.Application) -> None:
        app.add_routes(
            [
                web.get("/", self._page),
                web.get(f"/{{view:(?:{VIEWS})(?:/.*)?}}", self._page),
                web.get("/static/{name:.+}", self._asset),
                web.post("/web/login", self._login),
                web.post("/web/link", self._link),
                web.post("/web/logout", self._logout),
                web.get("/web/changes", self._changes),
                web.get("/web/session", self._session),
            ]
        )

    def is_public(self, request: web.Request) -> bool:
        """Whether the request is for a route that a browser needs before it has a credential."""
        return request.match_info.handler in (self._page, self._asset, self._login)

    def is_mistyped(self, request: web.Request) -> bool:
        """Whether a person has opened an address that is neither a view's nor the API's."""
        return (
            request.method == "GET"
            and "text/html" in request.headers.get("Accept", "")
            and request.match_info.handler != self._page
            and not request.path.startswith(("/api/", "/metrics", "/static/", "/web/"))
        )

    def not_found(self) -> web.Response:
        """The page, which will find no view for its address."""
        response = _serve(assets().page, HEADERS)
        response.set_status(404)
        return response

    def give_up_logins(self) -> list[Kept[Holder]]:
        """For the next agent. Here they stay valid for the requests that are under way."""
        self._handed_over = True
        return [self._codes.kept, self._credentials.kept]

    def take_logins(self, logins: list[Kept[Holder]]) -> None:
        self._codes.kept, self._credentials.kept = logins

    def caller(self, bearer: str) -> Holder | None:
        """Who holds this credential, or None if it is not a logged-in browser's."""
        return self._credentials.renew(bearer)

    async def _page(self, request: web.Request) -> web.Response:
        return _serve(assets().page, HEADERS)

    async def _asset(self, request: web.Request) -> web.Response:
        asset = assets().by_address.get(request.path)
        if asset is None:
            raise NotFoundError("the page has no such file; reload the page")
        return _serve(asset, HEADERS | {"Cache-Control": "max-age=31536000, immutable"})

    async def _link(self, request: web.Request) -> web.Response:
        if wanted := (await _read(request, LinkRequest)).port:
            # It could be one that another service needs, or that only root may take.
            request[RIGHTS].require("owner", "choosing the port")
        port = self._open_port(wanted)
        self._wanted_until = time.monotonic() + LINGER
        code = self._codes.issue(request[CALLER])
        return _reply({"port": port, "code": code, "expires_in": CODE_LIFETIME})

    async def _login(self, request: web.Request) -> web.Response:
        code = (await _read(request, LoginRequest)).code
        self._require_logins()
        caller = self._codes.redeem(code)
        if caller is None:
            raise UnauthorizedError(
                "this link was used before or has expired; run `cronlite ui` again"
            )
        self._end_login(request)  # The browser is about to forget it.
        return _reply({"credential": self._credentials.issue(self._in_browser(caller))})

    async def _logout(self, request: web.Request) -> web.Response:
        self._require_logins()
        self._end_login(request)
        return _reply({})

    def _end_login(self, request: web.Request) -> None:
        self._credentials.redeem(request.headers.get("Authorization", "").removeprefix("Bearer "))

    def _require_logins(self) -> None:
        if self._handed_over:
            raise UnavailableError("another agent is taking over; try again")

    async def _session(self, request: web.Request) -> web.Response:
        rights, agent = request[RIGHTS], self._daemon.health.state()
        catalog = self._daemon.coordinator.catalog
        # The causes can name paths and other people's jobs.
        problems = (
            agent.problems if rights.role else ["its owner can see why"] * (not agent.healthy)
        )
        return _reply(
            {
                "role": rights.role,
                "operated": _with_groups(rights.operated, catalog),
                "operated_downstream": _with_groups(rights.operated_downstream(catalog), catalog),
                "fires_schedules": agent.fires_schedules,
                "start_command": self._daemon.places.start_command,
                "problems": problems,
            }
        )

    async def _changes(self, request: web.Request) -> web.Response:
        """Answers once the store has moved on from version `after`, or after a quiet while."""
        self._wanted_until = time.monotonic() + LINGER
        if request.query.get("after") == self._version():
            await self._daemon.changed(self._daemon.version, LONGEST_POLL)
        return _reply({"version": self._version(), "now": time.time()})

    def _version(self) -> str:
        return f"{os.getpid()}.{self._daemon.version}"


def _with_groups(jobs: Set[str], catalog: Catalog) -> list[str]:
    """The jobs, and each group all of whose members are among them."""
    groups = {catalog.entries[name].job.group for name in jobs & catalog.entries.keys()}
    return sorted(jobs | {each for each in groups if each and catalog.groups[each].keys() <= jobs})


async def _read(request: web.Request, shape: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.read() or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidError(f"cannot read the request to {request.path}: {error}") from None


def _serve(asset: Asset, headers: dict[str, str]) -> web.Response:
    return web.Response(
        body=asset.body, content_type=asset.media_type, charset="utf-8", headers=headers
    )


def _reply(answer: dict[str, object]) -> web.Response:
    return _serve(Asset(msgspec.json.encode(answer), "application/json"), HEADERS)
