"""`try`: one attempt of a job, made by the agent's own launch and runner, with no store."""

import asyncio
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator

from cronlite.agent.launches import launch_for
from cronlite.places import Places
from cronlite.runner.link import Runners
from cronlite.runner.logs import read_log
from cronlite.runs.attempts import Outcome
from cronlite.scheduler.lifecycle import Start
from cronlite.scheduler.retries import classified

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_LOG_BYTES = 1 << 30
_READ_BYTES = 1 << 20
_POLL_SECONDS = 0.02


class TryRun:
    """It takes the signals that end a program, and stops the attempt as `cancel` would."""

    def __init__(self, start: Start, places: Places) -> None:
        self.interrupted_by: int | None = None
        self._job = start.entry.job
        self._launch = launch_for(start, places, _LOG_BYTES, journal=False)
        self._launch.outlives_agent = False
        self._ended = threading.Event()

    def run(self, show: Callable[[Iterator[bytes]], None]) -> Outcome:
        """`show` gets the output as it comes, on a thread. If it fails, the attempt is stopped."""
        with tempfile.TemporaryDirectory(prefix="cronlite-try-", ignore_cleanup_errors=True) as own:
            self._launch.log_path = log = f"{own}/log"
            outcome = asyncio.run(self._run(f"{own}/runners", lambda: show(self._output(log))))
        return classified(self._job, outcome)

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
