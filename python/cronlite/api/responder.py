"""The routes, answered by a running agent. Only commands are done on the scheduler's thread."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from aiohttp import web

from cronlite.agent.daemon import Daemon
from cronlite.api.logs import PIECE, Piece, read_piece
from cronlite.api.replies import MalformedError, Reply, StoppingError, check_size
from cronlite.api.route import Route, find_route
from cronlite.api.routes import ROUTES

READERS = 4
BODY_PATIENCE = 60
SMALL_BODY = 2048
"""Checking a body of this size costs less than handing it to a thread."""
LOG_LOOK = 0.05
"""The runner writes logs, and tells nobody. This is how often one that is followed is measured."""
EVENT_GAP = 0.1
KEEP_ALIVE = 25

Result = TypeVar("Result")


def response(reply: Reply) -> web.Response:
    return web.Response(status=reply.status, headers=reply.headers, body=reply.body or None)


class Responder:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._threads = ThreadPoolExecutor(READERS, thread_name_prefix="api")
        # Start them all now, so that the agent's size does not depend on how requests fall.
        together = threading.Barrier(READERS)
        for _ in range(READERS):
            self._threads.submit(together.wait)
        self._stopping = False
        self._waits: set[asyncio.Timeout] = set()

    def stop(self) -> None:
        """Do no more commands, and send watchers away to look for the next agent."""
        self._stopping = True
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        path, query = request.rel_url.raw_path, request.rel_url.raw_query_string
        route = find_route(ROUTES, request.method, path)
        body = await _read_body(request)
        self._check_running()
        check = partial(route.arguments, path, query, body)
        arguments = check() if len(body) <= SMALL_BODY else await self._aside(check)
        call = partial(route.function, **arguments)
        service = self._daemon.service
        match route.kind:
            case "pure":
                reply = await self._aside(lambda: route.reply(call()))
            case "read":
                reply = await self._aside(lambda: route.reply(call(service.reports)))
            case "trial":
                # Not on a reader's thread, which a target that hangs would take from everyone.
                reply = route.reply(await asyncio.to_thread(call, self._daemon.settings))
            case "edit" | "run":
                command = await self._aside(partial(route.prepare, arguments, self._daemon.places))
                self._check_running()
                reply = route.reply(command(service, request["actor"]))
            case "watch":
                found = await self._watch(call, arguments["wait"])
                if isinstance(found, Piece) and arguments["limit"] is None:
                    return await self._send_log(request, call, found, arguments["follow"])
                reply = found.reply() if isinstance(found, Piece) else route.reply(found)
            case "stream":
                return await self._send_events(request, route)
        return response(reply)

    async def _aside(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def _check_running(self) -> None:
        if self._stopping:
            raise StoppingError("the agent is stopping, and did nothing; try again")

    async def _watch(self, look: Callable[..., Any], wait: float) -> Any:
        deadline = time.monotonic() + wait
        while True:
            version, began = self._daemon.version, time.monotonic()
            found, fresh = await self._aside(partial(look, self._daemon.service.reports))
            now = time.monotonic()
            if fresh or now >= deadline:
                return found
            # However busy the agent, a watcher takes at most a fifth of its time.
            await asyncio.sleep(min(4 * (now - began), 1))
            if isinstance(found, Piece):
                await self._growth(found, version, deadline)
            else:
                await self._change(version, deadline - now)
            self._check_running()

    async def _change(self, version: int, seconds: float) -> bool:
        """Wait for a commit after `version`, and say whether there is anything to look at."""
        if not self._stopping:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds) as wait:
                    self._waits.add(wait)
                    try:
                        await self._daemon.changed(version)
                    finally:
                        self._waits.discard(wait)
        return self._stopping or self._daemon.version != version

    async def _growth(self, piece: Piece, version: int, deadline: float) -> None:
        while time.monotonic() < deadline:
            if await self._change(version, LOG_LOOK) or await self._aside(piece.has_more):
                return

    async def _send_log(
        self, request: web.Request, look: Callable[..., Any], piece: Piece, follow: bool
    ) -> web.StreamResponse:
        out = web.StreamResponse(headers=piece.headers)
        del out.headers["Cronlite-Next"]
        await out.prepare(request)
        end = piece.size
        while request.method != "HEAD":
            await out.write(piece.data)
            if follow and piece.source["live"]:
                more = partial(look, attempt=piece.source["attempt"], offset=piece.next)
                piece = await self._watch(more, KEEP_ALIVE)
                end = piece.size
            elif piece.next < min(end, piece.size):
                piece = await self._aside(partial(read_piece, piece.source, piece.next, PIECE))
            else:
                break
        return out

    async def _send_events(self, request: web.Request, route: Route) -> web.StreamResponse:
        out = web.StreamResponse(headers={"Content-Type": route.media_type})
        await out.prepare(request)
        while not self._stopping and request.method != "HEAD":
            version = self._daemon.version
            await out.write(route.function().format(version=version).encode())
            await asyncio.sleep(EVENT_GAP)
            while not await self._change(version, KEEP_ALIVE):
                await out.write(b": still here\n\n")
        return out


async def _read_body(request: web.Request) -> bytes:
    if not request.body_exists:
        return b""
    pieces, size = [], 0
    try:
        async with asyncio.timeout(BODY_PATIENCE):
            async for piece in request.content.iter_any():
                size += len(piece)
                check_size(size)
                pieces.append(piece)
    except (TimeoutError, web.RequestPayloadError):
        raise MalformedError("the request's body did not arrive whole; nothing was done") from None
    return b"".join(pieces)
