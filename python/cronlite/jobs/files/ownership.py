"""Whether anyone but root could have written a file whose commands root is to run."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from cronlite.accounts import user_name
from cronlite.jobs.errors import FileProblem
from cronlite.places import Places

_RISK = "so they could run commands as root"


def writable_by_others(paths: Iterable[str], places: Places) -> list[FileProblem]:
    """Each of these files, and each folder or link on the way to them, that others can change."""
    if places.scope != "system" and os.geteuid() != 0:
        return []
    # Whoever owns the state folder, or can swap it, already commands the agent.
    exempt = set(_with_parents([places.state_dir]))
    trusted = {0}
    with suppress(OSError):
        trusted.add(os.stat(places.state_dir).st_uid)
    found = (_problem(path, trusted) for path in _with_parents(paths) if path not in exempt)
    return list(dict.fromkeys(filter(None, found)))


def _with_parents(paths: Iterable[str]) -> Iterable[str]:
    """Whoever can write a folder above a file, or above a link on the way to it, can swap it."""
    seen: dict[str, None] = {}
    ahead = [os.path.join(os.getcwd(), path) if path[:1] != "/" else path for path in paths]
    while ahead:
        path = ahead.pop()
        if path in seen:
            continue
        seen[path] = None
        ahead.append(os.path.dirname(path))
        if os.path.islink(path):
            folder = os.path.realpath(os.path.dirname(path))
            ahead.append(os.path.join(folder, os.readlink(path)).rstrip("/") or "/")
    return seen


def _problem(path: str, trusted: set[int]) -> FileProblem | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None  # Reading the file will name the cause.
    is_link = stat.S_ISLNK(status.st_mode)
    path = path if is_link else os.path.realpath(path)
    # In a sticky folder such as /tmp, others can add files but not replace them. jobs.d reads all.
    sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    harmless = is_link or (sticky and os.path.basename(path) != "jobs.d")
    if status.st_uid not in trusted:
        cure = f"run `chown{' -h' * is_link} root {path}`, or use a copy in a folder of root's"
        return FileProblem(
            path, None, None, f"belongs to {user_name(status.st_uid)}, {_RISK}; {cure}"
        )
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not harmless:
        return FileProblem(
            path, None, None, f"others can write to it, {_RISK}; run `chmod go-w {path}`"
        )
    return None
