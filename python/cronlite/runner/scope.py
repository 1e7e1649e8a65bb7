"""The systemd scope that lets a runner outlive the agent's unit, and delegates a cgroup to it."""

import os
import subprocess
from contextlib import suppress

from cronlite.host import manager, systemd

_STOP_SECONDS = 30


def name_for(runner: str) -> str:
    return f"cronlite-runner-{runner}.scope"


def in_scope(name: str, command: list[str]) -> list[str]:
    """The command line that runs `command`, as the same process, in a new scope."""
    properties = ["Delegate=yes", "OOMPolicy=continue", f"TimeoutStopSec={_STOP_SECONDS}"]
    # Units stop in reverse: first the agent, then the jobs, then what the jobs may be using.
    if unit := systemd.own_service():
        properties.append(f"Before={unit}")
    if os.geteuid() == 0:
        properties += ["After=network.target local-fs.target remote-fs.target", "TasksMax=infinity"]
    return [
        "systemd-run",
        manager.flag(),
        "--scope",
        "--quiet",
        "--collect",
        "--slice=cronlite.slice",  # Where admins set limits for all jobs together.
        f"--unit={name}",
        "--description=cronlite jobs",
        *manager.property_flags(properties),
        "--",
        *command,
    ]


def is_stopping(name: str) -> bool | None:
    """Whether systemd is stopping the scope, or None if it gives no answer."""
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["systemctl", manager.flag(), "is-active", name]
        answer = subprocess.run(command, capture_output=True, timeout=5, check=False)
        return {b"active": False, b"deactivating": True}.get(answer.stdout.strip())
    return None


def journal_fields() -> list[str]:
    """Fields by which `journalctl -u` counts a runner's messages as the calling service's.

    OBJECT_PID would do for root, but only while that process lives.
    """
    unit = systemd.own_service()
    if unit is None:
        return []
    return [f"USER_UNIT={unit}" if systemd.under_user_manager() else f"OBJECT_SYSTEMD_UNIT={unit}"]
