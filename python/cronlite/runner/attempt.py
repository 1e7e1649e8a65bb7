"""One attempt in a worker thread: its command, its check, its timeout and its outcome."""

import os
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from cronlite.errors import InvalidError
from cronlite.runner.context import RunnerContext
from cronlite.runner.descendants import Descendants
from cronlite.runner.folder import open_private
from cronlite.runner.messages import Launch, StoppedBy
from cronlite.runner.output import Output
from cronlite.runner.process import Process
from cronlite.runner.spawn import Spawner
from cronlite.runs.attempts import Outcome
from cronlite.runs.result_file import MAX_RESULT_BYTES, Report, parse_result

_STOP_POLL_SECONDS = 0.05


class RunningAttempt:
    def __init__(self, launch: Launch, context: RunnerContext) -> None:
        self.launch = launch
        self.wakeup: int | None = None
        """The eventfd of the worker that has taken this attempt."""
        self._context = context
        self._asked_to_stop: StoppedBy | None = None
        self._stopped_by: StoppedBy | Literal["timeout"] | None = None
        self._deadline: float | None = None
        self._outcome = Outcome(run_id=launch.run_id, attempt=launch.attempt, finished_at=0.0)
        self._notes: list[str] = []
        self._descendants: Descendants | None = None
        self._output: Output | None = None
        self._processes: list[Process] = []
        self._result_path = context.result_path(launch.key)
        self._result_file: int | None = None

    def stop(self, reason: StoppedBy) -> None:
        """Ask the attempt to stop, from any thread."""
        self._asked_to_stop = self._asked_to_stop or reason
        if self.wakeup is not None:
            os.eventfd_write(self.wakeup, 1)

    def run(self) -> Outcome:
        """Never raises: the agent needs an outcome whatever goes wrong."""
        outcome = self._outcome
        try:
            self._run()
        except Exception as error:
            self._fail_on(error)
        if self._output and (problem := self._output.close(outcome)):
            self._notes.append(problem)
        if self._notes:
            detail = "; ".join(self._notes).encode(errors="replace")
            detail = self._output.masker.mask_whole(detail) if self._output else detail
            outcome.detail = detail.decode(errors="replace")
        outcome.finished_at = outcome.finished_at or time.time()
        if self._stopped_by != "timeout":
            outcome.stopped_by = self._stopped_by
        return outcome

    def clean_up(self) -> None:
        """Release descriptors, the result file and the cgroup. The outcome need not wait."""
        for process in self._processes:
            process.close()
        if self._result_file is not None:
            os.close(self._result_file)
            with suppress(OSError):
                os.unlink(self._result_path)
        if self._descendants:
            self._descendants.release()

    def _run(self) -> None:
        launch, outcome = self.launch, self._outcome
        if self._asked_to_stop:
            self._stopped_by = self._asked_to_stop
            outcome.failure = "lost"
            self._notes.append("it was stopped before it started")
            return
        spawner = Spawner(launch, self._context.defaults, self._result_path)
        self._descendants = descendants = self._context.descendants(launch)
        self._output = output = Output(launch, spawner.secrets.values(), self._context.journal)
        self._result_file = open_private(self._result_path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        spawner.account.give(self._result_file)
        if launch.timeout is not None:
            self._deadline = time.monotonic() + launch.timeout

        status = self._execute(spawner, launch.command, launch.stdin)
        if status is not None and status < 0:
            outcome.signal, outcome.failure = -status, "signal"
        else:
            outcome.exit_code = status
            outcome.failure = None if status in launch.success_codes else "exit"
        outcome.report = self._read_report(self._result_file, output)
        # A run that reported `skip=` has produced nothing to check.
        if launch.check and not (outcome.failure or outcome.report.skip):
            self._check(spawner, launch.check)
            outcome.report = self._read_report(self._result_file, output)
        outcome.left_running = descendants.left_behind()
        self._measure(descendants)
        if self._stopped_by == "timeout":
            outcome.failure = "timeout"

    def _check(self, spawner: Spawner, command: str | Sequence[str]) -> None:
        problem = None
        self._stopped_by = self._stopped_by or self._asked_to_stop
        if self._stopped_by:
            problem = "the check was not run"
        else:
            try:
                status = self._execute(spawner, command, None)
                if status != 0:
                    problem = f"the check {_ending(status)}"
            except InvalidError as error:
                problem = f"the check could not start: {error}"
        if problem:
            self._outcome.failure = "check"
            self._notes.append(problem)

    def _execute(
        self, spawner: Spawner, command: str | Sequence[str], stdin: str | None
    ) -> int | None:
        """Run a command to its end. Returns its status, or None if it could not be killed."""
        descendants, outcome = self._descendants, self._outcome
        assert descendants and self._output and self.wakeup is not None
        process = Process(self._output, self.wakeup)
        self._processes.append(process)
        started_at = time.time()
        process.start(spawner, command, stdin, descendants)
        outcome.started_at = outcome.started_at or started_at
        while process.status is None and not self._stopped_by:
            left = None if self._deadline is None else self._deadline - time.monotonic()
            stop = self._asked_to_stop or ("timeout" if left is not None and left <= 0 else None)
            process.wait(0 if stop else left)
            if process.status is None:
                self._stopped_by = stop
        shutdown = self._context.shutdown
        if not self._stopped_by and shutdown.ended(process.status, time.time() - started_at):
            self._stopped_by = "shutdown"
        if self._stopped_by:
            self._stop_all(process, descendants)
        descendants.leader = None
        outcome.finished_at = process.ended_at or time.time()
        process.collect_last_output()
        return process.status

    def _stop_all(self, process: Process, descendants: Descendants) -> None:
        if not (self._stopped_by == "shutdown" and self._context.shutdown.reached_jobs()):
            descendants.terminate()
        deadline = time.monotonic() + self.launch.kill_after
        next_look = 0.0
        while (now := time.monotonic()) < deadline:
            if process.status is not None and now >= next_look:
                descendants.leader = None
                if not descendants.occupied():
                    return
                next_look = now + _STOP_POLL_SECONDS
            process.wait((deadline if process.status is None else min(next_look, deadline)) - now)
        self._notes.append(f"it was killed, still running {self.launch.kill_after:g} s after TERM")
        if survivors := descendants.kill():
            self._notes.append(f"{survivors} of its processes could not be killed")
        deadline = time.monotonic() + 1
        while process.status is None and (left := deadline - time.monotonic()) > 0:
            process.wait(left)

    def _read_report(self, result_file: int, output: Output) -> Report:
        status = os.fstat(result_file)
        if not status.st_nlink:
            return Report(problem="the result file was removed or replaced: write to it in place")
        if not status.st_size:
            return Report()
        content = os.pread(result_file, MAX_RESULT_BYTES + 1, 0)
        if len(content) <= MAX_RESULT_BYTES:
            content = output.masker.mask_whole(content)
        return parse_result(content, time.time())

    def _measure(self, descendants: Descendants) -> None:
        outcome, whole = self._outcome, descendants.usage()
        outcome.cpu_time, outcome.peak_memory = whole.cpu_time, whole.peak_memory
        if usages := [process.usage for process in self._processes if process.usage]:
            # Children that were killed with their parent were never added to its figures.
            if outcome.cpu_time is None and not self._stopped_by:
                outcome.cpu_time = sum(usage.ru_utime + usage.ru_stime for usage in usages)
            if outcome.peak_memory is None and not self._stopped_by:
                peak = max(usage.ru_maxrss for usage in usages) * 1024
                outcome.peak_memory = peak if self._context.exceeds_own_peak(peak) else None
        if whole.oom_kills:
            self._notes.append(
                f"the kernel killed {whole.oom_kills} of its processes for lack of memory"
            )
            if outcome.failure:
                outcome.failure = "oom"

    def _fail_on(self, error: Exception) -> None:
        if not isinstance(error, InvalidError | OSError | ValueError):
            with suppress(OSError):
                traceback.print_exception(error)
        if self._descendants:
            self._descendants.kill()
        if self._outcome.started_at is None and not (
            self._descendants and self._descendants.leader
        ):
            self._outcome.failure = "cannot_start"
            self._notes.append(str(error))
        else:
            self._outcome.failure = "lost"
            self._notes.append(f"it was killed, because the runner could not watch it: {error}")


def _ending(status: int | None) -> str:
    if status is None:
        return "did not end"
    return f"exited with {status}" if status >= 0 else f"was killed by signal {-status}"
