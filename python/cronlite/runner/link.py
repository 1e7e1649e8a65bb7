"""The agent's link to its own runner and to those of earlier agents.

Every attempt gets exactly one outcome, and none is started twice. An attempt counts as never
started only if no living runner holds it, no dead one saved its outcome, and none died with work
unaccounted for. So a dead runner's folder stays until all its attempts are recorded.
"""

import asyncio
import logging
import os
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress

from cronlite.host.systemd import scope_problem
from cronlite.runner.connection import Connection
from cronlite.runner.folder import RunnerFolder
from cronlite.runner.messages import Failure, Key, Launch, Notice, Order, encode
from cronlite.runner.recovery import kill_unwatched, without_status
from cronlite.runs.attempts import Outcome

log = logging.getLogger(__name__)

GREETING_SECONDS = 10.0
_RECORDED_DELAY_SECONDS = 0.05
_RUNNER_DIED = (
    "its runner died, so its exit status is unknown; what it still had running was killed"
)
_HOST_WENT_DOWN = "the host went down while it was running"


class Runners:
    """For use from one asyncio loop. `on_outcome` is never called from `start` or `cancel`."""

    def __init__(
        self, folder: str, workers: int, on_outcome: Callable[[Outcome], None], *, journal: bool
    ) -> None:
        self._folder = os.path.abspath(folder)
        self._workers = workers
        self._on_outcome = on_outcome
        self._journal = journal
        self._scope_refused = False
        self._own: Connection | None = None
        self._connections: list[Connection] = []
        self._silent: set[Connection] = set()
        """Older runners that have neither greeted us nor died."""
        self._unclaimed: set[Key] = set()
        """Attempts from before this agent that no runner has reported yet."""
        self._cancelled: set[Key] = set()
        self._all_heard = asyncio.Event()
        self._recorded_timer: asyncio.TimerHandle | None = None
        self._recorded: list[Key] = []
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def pid(self) -> int | None:
        """The process id of this agent's runner, once it has started."""
        return self._own.pid if self._own else None

    async def open(self, running: Collection[Key], rebooted: bool) -> list[Key]:
        """Adopt earlier runners and start a new one.

        Returns those of `running` that provably never started. Each other gets an outcome.
        """
        self._unclaimed = set(running)
        known = os.path.isdir(self._folder)
        for entry in os.scandir(self._folder) if known else ():
            if entry.is_dir():
                self._adopt(Connection.to_older_runner(RunnerFolder(entry.path)))
        older = list(self._connections)
        with suppress(OSError):  # tried again, and reported, when there is something to start
            self._own_runner()
        if self._own:
            await self._own.connected.wait()
        if self._silent:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_heard.wait(), GREETING_SECONDS)
        if self._silent:
            log.warning("An earlier runner does not answer; its attempts count as running")
            self._in_background(self._account_late(older))
            return []
        if rebooted or not known:
            return await self._account_for(older, _HOST_WENT_DOWN if rebooted else _RUNNER_DIED)
        return await self._account_for(older, None)

    def start(self, launches: list[Launch]) -> None:
        if not launches:
            return
        try:
            runner = self._own_runner()
        except OSError as error:
            for launch in launches:
                self._refuse(launch, f"the runner could not be started: {error}")
            return
        lines = []
        for launch in launches:
            try:
                lines.append(encode(Order(start=[launch])))
            except UnicodeEncodeError:
                self._refuse(launch, "its command or settings hold text that is not valid UTF-8")
            else:
                runner.awaited[launch.key] = launch
        runner.send(b"".join(lines))

    def cancel(self, run_id: int, attempt: int) -> None:
        key = run_id, attempt
        for connection in self._connections:
            if key in connection.awaited or (key in self._unclaimed and connection in self._silent):
                self._cancelled.add(key)
                connection.send(encode(Order(cancel=[key])))

    def recorded(self, keys: list[Key]) -> None:
        """These outcomes are committed. Runners are told in batches, so that no start waits."""
        self._recorded += keys
        if self._recorded and self._recorded_timer is None:
            loop = asyncio.get_running_loop()
            self._recorded_timer = loop.call_later(_RECORDED_DELAY_SECONDS, self._send_recorded)

    async def close(self) -> None:
        """Jobs go on, and each runner exits once it has none."""
        self._send_recorded()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*(connection.close() for connection in self._connections))
        self._connections.clear()
        self._own = None

    def _own_runner(self) -> Connection:
        if self._own is None:
            in_scope = not self._scope_refused and scope_problem() is None
            self._scope_refused = False
            self._own = Connection.to_new_runner(
                self._folder, self._workers, journal=self._journal, in_scope=in_scope
            )
            self._connections.append(self._own)
            self._in_background(self._follow(self._own))
        return self._own

    def _adopt(self, connection: Connection) -> None:
        self._connections.append(connection)
        if connection.alive:
            self._silent.add(connection)
            self._in_background(self._follow(connection))

    def _on_notice(self, connection: Connection, notice: Notice) -> None:
        if notice.greeting:
            connection.pid = notice.greeting.pid
            held = self._unclaimed.intersection(notice.greeting.holding)
            self._unclaimed -= held
            connection.awaited.update(dict.fromkeys(held))
            self._heard_from(connection)
        if outcome := notice.outcome:
            if outcome.key in connection.awaited:
                self._deliver(connection, outcome)
            else:
                connection.send(encode(Order(recorded=[outcome.key])))

    async def _follow(self, connection: Connection) -> None:
        await connection.listen(self._on_notice)
        if connection in self._silent:
            self._heard_from(connection)
            return
        if connection is self._own:
            self._own = None
        await self._recover_from(connection)

    def _heard_from(self, connection: Connection) -> None:
        self._silent.discard(connection)
        if not self._silent:
            self._all_heard.set()

    def _deliver(self, connection: Connection, outcome: Outcome) -> None:
        connection.awaited.pop(outcome.key, None)
        self._cancelled.discard(outcome.key)
        if outcome.attempt:
            connection.unrecorded.add(outcome.key)
        self._on_outcome(outcome)

    async def _account_for(self, older: list[Connection], lost_reason: str | None) -> list[Key]:
        """Account for the attempts that no living runner holds. Returns the unstarted ones.

        `lost_reason` is given when it is unknown whether they started: they are all lost.
        """
        dead = [connection for connection in older if connection.pid is None]
        for connection in dead:
            for key in sorted(filter(connection.folder.has_outcome, self._unclaimed)):
                self._unclaimed.remove(key)
                lost = without_status(key, "lost", "its saved outcome is damaged", None)
                self._deliver(connection, connection.folder.load(key) or lost)
        unknown, self._unclaimed = sorted(self._unclaimed), set()
        crashed = [connection for connection in dead if connection.folder.unfinished]
        if unknown and (crashed or lost_reason):
            for connection in crashed:
                connection.unrecorded.update(unknown)
            for connection in crashed:
                await asyncio.to_thread(kill_unwatched, connection.folder, unknown)
            for key in unknown:
                self._on_outcome(without_status(key, "lost", lost_reason or _RUNNER_DIED, None))
            unknown = []
        for connection in dead:
            self._drop_if_done(connection)
        return unknown

    async def _account_late(self, older: list[Connection]) -> None:
        await self._all_heard.wait()
        await self._account_for(older, "the agent stopped before it could start it")

    async def _recover_from(self, connection: Connection) -> None:
        """Deal with the attempts of a runner that has ended under this agent."""
        folder, unknown = connection.folder, {}
        for key, launch in list(connection.awaited.items()):
            if outcome := folder.load(key):
                self._deliver(connection, outcome)
            else:
                unknown[key] = launch
        if folder.unfinished:
            log.error("The runner died with %d attempts. %s", len(unknown), folder.last_error())
            await asyncio.to_thread(kill_unwatched, folder, unknown)
            self._fail(connection, unknown, "lost", _RUNNER_DIED)
        elif connection.pid is not None:
            self._start_again(connection, unknown)
        elif connection.in_scope:
            log.warning("systemd gave the runner no scope: %s", folder.last_error())
            self._scope_refused = True
            self._start_again(connection, unknown)
        else:
            problem = f"the runner could not be started: {folder.last_error() or 'it was killed'}"
            self._fail(connection, unknown, "cannot_start", problem)
        self._drop_if_done(connection)

    def _start_again(self, connection: Connection, unread: dict[Key, Launch | None]) -> None:
        """Give a new runner the launches that the last one never read."""
        if connection.pid is not None and not os.path.isdir(self._folder):
            self._fail(connection, unread, "lost", "the runners' folder was removed")
            return
        self._fail(
            connection, {key: None for key in unread if not unread[key]}, "lost", _RUNNER_DIED
        )
        connection.awaited.clear()
        self.start([launch for launch in unread.values() if launch])
        for key in self._cancelled.intersection(unread):
            self.cancel(*key)

    def _fail(
        self,
        connection: Connection,
        attempts: dict[Key, Launch | None],
        failure: Failure,
        detail: str,
    ) -> None:
        for key, launch in attempts.items():
            self._deliver(connection, without_status(key, failure, detail, launch))

    def _refuse(self, launch: Launch, detail: str) -> None:
        outcome = without_status(launch.key, "cannot_start", detail, None)
        asyncio.get_running_loop().call_soon(self._on_outcome, outcome)

    def _send_recorded(self) -> None:
        if self._recorded_timer:
            self._recorded_timer.cancel()
        recorded, self._recorded, self._recorded_timer = self._recorded, [], None
        for connection in list(self._connections):
            if keys := connection.unrecorded.intersection(recorded):
                connection.unrecorded -= keys
                connection.send(encode(Order(recorded=list(keys))))
                self._drop_if_done(connection)

    def _drop_if_done(self, connection: Connection) -> None:
        needed = connection.alive or connection.awaited or connection.unrecorded
        if not needed and connection in self._connections:
            self._connections.remove(connection)
            connection.folder.remove()

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
