"""Where an agent keeps its files. Paths are text, as pathlib would slow every command."""

import os
from typing import Literal, NamedTuple

from cronlite.errors import UnavailableError

SYSTEM_UNIT_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")


class Places(NamedTuple):
    """The folders of one agent: the system's, a user's, or all in one (`CRONLITE_HOME`)."""

    scope: Literal["system", "user", "home"]
    config_dir: str
    state_dir: str
    socket: str

    @classmethod
    def system(cls) -> "Places":
        return cls("system", "/etc/cronlite", "/var/lib/cronlite", "/run/cronlite/api.sock")

    @classmethod
    def user(cls) -> "Places":
        uid = os.geteuid()
        config = _own_folder("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        state = _own_folder("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        # `su` leaves XDG_RUNTIME_DIR unset or another user's, and without a login there is none.
        runtime = _own_folder("XDG_RUNTIME_DIR") or f"/run/user/{uid}"
        socket = f"{runtime if os.path.isdir(runtime) else state}/cronlite/api.sock"
        return cls("user", f"{config}/cronlite", f"{state}/cronlite", socket)

    @classmethod
    def home(cls, folder: str | os.PathLike[str]) -> "Places":
        folder = os.path.abspath(folder)
        return cls("home", folder, folder, f"{folder}/api.sock")

    @classmethod
    def find(cls, *, user: bool = False, as_guest: bool = False) -> "Places":
        """The places that the caller means. `user` insists on their own agent.

        One who needs only the socket goes `as_guest` to a system agent that gives others roles.
        """
        if folder := os.environ.get("CRONLITE_HOME"):
            return cls.home(folder)
        if user:
            return cls.user()
        if os.geteuid() == 0:
            return cls.system()
        own = cls.user()
        if os.path.exists(own.database):
            return own
        if as_guest and os.access(cls.system().socket, os.W_OK):
            return cls.system()
        if system_agent_installed():
            raise UnavailableError(
                "this host has a system agent, and you have no jobs of your own: "
                "use `sudo cronlite` for the system's jobs, or `cronlite --user` for yours"
            )
        return own

    @property
    def is_anothers(self) -> bool:
        """Whether the caller has no way to this agent's files, and so only its socket."""
        if self.scope == "system":
            return os.geteuid() != 0
        try:
            return os.geteuid() not in (0, os.stat(self.state_dir).st_uid) and not os.access(
                self.state_dir, os.W_OK, effective_ids=True
            )
        except OSError:
            return False

    @property
    def sockets(self) -> tuple[str, ...]:
        """Where the agent may listen: a user's may have started before they logged in."""
        return tuple(dict.fromkeys((self.socket, f"{self.state_dir}/api.sock")))

    @property
    def settings(self) -> str:
        return f"{self.config_dir}/config.toml"

    @property
    def jobs_dir(self) -> str:
        return f"{self.config_dir}/jobs.d"

    @property
    def database(self) -> str:
        return f"{self.state_dir}/cronlite.db"

    @property
    def logs(self) -> str:
        return f"{self.state_dir}/logs"

    @property
    def runners(self) -> str:
        return f"{self.state_dir}/runners"

    @property
    def token(self) -> str:
        return f"{self.state_dir}/token"

    @property
    def has_units(self) -> bool:
        if self.scope == "user":
            own_units = f"{os.path.dirname(self.config_dir)}/systemd/user"
            return _has_unit((own_units, "/usr/lib/systemd/user"))
        return self.scope == "system" and system_agent_installed()

    @property
    def start_command(self) -> str:
        """What starts this agent: for good if its units are installed, else in the foreground."""
        user = " --user" if self.scope == "user" else ""
        return f"systemctl{user} enable --now cronlite" if self.has_units else "cronlite start"

    def log(self, run_id: int, attempt: int) -> str:
        """An attempt's log file. Folders of a thousand runs stay quick to list and to empty."""
        return f"{self.logs}/{run_id // 1000}/{run_id}-{attempt}.log"


def system_agent_installed() -> bool:
    return _has_unit(SYSTEM_UNIT_FOLDERS)


def _has_unit(folders: tuple[str, ...]) -> bool:
    return any(os.path.exists(f"{folder}/cronlite.service") for folder in folders)


def _own_folder(variable: str) -> str | None:
    """The folder that an XDG variable names, unless it is relative or another user's."""
    folder = os.environ.get(variable, "")
    if not os.path.isabs(folder):
        return None
    try:
        return folder if os.stat(folder).st_uid == os.geteuid() else None
    except FileNotFoundError:
        return folder
    except OSError:
        return None
