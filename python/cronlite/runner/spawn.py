"""Turns a launch into a process: its user, folder, environment and priority."""

import errno
import os
import pwd
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cronlite.errors import InvalidError
from cronlite.jobs.checks.programs import STANDARD_PATH, find_program
from cronlite.jobs.files.env_file import read_env_file
from cronlite.runner.descendants import SPAWN_LOCK, Descendants
from cronlite.runner.messages import Launch

_NOT_EXECUTABLE = "it must be executable by the job's user"
_LOCALE_FILES = ("/etc/locale.conf", "/etc/default/locale")


class Account(NamedTuple):
    name: str
    home: str
    uid: int
    gid: int | None = None
    groups: list[int] | None = None
    """With `gid`, set only for another user than the runner's own."""

    @classmethod
    def own(cls) -> "Account":
        uid = os.geteuid()
        try:
            entry = pwd.getpwuid(uid)
        except KeyError:  # usual in containers
            return cls(str(uid), os.environ.get("HOME", "/"), uid)
        return cls(entry.pw_name, entry.pw_dir, uid)

    @classmethod
    def named(cls, user: str) -> "Account":
        try:
            entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
        except (KeyError, OverflowError):
            raise InvalidError(f"there is no user {user!r} on this host") from None
        if entry.pw_uid == os.geteuid():
            return cls(entry.pw_name, entry.pw_dir, entry.pw_uid)
        if os.geteuid() != 0:
            raise InvalidError(f"only an agent run by root can run a job as {user!r}")
        groups = os.getgrouplist(entry.pw_name, entry.pw_gid)
        return cls(entry.pw_name, entry.pw_dir, entry.pw_uid, entry.pw_gid, groups)

    def give(self, descriptor: int) -> None:
        """Let this user open the file or pipe again by name, as `> /dev/stderr` does."""
        if self.gid is not None:
            os.fchown(descriptor, self.uid, self.gid)


class Defaults(NamedTuple):
    """What a job gets unless it says otherwise. None of it depends on who started the agent."""

    account: Account
    language: str

    @classmethod
    def of_host(cls) -> "Defaults":
        for path in _LOCALE_FILES:
            with suppress(InvalidError, KeyError):
                return cls(Account.own(), read_env_file(path)["LANG"])
        return cls(Account.own(), "C.UTF-8")


class Spawner:
    """Starts an attempt's command and its check. What stands in the way is an `InvalidError`."""

    def __init__(self, launch: Launch, defaults: Defaults, result_path: str) -> None:
        self._launch = launch
        self.account = account = Account.named(launch.user) if launch.user else defaults.account
        self._folder = self._locate(launch.working_dir or "~", account.home)
        if not os.path.isdir(self._folder):
            if launch.working_dir:
                raise InvalidError(f"working_dir {self._folder} is not a folder, or out of reach")
            self._folder = "/"  # accounts such as `nobody` have a home that does not exist
        self.secrets = (
            read_env_file(self._locate(launch.env_file, self._folder)) if launch.env_file else {}
        )
        self._env = self._environment(defaults.language, result_path)

    def spawn(
        self, command: str | Sequence[str], stdin: int, output: int, descendants: Descendants
    ) -> int:
        """Start `command` in a session of its own, and return its process id."""
        argv = [self._launch.shell, "-c", command] if isinstance(command, str) else [*command]
        program = self._find_program(argv[0])
        own_nice = 0 if self._launch.nice is None else os.getpriority(os.PRIO_PROCESS, 0)
        change = 0 if self._launch.nice is None else self._launch.nice - own_nice
        # A child takes its thread's priority. The thread can come back from a higher one, but
        # not from a lower one, so that is left to nice(1).
        if change > 0:
            argv = ["nice", "-n", str(change), "--", *argv]
            program = self._find_program("nice", STANDARD_PATH)
        elif change < 0:
            _raise_priority(own_nice + change)
        try:
            return self._spawn_enclosed(program, argv, stdin, output, descendants)
        except OSError as error:
            raise InvalidError(_explain(error, program)) from None
        except ValueError as error:
            raise InvalidError(f"cannot run {program}: {error}") from None
        finally:
            if change < 0:
                os.setpriority(os.PRIO_PROCESS, 0, own_nice)

    def _spawn_enclosed(
        self, program: str, argv: list[str], stdin: int, output: int, descendants: Descendants
    ) -> int:
        account = self.account
        with SPAWN_LOCK:
            descendants.enter()
            try:
                process = subprocess.Popen(
                    argv,
                    executable=program,
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    cwd=self._folder,
                    env=self._env,
                    start_new_session=True,
                    user=None if account.gid is None else account.uid,
                    group=account.gid,
                    extra_groups=account.groups,
                )
                # The attempt reaps it, with wait4 for the resource figures.
                process.returncode = 0
            finally:
                descendants.leave()
        return process.pid

    def _environment(self, language: str, result_path: str) -> dict[str, str]:
        launch, account = self._launch, self.account
        env = {
            "HOME": account.home,
            "USER": account.name,
            "LOGNAME": account.name,
            "SHELL": launch.shell,
            "PATH": STANDARD_PATH,
            "LANG": language,
            **launch.env,
            "CRONLITE_RESULT": result_path,
        }
        for name, value in self.secrets.items():
            if not (name.startswith("CRONLITE_") and name in env):
                env[name] = value
        if launch.path:
            folders = [self._locate(folder, self._folder) for folder in launch.path]
            env["PATH"] = ":".join([*folders, env["PATH"]])
        return env

    def _locate(self, path: str, base: str) -> str:
        if path == "~" or path.startswith("~/"):
            return self.account.home + path[1:]
        return os.path.join(base, path)

    def _find_program(self, name: str, search: str | None = None) -> str:
        """Looked up before the spawn lock is taken, so a dead mount holds up only its own job."""
        search = search or self._env["PATH"]
        if program := find_program(name, search.split(":"), self._folder):
            return program
        if "/" not in name:
            raise InvalidError(
                f"cannot find {name!r} in {search}: add its folder to the job's `path`"
            )
        program = os.path.join(self._folder, name)
        problem = _NOT_EXECUTABLE if os.path.exists(program) else "there is no such file"
        raise InvalidError(f"cannot run {program}: {problem}")


def _raise_priority(nice: int) -> None:
    try:
        os.setpriority(os.PRIO_PROCESS, 0, nice)
    except PermissionError:
        raise InvalidError(
            f"nice = {nice} is a higher priority than the agent's, which only root can give"
        ) from None


def _explain(error: OSError, program: str) -> str:
    if error.filename not in (None, program):
        return f"cannot use {error.filename}: {error.strerror}"
    advice = {
        errno.ENOENT: "its interpreter is missing: check its #! line, and for Windows line ends",
        errno.ENOEXEC: "it is not a program: a script needs a #! line",
        errno.EACCES: _NOT_EXECUTABLE,
    }
    return f"cannot run {program}: {advice.get(error.errno or 0, error.strerror)}"
