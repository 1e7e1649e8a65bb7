"""The systemd scope that lets a runner outlive the agent's unit and gives it a cgroup to divide."""

import os
import shutil
import subprocess
from contextlib import suppress

from cronlite.accounts import user_name

_STOP_SECONDS = 30


def systemd_running() -> bool:
    return os.path.isdir("/run/systemd/system")


def lingers(user: str) -> bool:
    """Whether the user's services start at boot and go on after their logout."""
    return os.path.exists(f"/var/lib/systemd/linger/{user}")


def scope_problem() -> str | None:
    """Why systemd cannot give this user's runner a scope, or None if it can."""
    if not systemd_running() or not shutil.which("systemd-run"):
        return "systemd is not running on this host"
    uid = os.geteuid()
    if uid == 0:
        return None
    # A manager that does not linger stops at logout, and would take a detached agent's jobs along.
    lasts = _under_user_manager() or lingers(user_name(uid))
    if not (lasts and os.path.exists(f"{runtime_folder()}/systemd/private")):
        return "your systemd user manager does not stay running: run `loginctl enable-linger`"
    return None


def in_scope(name: str, command: list[str]) -> list[str]:
    """The command line that runs `command`, as the same process, in a new scope."""
    properties = ["Delegate=yes", "OOMPolicy=continue", f"TimeoutStopSec={_STOP_SECONDS}"]
    # Units stop in reverse: first the agent, then the jobs, then what the jobs may be using.
    if unit := _own_service():
        properties.append(f"Before={unit}")
    if os.geteuid() == 0:
        properties += ["After=network.target local-fs.target remote-fs.target", "TasksMax=infinity"]
    return [
        "systemd-run",
        _manager(),
        "--scope",
        "--quiet",
        "--collect",
        f"--unit={name}",
        "--description=cronlite jobs",
        *(f"--property={setting}" for setting in properties),
        "--",
        *command,
    ]


def is_stopping(name: str) -> bool | None:
    """Whether systemd is stopping the scope, or None if it gives no answer."""
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["systemctl", _manager(), "is-active", name]
        answer = subprocess.run(command, capture_output=True, timeout=5, check=False)
        return {b"active": False, b"deactivating": True}.get(answer.stdout.strip())
    return None


def journal_fields() -> list[str]:
    """Fields by which `journalctl -u` counts a runner's messages as the calling service's.

    OBJECT_PID would do for root, but only while that process lives.
    """
    unit = _own_service()
    if unit is None:
        return []
    return [f"USER_UNIT={unit}" if _under_user_manager() else f"OBJECT_SYSTEMD_UNIT={unit}"]


def runtime_folder() -> str:
    return "/run" if os.geteuid() == 0 else f"/run/user/{os.geteuid()}"


def own_cgroup() -> str:
    """The caller's place in the cgroup v2 tree, or else in systemd's v1 tree."""
    with suppress(OSError), open("/proc/self/cgroup") as file:
        places = dict(line.rstrip("\n").split(":", 2)[1:] for line in file)
        return places.get("") or places.get("name=systemd", "")
    return ""


def _own_service() -> str | None:
    units = [part for part in own_cgroup().split("/") if part.endswith((".service", ".scope"))]
    return units[-1] if units and units[-1].endswith(".service") else None


def _under_user_manager() -> bool:
    return f"/user@{os.geteuid()}.service/" in own_cgroup()


def _manager() -> str:
    return "--system" if os.geteuid() == 0 else "--user"
