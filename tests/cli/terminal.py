"""Running a command with a real terminal for its output."""

import os
import pty
from contextlib import suppress


def on_terminal(home, *arguments, **env):
    """All that the terminal was sent."""
    ours, theirs = pty.openpty()
    env = {**home.env, "TERM": "xterm", "NO_COLOR": "", **env}
    process = home.spawn(*arguments, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    received = b""
    with suppress(OSError):  # How Linux says that the other end has closed.
        while chunk := os.read(ours, 65536):
            received += chunk
    os.close(ours)
    process.wait()
    return received.decode().replace("\r\n", "\n")
