"""Looking at paths without hanging on a filesystem that does not answer."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

_STALL_SECONDS = 1.5
_threads = threading.Semaphore(32)
"""A thread that hangs cannot be stopped, only left behind, so their number is bounded."""

T = TypeVar("T")
R = TypeVar("R")


def map_until_stalled(look: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`look(item)` for each item in turn, up to the first that stalls."""
    results: list[R] = []
    errors: list[Exception] = []

    def work() -> None:
        try:
            for item in items:
                results.append(look(item))
        except Exception as error:
            errors.append(error)
        finally:
            _threads.release()

    if not _threads.acquire(blocking=False):
        return []
    thread = threading.Thread(target=work, name="paths", daemon=True)
    try:
        thread.start()
    except RuntimeError:  # the host has no thread to spare
        _threads.release()
        return []
    done = -1
    while thread.is_alive() and done < (done := len(results)):
        thread.join(_STALL_SECONDS)
    if errors:
        raise errors[0]
    return results[:]
