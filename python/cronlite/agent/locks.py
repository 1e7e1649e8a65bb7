"""Who may write the store. The locks are the kernel's, so a dead holder's are free at once.

The state folder is locked as well as store.lock, because people delete lock files.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from cronlite.errors import ConflictError, UnavailableError
from cronlite.places import Places

_RETRY_EVERY = 0.01
_MOMENT = 0.2
_GIVING_WAY = 2
_HANDOVER = 60


class StoreBusyError(UnavailableError):
    """Someone else holds the store, most likely an agent that will answer on the socket."""


@contextmanager
def hold_store(places: Places, *, as_agent: bool) -> Iterator[None]:
    """Be the store's one writer. An agent refuses a second agent, and displaces all others."""
    with ExitStack() as stack:
        try:
            os.makedirs(places.state_dir, 0o700, exist_ok=True)
            agent_lock, store_lock = (
                _open(stack, f"{places.state_dir}/{name}.lock") for name in ("agent", "store")
            )
            folder = _open(stack, places.state_dir, os.O_RDONLY)
        except OSError as error:
            raise UnavailableError(
                f"cannot keep state in {places.state_dir}: {error.strerror}"
            ) from error
        running = ConflictError(
            f"an agent is already running on {places.state_dir}; see `cronlite status`"
        )
        if not as_agent:
            locked = _lock(store_lock, _MOMENT) and _lock(folder, _MOMENT)
        elif _lock(agent_lock, _MOMENT):
            locked = _lock(store_lock, _HANDOVER, lambda: _ask_to_give_way(places))
            if locked and not _lock(folder, _GIVING_WAY, lambda: _ask_to_give_way(places)):
                raise running
        else:
            raise running
        if not locked:
            raise StoreBusyError(f"another process holds the store in {places.state_dir}")
        yield


def is_held(places: Places) -> bool:
    """Whether anyone holds the store now. Asking starts nothing and makes no file."""
    for path in (places.state_dir, f"{places.state_dir}/store.lock"):
        try:
            with ExitStack() as stack:
                fcntl.flock(_open(stack, path, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass  # There is no store yet, or reading it will name the cause.
    return False


@contextmanager
def give_way_requests(places: Places) -> Iterator[int]:
    """A descriptor that becomes readable when an agent wants the store."""
    with suppress(FileExistsError):
        os.mkfifo(_fifo(places), 0o600)
    # Opened for writing too, so that it never reads as ended.
    descriptor = os.open(_fifo(places), os.O_RDWR | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _ask_to_give_way(places: Places) -> None:
    with suppress(OSError):  # Nobody listens: the holder is a command that ends by itself.
        descriptor = os.open(_fifo(places), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(descriptor, b"!")
        finally:
            os.close(descriptor)


def _fifo(places: Places) -> str:
    return f"{places.state_dir}/give-way"


def _open(stack: ExitStack, path: str, flags: int = os.O_CREAT | os.O_RDWR) -> int:
    descriptor = os.open(path, flags, 0o600)
    stack.callback(os.close, descriptor)
    return descriptor


def _lock(descriptor: int, patience: float, meanwhile: Callable[[], None] = lambda: None) -> bool:
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        meanwhile()
        time.sleep(_RETRY_EVERY)
