"""The threads on which folders are read: a few, and one more for each reading that is slow."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from cronlite.background import Background

Result = TypeVar("Result")

_AT_ONCE = 16
_SLOW_AFTER = 0.1
_MOST_THREADS = 100_000


class ReaderThreads:
    def __init__(self) -> None:
        self._threads = Background("readers", _MOST_THREADS)
        self._places = asyncio.Semaphore(_AT_ONCE)

    async def start(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Returns when the work is done, or has turned out slow and given up its place."""
        async with self._places:
            done = asyncio.ensure_future(self._threads.in_thread(work))
            await asyncio.wait([done], timeout=_SLOW_AFTER)
        return done
