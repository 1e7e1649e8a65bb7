"""Whether another user could change what a path leads to."""

import os
import stat
from collections.abc import Iterable, Iterator

from cronlite.accounts import user_name


def ways_to_replace(paths: Iterable[str], risk: str, *, listed: str | None = None) -> Iterator[str]:
    """How anyone but root and this process's user could change these files, each with its remedy.

    `listed` is a folder whose every file is used, so that adding one is as bad as changing one.
    """
    for path in _with_parents(paths):
        try:
            status = os.lstat(path)
        except OSError as error:
            yield f"{path}: cannot be read: {error.strerror}"
            continue
        is_link = stat.S_ISLNK(status.st_mode)
        # In a sticky folder such as /tmp, others can replace only what they own.
        if is_link and not os.stat(os.path.dirname(path)).st_mode & stat.S_ISVTX:
            continue
        sticky = status.st_mode & stat.S_ISVTX and stat.S_ISDIR(status.st_mode)
        harmless = is_link or (sticky and not (listed and os.path.samefile(path, listed)))
        if status.st_uid not in (0, os.geteuid()):
            remedy = f"chown {'-h ' * is_link}{user_name(os.geteuid())} {path}"
            yield f"{path}: belongs to {user_name(status.st_uid)}, {risk}; run `{remedy}`"
        elif status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not harmless:
            yield f"{path}: others can write to it, {risk}; run `chmod go-w {path}`"


def _with_parents(paths: Iterable[str]) -> Iterable[str]:
    """Every folder, link and file that the kernel passes on its way, each by its real name."""
    met: dict[str, None] = {}
    done = set()
    ahead = [os.path.join(os.getcwd(), path) if path[:1] != "/" else path for path in paths]
    while ahead:
        if (path := ahead.pop()) in done:
            continue
        done.add(path)
        parent, name = os.path.split(path)
        folder = os.path.realpath(parent)
        real = os.path.normpath(os.path.join(folder, name))
        ahead.append(parent)
        if real not in met and os.path.islink(real):
            ahead.append(os.path.join(folder, os.readlink(real)))
        met[real] = None
    return met
