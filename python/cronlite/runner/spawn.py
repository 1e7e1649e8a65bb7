"""Turns a launch into a process: its user, folder, environment and priority.

The runner itself touches none of the job's paths. The child does, once it is the job's user.
"""

import errno
import os
import resource
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from cronlite._core import _Child, _start_process
from cronlite.errors import InvalidError
from cronlite.host.shortages import SHORTAGES
from cronlite.host.user_files import Folder, StepError
from cronlite.host.users import Account
from cronlite.jobs.checks.programs import STANDARD_PATH
from cronlite.jobs.files.env_file import read_env_file
from cronlite.jobs.files.job_secrets import read_secrets
from cronlite.runner.descendants import Descendants, Limit
from cronlite.runner.messages import Launch

_OF_THIS_HOST = ("CRONLITE_HOME", "CRONLITE_RESULT", "CRONLITE_INPUTS")
_LOCALE_FILES = ("/etc/locale.conf", "/etc/default/locale")
_EXEC_ADVICE: dict[int | None, str] = {
    errno.ENOENT: "its interpreter is missing: check its #! line, and for Windows line ends",
    errno.ENOEXEC: "it is not a program: a script needs a #! line",
    errno.EACCES: "it must be executable by the job's user",
}


class Defaults(NamedTuple):
    """What a job gets unless it says otherwise."""

    account: Account
    language: str
    limits: list[Limit]

    @classmethod
    def of_host(cls, limits: list[Limit]) -> "Defaults":
        for path in _LOCALE_FILES:
            with suppress(InvalidError, KeyError):
                return cls(Account.own(), read_env_file(path)["LANG"], limits)
        return cls(Account.own(), "C.UTF-8", limits)


class Spawner:
    """Starts an attempt's command and its check.

    A fault of the job is an `InvalidError`. An `OSError` is the host's, and may pass.
    """

    def __init__(self, launch: Launch, defaults: Defaults, result_path: str) -> None:
        self._launch = launch
        self._secret_names: Sequence[str] = ()
        self._env_without_secrets: dict[str, str] | None = None
        self.limits = _limits_for(launch, defaults) if launch.limits else defaults.limits
        self.account = account = Account.named(launch.user) if launch.user else defaults.account
        account.require_unexpired()
        # Accounts such as `nobody` have a home that does not exist.
        folder = account.locate(launch.working_dir or "~", account.home)
        self.folder = Folder(folder, optional=not launch.working_dir)
        self._env = {
            "HOME": account.home,
            "USER": account.name,
            "LOGNAME": account.name,
            "SHELL": launch.shell,
            "PATH": STANDARD_PATH,
            "LANG": defaults.language,
            **launch.env,
            "CRONLITE_RESULT": result_path,
        }
        if launch.file:
            self._env["CRONLITE_FILE"] = os.fsdecode(launch.file)

    def set_inputs_file(self, path: str) -> None:
        self._env["CRONLITE_INPUTS"] = path

    def load_env_file(self, path: str, give_up: Callable[[], object]) -> Mapping[str, str]:
        """Add its variables to the environment, and return them."""
        try:
            secrets = read_secrets(self.account, self.folder, path, give_up, self._env)
        except StepError as error:
            raise self.explain(error, ()) from None
        self._secret_names, self._env_without_secrets = list(secrets), dict(self._env)
        for name, value in secrets.items():
            protected = name.startswith("CRONLITE_") or name in self._launch.overrides
            if not (protected and name in self._env):
                self._env[name] = value
        return secrets

    def take_own_variables(self) -> dict[str, str]:
        """The job's variables without this host's. Those of `env_file` are then not passed here."""
        names = [*self._launch.env, *self._secret_names]
        own = {name: self._env[name] for name in names if name not in _OF_THIS_HOST}
        self._env = self._env_without_secrets or self._env
        return own

    def argv(self, command: str | Sequence[str]) -> Sequence[str]:
        return [self._launch.shell, "-c", command] if isinstance(command, str) else command

    def environment(self) -> Mapping[str, str]:
        return self._env | {"PATH": self._search_path()} if self._launch.path else self._env

    def spawn(
        self, argv: Sequence[str], stdin: int, output: int, descendants: Descendants
    ) -> _Child:
        try:
            return _start_process(
                stdin=stdin,
                output=output,
                folder=self.folder.path,
                folder_optional=self.folder.optional,
                user=self.account.credentials,
                programs=self._programs(argv[0]),
                argv=argv,
                env=[f"{name}={value}" for name, value in self.environment().items()],
                cgroup=descendants.cgroup,
                limits=[*self.limits, *descendants.limits],
                nice=self._launch.nice,
                umask=self._launch.umask,
                # For lack of memory the kernel kills all who share it, which would be the runner.
                copy_memory=self._launch.memory_max is not None,
            )
        except ValueError as error:
            raise InvalidError(f"cannot run {argv[0]}: {error}") from None

    def explain(self, error: StepError, argv: Sequence[str]) -> Exception:
        """What to raise for a child that did not reach its program."""
        launch = self._launch
        over_own_limit = error.errno == errno.ENOMEM and launch.memory_max is not None
        if error.step in ("cgroup", "setup") or (error.errno in SHORTAGES and not over_own_limit):
            return error
        match error.step:
            case "limits":
                problem = f"cannot set its resource limits: {error.strerror}"
            case "nice":
                problem = (
                    f"nice = {launch.nice} is a higher priority than the agent's, "
                    "which only root can give"
                )
            case "user":
                problem = f"cannot become {self.account.name!r}: {error.strerror}"
            case "folder":
                problem = f"cannot enter working_dir {self.folder.path}: {error.strerror}"
            case "search" if "/" not in argv[0]:
                problem = (
                    f"cannot find {argv[0]!r} in {self._search_path()}: "
                    "add its folder to the job's `path`"
                )
            case step:
                program = os.path.join(self.folder.path, self._programs(argv[0])[error.index])
                absent = step == "search" and error.errno in (errno.ENOENT, errno.ENOTDIR)
                advice = _EXEC_ADVICE.get(error.errno, error.strerror)
                problem = f"cannot run {program}: {'there is no such file' if absent else advice}"
        return InvalidError(problem)

    def _search_path(self) -> str:
        folders = (self.account.locate(folder, self.folder.path) for folder in self._launch.path)
        return ":".join([*folders, self._env["PATH"]])

    def _programs(self, name: str) -> list[str]:
        if "/" in name:
            return [name]
        return [f"{folder or '.'}/{name}" for folder in self._search_path().split(":")]


def _limits_for(launch: Launch, defaults: Defaults) -> list[Limit]:
    limits = {kind: (soft, hard) for kind, soft, hard in defaults.limits}
    for kind, soft, hard in launch.limits:
        old_soft, old_hard = limits.get(kind) or resource.getrlimit(kind)
        hard = old_hard if hard is None else hard
        # As unsigned numbers, in which no limit is the largest.
        limits[kind] = min(old_soft if soft is None else soft, hard, key=lambda n: n % 2**64), hard
    return [(kind, *limit) for kind, limit in limits.items()]
