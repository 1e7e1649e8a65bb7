"""The runner process. Only an agent starts it.

All of cronlite that it needs is imported here, so the package can be upgraded under it.
"""

import gc
import os
import resource
import signal
import sys
import threading
import traceback

import msgspec

from cronlite.runner.messages import Setup
from cronlite.runner.server import RunnerServer

_DESCRIPTORS_PER_WORKER = 10
_STACK_BYTES = 1024 * 1024


def main() -> None:
    setup = msgspec.json.decode(sys.argv[1], type=Setup)
    _reset_what_jobs_inherit()
    _allow_descriptors(64 + setup.workers * _DESCRIPTORS_PER_WORKER)
    threading.stack_size(_STACK_BYTES)
    threading.excepthook = _exit_on_thread_error
    gc.freeze()
    RunnerServer(setup).serve()


def _reset_what_jobs_inherit() -> None:
    """A job must not see whether the agent was started under `nohup`, or with an odd umask."""
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # subprocess restores the two that Python ignores for its own sake.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    # Unlike an ignored signal, a handled one is back to its default in a child.
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)


def _allow_descriptors(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard), hard))


def _exit_on_thread_error(failure: threading.ExceptHookArgs) -> None:
    """The agent recovers from a dead runner, but would wait for ever on a dead worker thread."""
    try:
        traceback.print_exception(failure.exc_value)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
