"""The watcher process. Only an agent starts it, with a socket as its standard input.

All that it needs is imported before it becomes the job's user, who may not be able to read it.
"""

import asyncio
import signal
import socket
import sys

from cronlite.errors import InvalidError
from cronlite.host.libc import become_keeping_leases
from cronlite.host.users import Account
from cronlite.watcher.messages import WatcherNotice, encode
from cronlite.watcher.server import serve


def main(user: str = "") -> None:
    connection = socket.socket(fileno=0)
    # The kernel sends this when a writer opens a file in the moment that a lease is held on it.
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        account = Account.named(user) if user else Account.own()
        if account.credentials:
            become_keeping_leases(*account.credentials)
    except (InvalidError, OSError) as error:
        connection.sendall(
            encode(WatcherNotice(refusal=f"cannot look for files as {user}: {error}"))
        )
    else:
        asyncio.run(serve(connection, account))


if __name__ == "__main__":
    main(*sys.argv[1:])
