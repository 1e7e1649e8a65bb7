"""`try`: one attempt of a job, made by the agent's own launch and runner, with no store."""

import asyncio
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from cronlite.agent.launches import launch_for
from cronlite.errors import InvalidError
from cronlite.jobs.catalog import Catalog, no_such_job
from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Job
from cronlite.places import Places
from cronlite.runner.link import Runners
from cronlite.runner.logs import read_log
from cronlite.runner.messages import Launch
from cronlite.runs.attempts import Outcome
from cronlite.runs.environment import check_given_env
from cronlite.runs.run import Run
from cronlite.scheduler.lifecycle import Start
from cronlite.scheduler.retries import classified
from cronlite.times import parse_time

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_LOG_BYTES = 1 << 30
_READ_BYTES = 1 << 20
_POLL_SECONDS = 0.02


def entry_among(jobs: Sequence[Job], name: str, now: float) -> Entry:
    """The job as it would be stored. Upstreams that are not among `jobs` are left out."""
    names = {job.name for job in jobs}
    if name not in names:
        raise no_such_job(name, names, f"the file has {', '.join(sorted(names)[:20]) or 'none'}")
    kept = [
        replace(job, depends_on=tuple(each for each in job.depends_on if each.job in names))
        for job in jobs
    ]
    return Catalog(Catalog().plan(kept, now).entries)[name]


def slot_meant(entry: Entry, at: str | None, now: float) -> int:
    """The slot at a time or on a day, past or to come. By default the latest, or else the first."""
    timetable, name = entry.timetable, entry.job.name
    if at is None:
        return timetable.latest_working(int(now)) or timetable.next_working(int(now)) or int(now)
    first, last = map(int, parse_time(at, entry.zone, now))
    slots = timetable.slots(first, last, 2) if entry.has_slots else [first]
    if len(slots) == 1:
        return slots[0]
    if slots:
        example = entry.stamp(slots[0])
        raise InvalidError(f"{name} has several slots then; give the exact time, as in {example}")
    near = timetable.latest(last) or timetable.next_after(last)
    hint = "" if near is None else f"; it has one at {entry.time_text(near)}"
    raise InvalidError(f"{name} has no slot at {entry.time_text(first)}{hint}")


class Rehearsal:
    """It takes the signals that end a program, and stops the attempt as `cancel` would."""

    def __init__(self, entry: Entry, slot: int, env: dict[str, str], places: Places) -> None:
        self.interrupted_by: int | None = None
        self._entry = entry
        run = Run(
            0, entry.job.name, slot, 0, slot, 1, slot, slot, env=check_given_env(entry.job, env)
        )
        self._launch: Launch = launch_for(Start(entry, run, 1), places, _LOG_BYTES, journal=False)
        self._launch.outlives_agent = False
        self._ended = threading.Event()

    def run(self, show: Callable[[Iterator[bytes]], None]) -> Outcome:
        """`show` gets the output as it comes, on a thread. If it fails, the attempt is stopped."""
        with tempfile.TemporaryDirectory(prefix="cronlite-try-", ignore_cleanup_errors=True) as own:
            self._launch.log_path = log = f"{own}/log"
            outcome = asyncio.run(self._run(f"{own}/runners", lambda: show(self._output(log))))
        return classified(self._entry.job, outcome)

    async def _run(self, folder: str, show_output: Callable[[], None]) -> Outcome:
        loop, key = asyncio.get_running_loop(), self._launch.key
        outcome: asyncio.Future[Outcome] = loop.create_future()
        runners = Runners(folder, 1, outcome.set_result, journal=False)

        def interrupt(number: int) -> None:
            self.interrupted_by = self.interrupted_by or number
            runners.cancel(*key)

        await runners.open((), rebooted=False)
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`.
                loop.add_signal_handler(number, interrupt, number)
        runners.start([self._launch])
        showing = loop.run_in_executor(None, show_output)
        showing.add_done_callback(lambda _: runners.cancel(*key))
        try:
            await outcome
        finally:
            self._ended.set()
        runners.recorded([key])
        await runners.close()
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)
        await showing
        return outcome.result()

    def _output(self, log: str) -> Iterator[bytes]:
        offset = 0
        while True:
            is_complete = self._ended.is_set()
            data, offset = read_log(log, offset, _READ_BYTES)
            if data:
                yield data
            elif is_complete:
                return
            else:
                self._ended.wait(_POLL_SECONDS)
