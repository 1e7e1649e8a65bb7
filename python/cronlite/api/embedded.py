"""An agent inside another program."""

import asyncio
import atexit
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self

from cronlite.agent.daemon import Daemon
from cronlite.api.client import Client
from cronlite.api.replies import Reply
from cronlite.api.server import Server
from cronlite.errors import UnavailableError
from cronlite.places import Places
from cronlite.store.database import MEMORY


class Agent(Client):
    """A whole scheduler on a thread of its own, with every method of `Client`, for any thread.

    It runs from construction until `close`, or the end of a `with` block.

        with Agent("jobs.db") as agent:
            agent.add_job({"name": "sync", "expression": "*/5 * * * *", "command": "./sync"})
            ...

    `store` is a database file, a folder laid out like `CRONLITE_HOME`, or ":memory:". Logs and
    settings lie beside a file named cronlite.db, and in `FILE.d` for any other name. Jobs that
    are running at `close` go on, and the next agent on that store records them; with a store in
    memory they are cancelled.
    """

    def __init__(
        self, store: str | os.PathLike[str] = MEMORY, *, workers: int | None = None
    ) -> None:
        self._database, self.places = _locate(os.fspath(store))
        super().__init__(self.places, start=False)
        self._closed = False
        self._failure: BaseException | None = None
        ready: Future[Callable[[], object]] = Future()
        self._thread = threading.Thread(
            target=self._run, args=(workers, ready), name="cronlite", daemon=True
        )
        self._thread.start()
        self._stop = ready.result()
        self._pid = os.getpid()
        atexit.register(self.close)

    def close(self) -> None:
        # A forked child inherits the exit handler, but not the agent.
        if self._closed or self._pid != os.getpid():
            return
        atexit.unregister(self.close)
        self._closed = True
        with suppress(RuntimeError):  # The loop has ended already.
            self._stop()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, *arguments: Any, **options: Any) -> Reply:
        if self._closed or not self._thread.is_alive():
            cause = f": {self._failure}" if self._failure else ""
            raise UnavailableError(f"this Agent has stopped{cause}")
        return super()._send(*arguments, **options)

    def _run(self, workers: int | None, ready: Future[Callable[[], object]]) -> None:
        async def serve() -> None:
            loop = asyncio.get_running_loop()
            daemon = Daemon(self.places, workers=workers, database=self._database, embedded=True)
            async with daemon, Server(self.places, daemon).listening(None):
                ready.set_result(lambda: loop.call_soon_threadsafe(daemon.stop))
                await daemon.run()
                if self._database == MEMORY:
                    await _cancel_everything(daemon)

        try:
            asyncio.run(serve())
        except BaseException as error:
            self._failure = error
            if not ready.done():
                ready.set_exception(error)
        finally:
            if self._database == MEMORY:
                shutil.rmtree(self.places.state_dir, ignore_errors=True)


async def _cancel_everything(daemon: Daemon) -> None:
    """Not through the API, whose threads are gone by the time that exit handlers run."""
    coordinator, service, actor = daemon.coordinator, daemon.service, "the closing agent"
    service.pause(list(coordinator.catalog.entries), actor)
    with coordinator.step() as scheduler:
        for backfill in list(scheduler.backfills.running.values()):
            scheduler.backfills.cancel(backfill, actor)
        for run_id in list(scheduler.tracker.open):
            scheduler.cancel(run_id, actor)
    while coordinator.scheduler.tracker.open:
        await daemon.changed(daemon.version)


def _locate(store: str) -> tuple[str, Places]:
    if store == MEMORY:
        return MEMORY, Places.home(tempfile.mkdtemp(prefix="cronlite-"))
    # Every name for one file must lead to the same lock.
    path = os.path.realpath(store)
    if os.path.isdir(path):
        return Places.home(path).database, Places.home(path)
    beside = Places.home(os.path.dirname(path))
    return path, beside if beside.database == path else Places.home(f"{path}.d")
