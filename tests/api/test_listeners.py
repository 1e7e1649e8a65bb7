"""Which TCP addresses an agent listens on, as the kernel lists them."""

import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

LISTENING = "0A"


def listening(home):
    own = set()
    for descriptor in Path(f"/proc/{home.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            own.add(os.readlink(descriptor))
    tables = Path(f"/proc/{home.process.pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == LISTENING and f"socket:[{row[9]}]" in own]


def test_tcp_is_off_unless_asked_for(agent):
    assert listening(agent) == []


def test_the_port_is_on_loopback_alone(shared):
    [loopback] = struct.unpack("=I", socket.inet_aton("127.0.0.1"))
    port = int(shared.url.rpartition(":")[2])
    assert listening(shared) == [f"{loopback:08X}:{port:04X}"]
