"""Whether anything listens on a unix socket. Connecting to find out could start the service."""

import os

_ACCEPTING = b"00010000"


def is_listened_at(path: str) -> bool:
    if not os.path.exists(path):
        return False
    with open("/proc/net/unix", "rb") as table:
        rows = (line.rstrip(b"\n").split(maxsplit=7) for line in table)
        return any(row[7:] == [os.fsencode(path)] and row[3] == _ACCEPTING for row in rows)
