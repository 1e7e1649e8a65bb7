"""The agent's watcher processes: giving them jobs and looks, and committing what they find.

A watch always begins from what the store holds. So whenever that may differ from what a watcher
has sent, as after a failed commit, the watch is begun again and its earlier news is dropped.
"""

import asyncio
import logging
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import msgspec

from cronlite.agent.coordinator import Coordinator
from cronlite.background import Background
from cronlite.errors import UnavailableError
from cronlite.runner.connection import module_command, reap_in_background
from cronlite.runs.attempts import Outcome
from cronlite.runs.deliveries import News
from cronlite.runs.environment import sensor_pattern
from cronlite.runs.result_file import Report
from cronlite.scheduler.lifecycle import PROBE, Start
from cronlite.store.deliveries import read_seen_files
from cronlite.watcher.messages import (
    LONGEST_LINE,
    Answer,
    Begin,
    Look,
    WatcherNotice,
    WatcherOrder,
    encode,
)

log = logging.getLogger("cronlite")

_AGAIN_AFTER = 2.0
_KEPT_IDLE_FOR = 300.0


class _Link:
    """One user's watcher, through all of its restarts."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        """The present watch of each of its jobs."""
        self.looks: set[int] = set()
        self.unsent = WatcherOrder()
        self.unbegun: set[str] = set()
        self.woken = asyncio.Event()


class Watchers:
    def __init__(self, coordinator: Coordinator, on_outcome: Callable[[Outcome], None]) -> None:
        self._coordinator = coordinator
        self._on_outcome = on_outcome
        self._background = Background("watchers")
        self._links: dict[str | None, _Link] = {}
        self._numbers = count(1)

    async def close(self) -> None:
        await self._background.close()

    def follow_jobs(self) -> None:
        """Call after a commit."""
        deliveries = self._coordinator.scheduler.deliveries
        jobs, deliveries.to_watch = deliveries.to_watch, set()
        for link in self._links.values():
            for job in jobs & link.numbers.keys():
                del link.numbers[job]
                link.unsent.end.append(job)
                link.woken.set()
        for job in jobs & deliveries.watches.keys():
            link = self._link(self._coordinator.catalog.entries[job].job.user)
            link.numbers[job] = next(self._numbers)
            link.unbegun.add(job)

    def look(self, start: Start) -> None:
        entry, run, _, inputs = start
        job, link = entry.job, self._link(entry.job.user)
        settle = job.wait_for.settle if job.wait_for else None
        link.looks.add(run.id)
        link.unsent.look.append(
            Look(
                run.id, sensor_pattern(entry, run, inputs.variables), job.working_dir or "~", settle
            )
        )

    def _link(self, user: str | None) -> _Link:
        if user not in self._links:
            self._links[user] = _Link()
            self._background.start(self._keep_running(user, self._links[user]))
        self._links[user].woken.set()
        return self._links[user]

    async def _keep_running(self, user: str | None, link: _Link) -> None:
        failures = 0
        while True:
            began = time.monotonic()
            try:
                problem = await self._run(user, link)
            except OSError as error:
                problem = f"cannot start the process that looks for files: {error.strerror}"
            except Exception:
                log.exception("the news of a watcher could not be taken in")
                problem = "the process that looks for files failed; the agent's log says more"
            for run_id in list(link.looks):
                self._answer(link, Answer(run_id, False, problem))
            if not link.numbers:
                del self._links[user]
                return
            failures = 1 + failures * (time.monotonic() < began + 10 * _AGAIN_AFTER)
            link.numbers = {job: next(self._numbers) for job in link.numbers}
            link.unsent, link.unbegun = WatcherOrder(), set(link.numbers)
            if failures > 1:
                await self._commit(
                    link, [(n, News(job, problem=problem)) for job, n in link.numbers.items()]
                )
                await asyncio.sleep(min(_AGAIN_AFTER * (failures - 1), 5 * _AGAIN_AFTER))

    async def _run(self, user: str | None, link: _Link) -> str:
        """One process, until it ends or has long been idle. Returns why it ended."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                command, env = module_command("cronlite.watcher", user or "")
                process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    cwd="/",
                    env=env,
                    start_new_session=True,
                )
            reap_in_background(process)
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=LONGEST_LINE)
            sending = asyncio.create_task(self._send(link, writer))
            sending.add_done_callback(lambda _: writer.transport.abort())
            try:
                with suppress(asyncio.IncompleteReadError, ConnectionError):
                    while True:
                        notice = msgspec.json.decode(await reader.readuntil(), type=WatcherNotice)
                        if notice.refusal:
                            return notice.refusal
                        for answer in notice.answers:
                            self._answer(link, answer)
                        await self._commit(link, notice.news)
                        await asyncio.sleep(0)  # Other work goes between the lines of a flood.
                return "the process that looks for files keeps ending"
            finally:
                writer.transport.abort()
                process.kill()
                sending.cancel()

    async def _send(self, link: _Link, writer: asyncio.StreamWriter) -> None:
        while True:
            link.woken.clear()
            order, link.unsent = link.unsent, WatcherOrder()
            order.begin = [self._begin(link, job) for job in link.unbegun & link.numbers.keys()]
            link.unbegun = set()
            writer.write(await self._background.in_thread(self._encode_with_files, order))
            try:
                async with asyncio.timeout(None if link.numbers else _KEPT_IDLE_FOR):
                    await link.woken.wait()
            except TimeoutError:
                return

    def _begin(self, link: _Link, job: str) -> Begin:
        on_file = self._coordinator.catalog.entries[job].job.on_file
        assert on_file is not None
        watch = self._coordinator.scheduler.deliveries.watches[job]
        return Begin(link.numbers[job], watch, on_file.settle, [])

    def _encode_with_files(self, order: WatcherOrder) -> bytes:
        for begin in order.begin:
            with self._coordinator.snapshot() as db:
                begin.seen = read_seen_files(db, begin.watch.job)
        return encode(order)

    async def _commit(self, link: _Link, all_news: list[tuple[int, News]]) -> None:
        while wanted := [news for number, news in all_news if link.numbers.get(news.job) == number]:
            with suppress(UnavailableError):
                with self._coordinator.step() as scheduler:
                    for news in wanted:
                        scheduler.deliveries.take(news)
                return
            await asyncio.sleep(_AGAIN_AFTER)

    def _answer(self, link: _Link, answer: Answer) -> None:
        if answer.run_id in link.looks:
            link.looks.remove(answer.run_id)
            outcome = Outcome(
                run_id=answer.run_id,
                attempt=PROBE,
                finished_at=self._coordinator.clock(),
                exit_code=int(not answer.found),
                failure=None if answer.found else "exit",
                tail=answer.note,
                report=Report(retry_after=answer.again_in),
            )
            self._on_outcome(outcome)
