"""The least that a hop can cost under cronlite's promises: their system calls, and no scheduler.

Each start is one row in a durable commit, and two lines in the journal. The command is the child
of a second process, which would outlive the first, and has a fresh cgroup where the host gives one.
"""

import os
import socket
import sqlite3
from contextlib import closing

from cronlite._core import _start_process
from cronlite.host import journal
from cronlite.host.cgroups import unified_tree
from cronlite.host.systemd import own_cgroup, systemd_running
from cronlite.runner.descendants import read_kernel_file

ENVIRONMENT = [f"{name}={value}" for name, value in os.environ.items()]


def run_chain(commands, database):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if (pid := os.fork()) == 0:
        try:
            ours.close()
            _start_each(theirs)
        finally:
            os._exit(0)
    theirs.close()
    with ours, closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        db.execute("CREATE TABLE IF NOT EXISTS starts (command)")
        logs = systemd_running()
        for command in commands:
            ours.send(command.encode())
            db.execute("INSERT INTO starts VALUES (?)", (command,))
            ours.send(b"release")
            for event in ("succeeded", "started") if logs else ():
                journal.send({"MESSAGE": event})
            assert ours.recv(64) == b"0"
    os.waitpid(pid, 0)


def _start_each(channel):
    folder = systemd_running() and f"{unified_tree()}{own_cgroup()}/attempt"
    null = os.open(os.devnull, os.O_RDWR)
    while command := channel.recv(4096).decode():
        if folder:
            os.mkdir(folder)
        cgroup = os.open(folder, os.O_PATH) if folder else None
        child = _start_process(
            stdin=null,
            output=null,
            folder="/",
            folder_optional=False,
            user=None,
            programs=["/bin/sh"],
            argv=["sh", "-c", command],
            env=ENVIRONMENT,
            cgroup=cgroup,
        )
        channel.recv(64)
        child.release()
        _, status = os.waitpid(child.pid, 0)
        if folder:
            read_kernel_file(f"{folder}/cpu.stat")
        channel.send(b"%d" % status)
        if folder:
            os.close(cgroup)
            os.rmdir(folder)
