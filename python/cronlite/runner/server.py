"""The runner's main thread: takes orders from whichever agent is there, and keeps outcomes.

An outcome is held until an agent says that it is recorded. It is written to disk only when no
agent is there to hear it, so the usual attempt costs no second commit.
"""

import os
import select
import signal
import socket
import threading
from contextlib import suppress

import msgspec

from cronlite.runner.attempt import RunningAttempt
from cronlite.runner.context import RunnerContext
from cronlite.runner.messages import (
    VERSION,
    Greeting,
    Key,
    LineBuffer,
    Notice,
    Order,
    Setup,
    encode,
)
from cronlite.runner.orphans import Reaper
from cronlite.runner.pool import ThreadPool
from cronlite.runs.attempts import Outcome

_RECEIVE_BYTES = 65536
_SAVE_AGAIN_SECONDS = 30
_decode_order = msgspec.json.Decoder(Order).decode


class RunnerServer:
    def __init__(self, setup: Setup) -> None:
        self._woken, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._terminated = False
        signal.signal(signal.SIGTERM, self._on_term)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        self._context = RunnerContext(setup)
        self._pool = ThreadPool(setup.workers, self._on_outcome)
        self._listener = socket.socket(fileno=setup.listener_fd)
        self._epoll = select.epoll()
        self._epoll.register(self._woken, select.EPOLLIN)
        self._epoll.register(self._listener, select.EPOLLIN)
        self._reaper = Reaper(self._context.reap_orphans)
        self._lines = LineBuffer()
        self._saved: set[Key] = set()
        self._first_agent_gone = False
        """The agent that started this runner has gone, and no other gives it work."""

        self._lock = threading.Lock()
        """Guards the rest, which workers use too."""
        self._attempts: dict[Key, RunningAttempt] = {}
        self._outcomes: dict[Key, Outcome] = {}
        self._agent: socket.socket | None = None
        self._unsent = bytearray()
        self._attach(socket.socket(fileno=setup.connection_fd))

    def serve(self) -> None:
        """Return once nothing is running and nothing would be lost."""
        all_saved = True
        while True:
            timeout = self._reaper.reap_if_due() or (None if all_saved else _SAVE_AGAIN_SECONDS)
            for descriptor, event in self._epoll.poll(timeout):
                self._handle(descriptor, event)
            shutting_down = self._context.shutdown.begun
            if not (self._first_agent_gone or shutting_down):
                continue
            with self._lock:
                idle = not self._attempts
            all_saved = self._save() if shutting_down or not self._agent else True
            if idle and (shutting_down or not self._outcomes or (all_saved and not self._agent)):
                break
        self._pool.close()
        if not self._outcomes:
            self._context.folder.remove()
        elif all_saved:
            self._context.folder.end()

    def _handle(self, descriptor: int, event: int) -> None:
        if descriptor == self._woken:
            os.read(self._woken, 4096)
            if self._terminated and not self._context.shutdown.begun:
                self._shut_down()
        elif descriptor == self._listener.fileno():
            # Carry out the last agent's remaining orders before greeting the next one.
            while self._receive():
                pass
            self._detach()
            self._attach(self._listener.accept()[0])
        else:
            if event & select.EPOLLOUT:
                with self._lock:
                    self._flush()
            self._receive()

    def _on_term(self, *_: object) -> None:
        self._terminated = True
        self._wake()

    def _shut_down(self) -> None:
        self._context.shutdown.begin()
        with self._lock:
            for attempt in self._attempts.values():
                attempt.stop("shutdown")

    def _attach(self, agent: socket.socket) -> None:
        agent.setblocking(False)
        self._epoll.register(agent, select.EPOLLIN)
        self._lines = LineBuffer()
        with self._lock:
            self._agent = agent
            self._context.shutdown.agent_present = True
            holding = [key for key in (*self._attempts, *self._outcomes) if key[1]]
            self._send(Notice(greeting=Greeting(version=VERSION, pid=os.getpid(), holding=holding)))
            for outcome in self._outcomes.values():
                self._send(Notice(outcome=outcome))

    def _detach(self) -> None:
        with self._lock:
            self._first_agent_gone = True
            if self._agent:
                self._epoll.unregister(self._agent)
                self._agent.close()
            self._agent = None
            self._context.shutdown.agent_present = False
            self._unsent.clear()
            for attempt in self._attempts.values():
                if not attempt.launch.attempt:
                    attempt.stop("cancel")

    def _receive(self) -> bool:
        """Act on what the agent has sent. Returns whether there may be more."""
        try:
            data = self._agent.recv(_RECEIVE_BYTES) if self._agent else b""
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._detach()
        for line in self._lines.feed(data):
            self._carry_out(_decode_order(line))
        return bool(data)

    def _carry_out(self, order: Order) -> None:
        for launch in order.start:
            self._reaper.busy()
            attempt = RunningAttempt(launch, self._context)
            if self._context.shutdown.begun:
                attempt.stop("shutdown")
            with self._lock:
                if launch.key in self._attempts or launch.key in self._outcomes:
                    continue
                self._attempts[launch.key] = attempt
            self._pool.submit(attempt, len(self._attempts))
        with self._lock:
            for key in order.cancel:
                if key in self._attempts:
                    self._attempts[key].stop("cancel")
            for key in order.recorded:
                self._outcomes.pop(key, None)
        for key in self._saved.intersection(order.recorded):
            self._saved.remove(key)
            self._context.folder.forget(key)

    def _on_outcome(self, attempt: RunningAttempt, outcome: Outcome) -> None:
        with self._lock:
            attempt.wakeup = None
            del self._attempts[outcome.key]
            if outcome.attempt:
                self._outcomes[outcome.key] = outcome
            self._send(Notice(outcome=outcome))
            if self._first_agent_gone or self._context.shutdown.begun:
                self._wake()

    def _save(self) -> bool:
        """Put the unrecorded outcomes on disk. On a full one they stay in memory."""
        with self._lock:
            unsaved = [self._outcomes[key] for key in self._outcomes.keys() - self._saved]
        try:
            for outcome in unsaved:
                # With the folder gone, no agent will ever ask.
                with suppress(FileNotFoundError):
                    self._context.folder.save(outcome)
                self._saved.add(outcome.key)
        except OSError:
            return False
        return True

    def _send(self, notice: Notice) -> None:
        """Never blocks: a stuck agent must hold up no attempt."""
        if self._agent is None:
            return
        data = encode(notice)
        if not self._unsent:
            data = data[_send_some(self._agent, data) :]
            if data:
                self._epoll.modify(self._agent, select.EPOLLIN | select.EPOLLOUT)
        self._unsent += data

    def _flush(self) -> None:
        if self._agent:
            del self._unsent[: _send_some(self._agent, self._unsent)]
            if not self._unsent:
                self._epoll.modify(self._agent, select.EPOLLIN)

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b"\0")


def _send_some(agent: socket.socket, data: bytes | bytearray) -> int:
    try:
        return agent.send(data)
    except BlockingIOError:
        return 0
    except OSError:
        return len(data)  # the agent has gone, as the next read will show
