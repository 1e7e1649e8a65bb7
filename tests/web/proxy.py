"""A bad connection between the browser and an agent: slow, stalled or cut."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    """Listens on `port`, and passes everything to and from a loopback port until told otherwise."""

    def __init__(self, target):
        self.target = target
        self.latency = 0
        """Seconds for which each piece of a request is held back."""
        self.sent = []
        """Each piece of a request that the browser has sent."""
        self._flowing = threading.Event()
        self._flowing.set()
        self._is_cut = False
        self._doomed = None
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_thread(self._accept)

    def stall(self):
        """Pass nothing on, and close nothing. What was sent arrives after `mend`."""
        self._flowing.clear()

    def cut(self):
        """Close every connection, and each new one."""
        self._is_cut = True
        _hang_up(*self._sockets)

    def lose_answers(self, marker):
        """Deliver each request that holds the bytes `marker`, and hang up on its answer."""
        self._doomed = marker

    def mend(self):
        self.latency, self._is_cut, self._doomed = 0, False, None
        self._flowing.set()

    def close(self):
        self.cut()
        self._flowing.set()
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _in_thread(self._serve, self._listener.accept()[0])

    def _serve(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self.target)) as far:
            self._sockets |= {near, far}
            doomed = threading.Event()
            if not self._is_cut:
                answers = _in_thread(self._pass_answers, far, near, doomed)
                self._pass_requests(near, far, doomed)
                answers.join()
            self._sockets -= {near, far}

    def _pass_requests(self, near, far, doomed):
        with suppress(OSError):
            while data := near.recv(65536):
                self.sent.append(data)
                if self._doomed and self._doomed in data:
                    doomed.set()
                time.sleep(self.latency)
                self._flowing.wait()
                far.sendall(data)
        _hang_up(near, far)

    def _pass_answers(self, far, near, doomed):
        with suppress(OSError):
            while (data := far.recv(65536)) and not doomed.is_set():
                self._flowing.wait()
                near.sendall(data)
        self._flowing.wait()
        _hang_up(near, far)


def _in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
