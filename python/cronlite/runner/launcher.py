"""Runs an attempt's commands somewhere else, through the launcher that `via` names."""

import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from cronlite.errors import InvalidError
from cronlite.runner.child_processes import ChildProcesses
from cronlite.runner.context import RunnerContext
from cronlite.runner.descendants import Descendants
from cronlite.runner.executor import AttemptState, ending
from cronlite.runner.process import Process
from cronlite.runner.remote_script import remote_script
from cronlite.runner.remote_session import LAUNCHER_CLEANS_UP_WITHIN, RemoteSession
from cronlite.runner.spawn import Spawner
from cronlite.units import format_duration

# A process that the job left behind can keep the launcher waiting for the end of its output.
_LAUNCHER_ENDS_WITHIN = 5.0
_LONGEST_QUOTE = 300
_SHUTDOWN_LOOK_EVERY = 0.2


class Launcher(ChildProcesses):
    """The launcher is a child like any other. `run` also outlasts the work on the other side."""

    def __init__(
        self,
        state: AttemptState,
        context: RunnerContext,
        spawner: Spawner,
        descendants: Descendants,
        write: Callable[[bytes], None],
        result_file: int,
    ) -> None:
        super().__init__(
            state, context, spawner, descendants, lambda data: self._session.feed(data)
        )
        self._output = write
        self._result_file = result_file
        self._env: Mapping[str, str] = spawner.take_own_variables()
        self._session = self._new_session()
        self._given_up: str | None = None

    def run(self, command: str | Sequence[str], stdin: str | None) -> int | None:
        state, launch = self._state, self._state.launch
        session = self._session = self._new_session()
        self._given_up = None
        script = remote_script(launch, command, stdin, self._env, session.mark)
        # One plain word, as ssh has a shell read its arguments and other launchers do not.
        status = super().run([*launch.via, "sh"], script)
        session.close()
        if session.refusal:
            state.outcome.started_at = None
            raise InvalidError(f"via: {session.refusal}")
        if not session.has_started:
            self._not_reached(status)
        elif session.done_at is None:
            self._lost(status)
        else:
            return self._ended()
        return None

    def measure(self) -> None:
        """What the launcher used says nothing of the job."""

    def kill(self) -> None:
        super().kill()
        self._wait_until_surely_stopped()

    def _new_session(self) -> RemoteSession:
        launch = self._state.launch
        return RemoteSession(self._output, time.monotonic, launch.via_timeout, launch.kill_after)

    def _new_process(self) -> Process:
        process = super()._new_process()
        process.keeps_input_open = True
        return process

    def _wait(self, process: Process, longest: float | None) -> None:
        session = self._session
        limits = [each for each in (longest, self._keep_in_touch(process)) if each is not None]
        if session.status is not None:
            process.wait(min(limits, default=0))  # It is too late for a timeout or a cancel.
        elif process.status is None:
            super()._wait(process, min(limits, default=None))

    def _keep_in_touch(self, process: Process) -> float | None:
        """Send what is due, and give up on a silent launcher. Returns the seconds until more is."""
        session, now = self._session, time.monotonic()
        if session.status is not None:
            process.end_input()
        may_go_on = session.has_started or not self._state.reason_to_stop()
        if may_go_on and session.beat_at is not None and session.beat_at <= now:
            process.send(session.order(b"beat"))
        if not session.has_started or process.status is not None:
            return None
        end = session.done_at + _LAUNCHER_ENDS_WITHIN if session.done_at else session.silent_at
        if now >= end and not process.wait(0):
            silence = format_duration(self._state.launch.via_timeout)
            self._give_up(process, f"was silent for {silence}")
            return 0
        return min(end, session.beat_at or end) - now

    def _stop_all(self, process: Process, descendants: Descendants) -> None:
        session, launch = self._session, self._state.launch
        if session.has_started and session.status is None and process.status is None:
            process.send(session.order(b"stop"))
            end = time.monotonic() + launch.kill_after + launch.via_timeout + 1
            while process.status is None and not self._given_up:
                if session.status is None and time.monotonic() >= end:
                    self._give_up(process, "could not stop the job")
                else:
                    process.wait(self._keep_in_touch(process) or 0)
        self._end_launcher(process)

    def _give_up(self, process: Process, why: str) -> None:
        self._given_up = why
        self._end_launcher(process)

    def _end_launcher(self, process: Process) -> None:
        """Only its process group, as other attempts may share a connection that it has opened."""
        process.end_input()
        if process.status is not None or (leader := self._descendants.leader) is None:
            return
        for number in (signal.SIGTERM, signal.SIGCONT):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(leader, number)
        end = time.monotonic() + LAUNCHER_CLEANS_UP_WITHIN
        while process.status is None and (left := end - time.monotonic()) > 0:
            process.wait(left)
        if process.status is None:
            self._descendants.kill()
            while process.status is None and process.wait(1):
                pass

    def _ended(self) -> int | None:
        state, session = self._state, self._session
        if session.result:
            os.pwrite(self._result_file, session.result, os.fstat(self._result_file).st_size)
        if session.killed:
            state.notes.append(
                f"it was killed, still running {state.launch.kill_after:g} s after TERM"
            )
        if session.stopped == "signalled" and not state.stopped_by:
            state.failure = "signal"
            state.notes.append("it was stopped on the other side")
        elif session.stopped == "asked" and not state.stopped_by:
            state.failure = "lost"
            state.notes.append(
                "it was stopped on the other side, which had lost touch with this one"
            )
        return session.status

    def _not_reached(self, status: int | None) -> None:
        state, said = self._state, self._session.preamble
        state.failure = "unreachable"
        if said:
            self._output(said)
        if state.stopped_by:
            what = "had yet to start it"
        elif status == 0:
            what = "ended without running its `sh` on standard input"
        else:
            what = ending(status)
        last_line = "".join(said.decode(errors="replace").strip().splitlines()[-1:])
        quoted = last_line and f": {last_line}" * (len(last_line) <= _LONGEST_QUOTE)
        state.notes.append(f"nothing ran, as {state.launch.via[0]} {what}{quoted}")

    def _lost(self, status: int | None) -> None:
        state = self._state
        state.failure = "lost"
        state.notes.append(
            f"its end is unknown, as {state.launch.via[0]} {self._given_up or ending(status)}"
        )
        self._wait_until_surely_stopped()
        state.outcome.finished_at = time.time()

    def _wait_until_surely_stopped(self) -> None:
        """Until the other side has stopped the job by itself. After a shutdown, the agent waits."""
        state, session = self._state, self._session
        while session.has_started and session.status is None:
            if "shutdown" in (state.stopped_by, state.control.asked_to_stop):
                state.stopped_by = "shutdown"
                return
            if (left := session.surely_ended_at - time.monotonic()) <= 0:
                return
            time.sleep(min(left, _SHUTDOWN_LOOK_EVERY))
