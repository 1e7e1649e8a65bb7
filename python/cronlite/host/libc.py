"""The few system calls that Python lacks, or that some builds of it leave out."""

import ctypes
import os
import signal

_MFD_CLOEXEC = 1
_PR_SET_CHILD_SUBREAPER = 36

# None of these calls waits, so they keep the GIL.
_libc = ctypes.PyDLL(None, use_errno=True)


def adopt_orphans() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)


def memfd_create(name: str) -> int:
    """conda's Python has no `os.memfd_create`."""
    descriptor: int = _libc.memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), f"memfd_create: {os.strerror(number)}")
    return descriptor


def restore_default(number: signal.Signals) -> None:
    """Reset a signal's action. `signal.signal` prints an error if the signal is just arriving."""
    _libc.signal(int(number), None)
