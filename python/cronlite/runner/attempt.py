"""One attempt in a worker thread: its command, its check, its timeout and its outcome."""

import os
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NoReturn

from cronlite.errors import InvalidError
from cronlite.host.shortages import SHORTAGES
from cronlite.runner.context import RunnerContext
from cronlite.runner.control import AttemptControl
from cronlite.runner.descendants import Descendants
from cronlite.runner.messages import Launch, StoppedBy
from cronlite.runner.output import Output
from cronlite.runner.process import Process
from cronlite.runner.spawn import Spawner
from cronlite.runs.attempts import Outcome
from cronlite.runs.result_file import MAX_RESULT_BYTES, Report, parse_result

_STOP_POLL_SECONDS = 0.05
_STALLED_KILL_SECONDS = 0.5
_STOPPED_EARLY = "it was stopped before it started"
_STALLED = "is on a filesystem that did not answer"


class Postponed(Exception):
    """The host lacks something that the attempt needs. Nothing of it ran, and it can be retried."""


class _NotStarted(Exception):
    """It was stopped before its command could run."""


class RunningAttempt:
    def __init__(self, launch: Launch, context: RunnerContext) -> None:
        self.launch = launch
        self.control = AttemptControl()
        self._context = context
        self._stopped_by: StoppedBy | Literal["timeout"] | None = None
        self._prepared_at = 0.0
        self._outcome = Outcome(run_id=launch.run_id, attempt=launch.attempt, finished_at=0.0)
        self._notes: list[str] = []
        self._descendants: Descendants | None = None
        self._output: Output | None = None
        self._processes: list[Process] = []
        self._result_file: int | None = None

    def run(self) -> Outcome | None:
        """Whatever goes wrong there is an outcome, unless the attempt is withdrawn or postponed."""
        outcome = self._outcome
        try:
            self._run()
        except _NotStarted as note:
            self._stopped_by, outcome.failure = self._reason_to_stop(), "lost"
            self._notes.append(str(note))
        except Exception as error:
            if isinstance(error, OSError) and outcome.started_at is None:
                raise Postponed(error.strerror or str(error)) from None
            self._fail_on(error)
        if not self.control.await_release():
            return None
        if self._output and (problem := self._output.close(outcome)):
            self._notes.append(problem)
        if self._notes:
            detail = "; ".join(self._notes).encode(errors="replace")
            detail = self._output.masker.mask_whole(detail) if self._output else detail
            outcome.detail = detail.decode(errors="replace")
        outcome.finished_at = outcome.finished_at or time.time()
        if self._stopped_by == "timeout":
            outcome.failure = "timeout"
        else:
            outcome.stopped_by = self._stopped_by
        return outcome

    def clean_up(self) -> None:
        """Release descriptors, the result file and the cgroup. The outcome need not wait."""
        context, key = self._context, self.launch.key
        self.control.drop_child()
        if self._result_file is not None:
            os.close(self._result_file)
            context.result_files.remove(key)
        if self._descendants:
            self._descendants.release()
        self._result_file = self._descendants = None
        if context.key_holders.get(key) is self:
            del context.key_holders[key]
        while self._processes:
            self._processes.pop().close()

    def _seconds_left(self) -> float | None:
        """The timeout counts from when the attempt is both prepared and released."""
        timeout, released_at = self.launch.timeout, self.control.released_at
        if timeout is None or released_at is None:
            return timeout
        return max(released_at[1], self._prepared_at) + timeout - time.monotonic()

    def _reason_to_stop(self) -> StoppedBy | Literal["timeout"] | None:
        if self.control.withdrawn:
            return "cancel"
        overdue = (left := self._seconds_left()) is not None and left <= 0
        return self.control.asked_to_stop or ("timeout" if overdue else None)

    def _prepare(self) -> Spawner:
        """Do all that has no effect on the job's own world."""
        launch, context = self.launch, self._context
        while context.key_holders.setdefault(launch.key, self) is not self:
            time.sleep(_STOP_POLL_SECONDS)
        result_path, self._result_file = context.result_files.create(launch.key)
        spawner = Spawner(launch, context.defaults, result_path)
        spawner.account.give(self._result_file)
        self._descendants = context.descendants(launch)
        self._prepared_at = time.monotonic()
        return spawner

    def _run(self) -> None:
        launch, outcome = self.launch, self._outcome
        if self.control.asked_to_stop or self.control.withdrawn:
            raise _NotStarted(_STOPPED_EARLY)
        spawner = self._prepare()
        secrets: Mapping[str, str] = {}
        if launch.env_file:
            try:
                secrets = spawner.load_env_file(launch.env_file, self._reason_to_stop)
            except TimeoutError:
                note = f"it never started: env_file {launch.env_file} {_STALLED}"
                raise _NotStarted(note) from None
        self._output = output = Output(launch, secrets, self._context.journal)
        descendants, result_file = self._descendants, self._result_file
        assert descendants and result_file is not None

        status = self._execute(spawner, launch.command, launch.stdin)
        if status is not None and status < 0:
            outcome.signal, outcome.failure = -status, "signal"
        else:
            outcome.exit_code = status
            outcome.failure = None if status in launch.success_codes else "exit"
        outcome.report = self._read_report(result_file, output)
        # A run that reported `skip=` has produced nothing to check.
        if launch.check and not (outcome.failure or outcome.report.skip):
            self._processes[0].close()
            if problem := self._check(spawner, launch.check):
                outcome.failure = "check"
                self._notes.append(problem)
            outcome.report = self._read_report(result_file, output)
        outcome.left_running = descendants.left_behind()
        self._measure(descendants)

    def _check(self, spawner: Spawner, command: str | Sequence[str]) -> str | None:
        """Run the check, and return what is wrong."""
        self._stopped_by = self._stopped_by or self.control.asked_to_stop
        while not self._stopped_by:
            try:
                status = self._execute(spawner, command, None)
                return None if status == 0 else f"the check {_ending(status)}"
            except _NotStarted:
                break
            except InvalidError as error:
                return f"the check could not start: {error}"
            except OSError as error:
                if error.errno not in SHORTAGES:
                    raise
                self._processes.pop().close()
                time.sleep(_STOP_POLL_SECONDS)
                self._stopped_by = self._reason_to_stop()
        return "the check was not run"

    def _execute(
        self, spawner: Spawner, command: str | Sequence[str], stdin: str | None
    ) -> int | None:
        """Run a command to its end. Returns its status, or None if it could not be killed."""
        descendants, outcome, argv = self._descendants, self._outcome, spawner.argv(command)
        control = self.control
        assert descendants and self._output and control.wakeup is not None
        process = Process(self._output, control.wakeup)
        self._processes.append(process)
        earlier_start, started_at = outcome.started_at, time.time()
        control.hold(process.start(spawner, argv, stdin, descendants))
        outcome.started_at = earlier_start or started_at
        while process.status is None and not self._stopped_by:
            stop = self._reason_to_stop()
            process.wait(0 if stop else self._seconds_left())
            if process.status is None:
                self._stopped_by = stop
        control.drop_child()
        if not (control.child_released and control.released_at):
            outcome.started_at = earlier_start
            self._abandon_unreleased(process, spawner, argv)
        started_at = max(started_at, control.released_at[0])
        outcome.started_at = earlier_start or started_at
        stalled = process.kill_if_stalled()
        if process.status is not None:
            descendants.leader = None
        if stalled:
            self._notes.append(f"{argv[0]} never started: it or {spawner.folder.path} {_STALLED}")
        if error := process.start_error():
            outcome.started_at = earlier_start
            process.collect_last_output()
            raise spawner.explain(error, argv)
        shutdown = self._context.shutdown
        if not self._stopped_by and shutdown.ended(process.status, time.time() - started_at):
            self._stopped_by = "shutdown"
        if stalled:
            # It may not die before its filesystem answers, but it can no longer run anything.
            descendants.kill(_STALLED_KILL_SECONDS)
            process.wait(0)
        elif self._stopped_by:
            self._stop_all(process, descendants)
        descendants.leader = None
        outcome.finished_at = process.ended_at or time.time()
        process.collect_last_output()
        return process.status

    def _abandon_unreleased(
        self, process: Process, spawner: Spawner, argv: Sequence[str]
    ) -> NoReturn:
        assert self._descendants is not None
        process.kill_unreleased()
        self._descendants.leader = None
        if self._stopped_by:
            raise _NotStarted(_STOPPED_EARLY)
        error = process.start_error()
        raise spawner.explain(error, argv) if error else OSError("a new process was killed")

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
        if self._outcome.started_at is None:
            self._outcome.failure = "cannot_start"
            self._notes.append(str(error))
        else:
            assert self._descendants is not None
            self._descendants.kill()
            self._outcome.failure = "lost"
            self._notes.append(f"it was killed, because the runner could not watch it: {error}")


def _ending(status: int | None) -> str:
    if status is None:
        return "did not end"
    return f"exited with {status}" if status >= 0 else f"was killed by signal {-status}"
