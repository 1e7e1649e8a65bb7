"""Errors that only say that the host lacks something just now."""

import errno
import time
from collections.abc import Callable
from typing import TypeVar

SHORTAGES = frozenset({errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE})

_RETRY_SECONDS = 0.02

T = TypeVar("T")


def retry_in_shortage(seconds: float, call: Callable[..., T], *arguments: object) -> T:
    """`call(*arguments)`, tried again for this long while it fails by a shortage."""
    deadline = None
    while True:
        try:
            return call(*arguments)
        except OSError as error:
            deadline = deadline or time.monotonic() + seconds
            if error.errno not in SHORTAGES or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_SECONDS)
