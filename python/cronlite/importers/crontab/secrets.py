"""Moving a crontab's secrets out of its jobs, into files that only their owner can read."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from cronlite.errors import ConflictError, InvalidError
from cronlite.importers.crontab.convert import Candidate
from cronlite.jobs.checks.host import account
from cronlite.jobs.files.env_file import read_env_file

_SECRET_NAME = re.compile(
    r"PASSW(?:OR)?D|PASSPHRASE|SECRET|TOKEN|CREDENTIAL|APIKEY|(?:^|_)(?:PASS|PWD|KEY|AUTH)(?:_|$)"
    r"|WEBHOOK",
    re.IGNORECASE,
)
_NAMES_A_FILE = re.compile(r"(?:FILE|PATH|DIR|SOCK|COMMAND|_ID)$|^PWD$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


class SecretFile(NamedTuple):
    path: str
    user: str | None
    """Who must be able to read it: an `env_file` is opened as its job's user."""
    secrets: dict[str, str]


def secrets_in(env: Mapping[str, str]) -> dict[str, str]:
    """The settings that look like secrets, among those that an `env_file` can hold."""
    return {name: value for name, value in env.items() if value and _looks_secret(name, value)}


def _looks_secret(name: str, value: str) -> bool:
    named = _SECRET_NAME.search(name) and not _NAMES_A_FILE.search(name)
    return name.isascii() and name.isidentifier() and bool(named or _URL_PASSWORD.search(value))


def move_secrets(candidates: list[Candidate], path: str) -> list[SecretFile]:
    """Point jobs at `path` for their secrets, and return the files that they need.

    Lines that see other secrets, or that run as another user, get `path.2`, and so on.
    """
    path = os.path.abspath(path)
    files: dict[tuple[object, ...], SecretFile] = {}
    for candidate in candidates:
        job = candidate.job
        if secrets := secrets_in(job.env):
            new = SecretFile(f"{path}.{len(files) + 1}" if files else path, job.user, secrets)
            file = files.setdefault((job.user, frozenset(secrets.items())), new)
            env = {name: value for name, value in job.env.items() if name not in secrets}
            candidate.job = replace(job, env=env, env_file=file.path)
    for taken, _, secrets in files.values():
        if os.path.lexists(taken) and read_env_file(taken) != secrets:
            raise ConflictError(f"{taken} holds other settings already; give --env-file a new path")
    return list(files.values())


def write_secrets(files: list[SecretFile]) -> None:
    for path, user, secrets in files:
        if not os.path.lexists(path):
            lines = (f"{name}={shlex.quote(value)}\n" for name, value in secrets.items())
            write_new_file(path, "".join(lines), private=True, user=user)


def write_new_file(path: str, text: str, *, private: bool, user: str | None = None) -> None:
    mode = 0o600 if private else 0o644
    try:
        with open(
            path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            if user and os.geteuid() == 0 and (owner := account(user)):
                os.fchown(file.fileno(), owner.pw_uid, owner.pw_gid)
            file.write(text)
    except OSError as error:
        raise InvalidError(f"{path}: cannot be written: {error.strerror}") from None
