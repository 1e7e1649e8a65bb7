"""Work that goes on beside the event loop: blocking calls on threads, and unawaited tasks."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_THREAD_RETRY = 0.2


class Background:
    def __init__(self, name: str, threads: int = 1) -> None:
        self._name = name
        self._closed = False
        self.threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._tasks: set[asyncio.Task[object]] = set()

    async def in_thread(self, work: Callable[..., Result], *arguments: object) -> Result:
        """While the host has no thread to spare, this waits for one."""
        result: Future[Result] = Future()
        taken = threading.Lock()

        def once() -> None:
            if taken.acquire(blocking=False) and result.set_running_or_notify_cancel():
                try:
                    result.set_result(work(*arguments))
                except BaseException as error:
                    result.set_exception(error)

        ended = asyncio.wrap_future(result)
        try:
            while not taken.locked():
                try:
                    self.threads.submit(once)
                    break
                except RuntimeError:
                    if self._closed:
                        raise
                    # The call is queued all the same, and may be taken by a thread that is there.
                    await asyncio.wait([ended], timeout=_THREAD_RETRY)
            return await ended
        finally:
            ended.cancel()

    def start(self, work: Coroutine[object, object, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def close(self, *, join_threads: bool = True) -> None:
        """Cancel the tasks, and the calls that no thread has begun."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._closed = True
        self.threads.shutdown(join_threads, cancel_futures=True)

    def _finished(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logging.getLogger("cronlite").error("a task of %s failed", self._name, exc_info=error)
