"""Reading, as root, a file that belongs to no one job, on a path that other users may control."""

import errno
import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import PurePath
from typing import NamedTuple

from cronlite.path_ownership import first_shared


class Pinned(NamedTuple):
    path: str
    """What to open. No other user can make it lead elsewhere."""
    shared: bool
    """Whether another user chose the file."""


@contextmanager
def pinned(path: str) -> Iterator[Pinned]:
    """Raises PermissionError unless whoever controls `path` could read the file themselves."""
    shared = first_shared(path) if os.geteuid() == 0 else None
    if shared is None:
        yield Pinned(path, shared=False)
        return
    entry, control = shared
    top = PurePath(os.path.realpath(os.path.dirname(entry)), os.path.basename(entry))
    real = PurePath(os.path.realpath(path))
    # The folders above theirs are root's choice, so they need not be open to that user.
    start = top if real.is_relative_to(top) else PurePath("/")
    names = [str(start), *real.relative_to(start).parts]
    groups = _groups(control)
    with ExitStack() as stack:
        descriptor = None
        for left, name in zip(reversed(range(len(names))), names, strict=True):
            # Each step is judged by its descriptor, so swapping in a link gains nothing.
            descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
            right = stat.S_IXOTH if left else stat.S_IROTH
            if not _allows(descriptor, control.st_uid, groups, right):
                cause = f"others can change {entry}, and it leads to a file that they may not read"
                raise PermissionError(errno.EACCES, cause)
        yield Pinned(f"/proc/self/fd/{descriptor}", shared=True)


def _groups(control: os.stat_result) -> list[int]:
    """The groups that everyone who can change this entry is in."""
    if control.st_uid == 0:
        return [] if control.st_mode & stat.S_IWOTH else [control.st_gid]
    with suppress(KeyError):
        owner = pwd.getpwuid(control.st_uid)
        return os.getgrouplist(owner.pw_name, owner.pw_gid)
    return []


def _allows(descriptor: int, uid: int, groups: list[int], right: int) -> bool:
    status = os.fstat(descriptor)
    if stat.S_ISLNK(status.st_mode):
        return False
    if uid and status.st_uid == uid:
        return True
    # With an access control list, the group's bits are only the most that any entry gives.
    with suppress(OSError):
        os.getxattr(f"/proc/self/fd/{descriptor}", "system.posix_acl_access")
        return status.st_mode & (right << 3 | right) == right << 3 | right
    return bool(status.st_mode & (right << 3 if status.st_gid in groups else right))
