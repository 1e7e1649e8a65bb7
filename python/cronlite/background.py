"""Work that goes on beside the event loop: blocking calls on threads, and unawaited tasks."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class Background:
    def __init__(self, name: str, threads: int = 1) -> None:
        self._name = name
        self.threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._tasks: set[asyncio.Task[object]] = set()

    async def in_thread(self, work: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self.threads, work, *arguments)

    def start(self, work: Coroutine[object, object, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def close(self, *, join_threads: bool = True) -> None:
        """Cancel the tasks, and the calls that no thread has begun."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.threads.shutdown(join_threads, cancel_futures=True)

    def _finished(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logging.getLogger("cronlite").error("a task of %s failed", self._name, exc_info=error)
