"""A watcher's event loop. It touches no folder itself, so a stalled one holds up only its job."""

import asyncio
import os
import socket
import threading
import traceback
from collections.abc import Coroutine
from functools import partial

import msgspec

from cronlite.host.users import Account
from cronlite.jobs.globs import Glob, escape
from cronlite.runs.deliveries import News
from cronlite.watcher.job_watch import FILES_IN_ONE_STEP, JobWatch
from cronlite.watcher.messages import LONGEST_LINE, Begin, Look, WatcherNotice, WatcherOrder, encode
from cronlite.watcher.notifications import Notifications, changed_mount_points
from cronlite.watcher.reader_threads import ReaderThreads
from cronlite.watcher.sensors import Sensors

_GROUPS_CHECKED_EVERY = 10.0


class Watcher:
    def __init__(self, account: Account, writer: asyncio.StreamWriter) -> None:
        self._account = account
        self._writer = writer
        self._loop = asyncio.get_running_loop()
        self._threads = ReaderThreads()
        self._notifications = Notifications(self._notifications_lost)
        self._sensors = Sensors(self._threads)
        self._watches: dict[str, tuple[JobWatch, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._unsent, self._unsent_files = WatcherNotice(), 0
        self._checking_groups = False
        threading.Thread(target=self._follow_mounts, daemon=True).start()

    def take(self, order: WatcherOrder) -> None:
        for job in (*order.end, *(begin.watch.job for begin in order.begin)):
            if ended := self._watches.pop(job, None):
                ended[1].cancel()
        for begin in order.begin:
            self._begin(begin)
        for look in order.look:
            self._start(self._look(look))

    def _begin(self, begin: Begin) -> None:
        tell = partial(self._tell, begin.number)
        watch = JobWatch(begin, self._glob, self._notifications, self._threads, tell)
        self._watches[begin.watch.job] = watch, self._start(watch.run())

    async def _look(self, look: Look) -> None:
        glob = self._glob(os.fsdecode(look.pattern), look.working_dir)
        answer = await self._sensors.look(look, glob)
        self._outgoing().answers.append(answer)

    def _glob(self, pattern: str, working_dir: str) -> Glob:
        account = self._account
        if pattern.startswith("~/"):
            working_dir, pattern = "~", pattern[2:]
        return Glob(os.path.join(escape(account.locate(working_dir, account.home)), pattern))

    async def _tell(self, number: int, news: News) -> None:
        """Many jobs' news share a line, which the agent commits as one."""
        await self._writer.drain()
        self._outgoing().news.append((number, news))
        self._unsent_files += len(news.files) or 1
        if self._unsent_files >= FILES_IN_ONE_STEP:
            self._send()
        if news.problem and self._account.credentials and not self._checking_groups:
            self._checking_groups = True
            self._start(self._exit_when_groups_change(self._account.credentials))

    def _outgoing(self) -> WatcherNotice:
        if not (self._unsent.news or self._unsent.answers):
            self._loop.call_soon(self._send)
        return self._unsent

    def _send(self) -> None:
        if self._unsent.news or self._unsent.answers:
            self._writer.write(encode(self._unsent))
            self._unsent, self._unsent_files = WatcherNotice(), 0

    async def _exit_when_groups_change(self, credentials: tuple[int, int, tuple[int, ...]]) -> None:
        """A new group may cure a folder that it cannot read. The agent starts another."""
        _, gid, groups = credentials
        while any(watch.problem for watch, _ in self._watches.values()):
            lookup = await self._threads.start(lambda: os.getgrouplist(self._account.name, gid))
            if set(await lookup) != set(groups):
                os._exit(0)
            await asyncio.sleep(_GROUPS_CHECKED_EVERY)
        self._checking_groups = False

    def _notifications_lost(self) -> None:
        for watch, _ in self._watches.values():
            watch.notifications_lost()

    def _follow_mounts(self) -> None:
        for points in changed_mount_points():
            self._loop.call_soon_threadsafe(self._mounts_changed, points)

    def _mounts_changed(self, points: set[str]) -> None:
        for watch, _ in self._watches.values():
            watch.mounts_changed(points)

    def _start(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        """The agent recovers from a dead watcher, but would never notice one dead watch."""
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            traceback.print_exception(error)
            os._exit(1)


async def serve(connection: socket.socket, account: Account) -> None:
    """Until the agent has gone. Threads that have stalled are not waited for."""
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=LONGEST_LINE)
    watcher = Watcher(account, writer)
    try:
        while True:
            watcher.take(msgspec.json.decode(await reader.readuntil(), type=WatcherOrder))
    except (asyncio.IncompleteReadError, ConnectionError):
        os._exit(0)
