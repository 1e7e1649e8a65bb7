"""The service and socket units of the system's agent or a user's: their text and their place."""

import os
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

from cronlite.errors import ConflictError, UnavailableError
from cronlite.host import systemd
from cronlite.host.systemd import lingers, systemd_running
from cronlite.places import Places

SERVICE, SOCKET = "cronlite.service", "cronlite.socket"
NAMES = (SERVICE, SOCKET)

_MANAGER_WAIT_SECONDS = 20
_TEMPLATES = Path(__file__).with_name("unit_files")
_TEMPLATE_PYTHON = "/usr/bin/python3"
_HEADER = "# Written by `cronlite install`, which overwrites it. Change it with `systemctl edit`.\n"


def render(name: str, python: str, *, user: bool) -> str:
    """A unit's text, for the interpreter at the path `python`."""
    if not python.isprintable() or set(python) & set("\"'\\"):
        raise ConflictError(
            f"systemd runs no program with a quote, backslash or control code in its path, "
            f"as {python} has: install cronlite in another folder"
        )
    template = (_TEMPLATES / "user" if user else _TEMPLATES) / name
    return template.read_text().replace(_TEMPLATE_PYTHON, _quoted(python))


class Units:
    """cronlite's units under one service manager."""

    def __init__(self, *, user: bool) -> None:
        self.user = user
        self.places = Places.user() if user else Places.system()
        self.systemctl = "systemctl --user" if user else "systemctl"
        self.journalctl = "journalctl --user" if user else "journalctl"

    def install(self) -> list[Path]:
        """Make the units run this interpreter. Returns the files that this changed."""
        self._require_access("install")
        systemd.require_extra()
        for name in NAMES:
            self._require_written_by_install(self._folder / name)
        changed = [self._folder / name for name in NAMES if self._write_unit(name)]
        for folder in (self.places.config_dir, self.places.jobs_dir):
            os.makedirs(folder, 0o755, exist_ok=True)
        self._reload()
        return changed

    def uninstall(self) -> list[Path]:
        """Stop the agent and take its units away. Returns the files that this removed."""
        self._require_access("uninstall")
        paths = [self._folder / name for name in NAMES if (self._folder / name).exists()]
        if not paths and self._packaged(SERVICE).exists():
            raise ConflictError(
                f"{self._packaged(SERVICE)} belongs to a package: remove the package, "
                f"or turn the agent off with `{self.systemctl} disable --now {SOCKET} {SERVICE}`"
            )
        for path in paths:
            self._require_written_by_install(path)
        if paths:
            names = [path.name for path in paths]
            if self.manager_running():
                self._systemctl_or_fail("stop", *names)
                self._systemctl("reset-failed", *names)
                self._systemctl_or_fail("disable", *names)
            for path in paths:
                # With no manager running, the links that `enable` made are still there.
                for link in self._folder.glob(f"*.wants/{path.name}"):
                    link.unlink()
                path.unlink()
            self._reload()
        return paths

    def properties(self, name: str) -> dict[str, str]:
        """What `systemctl show` says of a unit; nothing if the manager cannot be reached."""
        return _assignments(self._systemctl("show", name).stdout)

    def manager_running(self) -> bool:
        """A user's manager runs only while they are logged in, or linger."""
        return self._systemctl("show", "--property=Version").returncode == 0

    def is_current(self, name: str, path: str) -> bool:
        """Whether the unit file at `path` is what `install` would write now."""
        return Path(path).read_text().removeprefix(_HEADER) == self._text(name)

    @cached_property
    def _folder(self) -> Path:
        if not self.user:
            return Path("/etc/systemd/system")
        # The manager uses its own environment, which need not be the caller's.
        config = _assignments(self._systemctl("show-environment").stdout).get("XDG_CONFIG_HOME")
        return Path(config or Path.home() / ".config", "systemd/user")

    def _packaged(self, name: str) -> Path:
        return Path("/usr/lib/systemd", "user" if self.user else "system", name)

    def _text(self, name: str) -> str:
        text = render(name, sys.executable, user=self.user)
        if self.user and name == SERVICE:
            text = text.replace("[Service]\n", "[Service]\n" + _xdg_settings())
        return text

    def _write_unit(self, name: str) -> bool:
        path, packaged = self._folder / name, self._packaged(name)
        if packaged.exists() and self.is_current(name, str(packaged)):
            # A copy would hide the units of the package's later versions.
            copied = path.exists()
            path.unlink(missing_ok=True)
            return copied
        if path.exists() and self.is_current(name, str(path)):
            return False
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{name}.new")
        draft.write_text(_HEADER + self._text(name))
        draft.chmod(0o644)
        draft.replace(path)
        return True

    def _require_access(self, verb: str) -> None:
        if not systemd_running():
            raise UnavailableError(
                f"cannot {verb} units, as systemd is not running on this host: "
                "run `cronlite start` under the supervisor that it has"
            )
        if not self.user and os.geteuid() != 0:
            raise ConflictError(
                f"only root can {verb} the system's agent: run `sudo {sys.executable} -m cronlite "
                f"{verb}`, or `cronlite {verb} --user` for your own"
            )

    def _require_written_by_install(self, path: Path) -> None:
        if path.is_char_device():
            raise ConflictError(f"{path} is masked: run `{self.systemctl} unmask {path.name}`")
        if path.exists() and not path.read_bytes().startswith(_HEADER.encode()):
            raise ConflictError(f"{path} was not written by `cronlite install`: move it away first")

    def _reload(self) -> None:
        if self.manager_running():
            self._systemctl_or_fail("daemon-reload")

    def _systemctl_or_fail(self, *arguments: str) -> None:
        if (result := self._systemctl(*arguments)).returncode:
            command = " ".join((self.systemctl, *arguments))
            raise UnavailableError(f"`{command}` failed: {result.stderr.strip()}")

    def _systemctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        # Under `su` the session's variables are missing, or another user's.
        session = {"XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"}
        return subprocess.run(
            [*self.systemctl.split(), "--no-ask-password", *arguments],
            env={"PATH": os.defpath, **session},
            capture_output=True,
            text=True,
            errors="replace",
        )


def try_to_linger(user: str) -> bool:
    """Turn lingering on, if this host lets users do that for themselves."""
    if not lingers(user):
        subprocess.run(
            ["loginctl", "--no-ask-password", "enable-linger", user], capture_output=True
        )
    # That starts the user's manager, but does not wait until `systemctl --user` can reach it.
    deadline = time.monotonic() + _MANAGER_WAIT_SECONDS
    while lingers(user) and not Units(user=True).manager_running() and time.monotonic() < deadline:
        time.sleep(0.05)
    return lingers(user)


def _xdg_settings() -> str:
    """Lines that lead the agent to the caller's XDG folders, where they are not the usual ones."""
    places, home = Places.user(), Path.home()
    folders = (
        ("XDG_CONFIG_HOME", Path(places.config_dir).parent, home / ".config"),
        ("XDG_STATE_HOME", Path(places.state_dir).parent, home / ".local/state"),
    )
    return "".join(
        f"Environment={_quoted(f'{variable}={folder}')}\n"
        for variable, folder, usual in folders
        if folder != usual
    )


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _assignments(lines: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in lines.splitlines() if "=" in line)
