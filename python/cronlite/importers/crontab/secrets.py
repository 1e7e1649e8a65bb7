"""Moving a crontab's secrets out of its jobs, into files that only their owner can read."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from cronlite.errors import ConflictError, CronliteError, InvalidError
from cronlite.importers.crontab.convert import Candidate
from cronlite.jobs.files.env_file import read_env_file

_SECRET_NAME = re.compile(
    r"PASSW(?:OR)?D|PASSPHRASE|SECRET|TOKEN|CREDENTIAL|APIKEY|(?:^|_)(?:PASS|PWD|KEY|AUTH)(?:_|$)"
    r"|WEBHOOK",
    re.IGNORECASE,
)
_NAMES_A_FILE = re.compile(r"(?:FILE|PATH|DIR|SOCK|COMMAND|_ID)$|^PWD$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")

SecretFiles = dict[str, dict[str, str]]


def secrets_in(env: Mapping[str, str]) -> dict[str, str]:
    """The settings that look like secrets, among those that an `env_file` can hold."""
    return {name: value for name, value in env.items() if value and _looks_secret(name, value)}


def _looks_secret(name: str, value: str) -> bool:
    named = _SECRET_NAME.search(name) and not _NAMES_A_FILE.search(name)
    return name.isascii() and name.isidentifier() and bool(named or _URL_PASSWORD.search(value))


def move_secrets(candidates: list[Candidate], path: str) -> SecretFiles:
    """Point jobs at `path` for their secrets, and return what each file must hold.

    A setting serves later lines only, so lines that see other secrets get `path.2`, and so on.
    """
    path = os.path.abspath(path)
    paths: dict[frozenset[tuple[str, str]], str] = {}
    files: SecretFiles = {}
    for candidate in candidates:
        job = candidate.job
        if secrets := secrets_in(job.env):
            following = f"{path}.{len(paths) + 1}" if paths else path
            file = paths.setdefault(frozenset(secrets.items()), following)
            files[file] = secrets
            env = {name: value for name, value in job.env.items() if name not in secrets}
            candidate.job = replace(job, env=env, env_file=file)
    for file, secrets in files.items():
        if os.path.lexists(file) and read_env_file(file) != secrets:
            raise ConflictError(f"{file} holds other settings already; give --env-file a new path")
    return files


@contextmanager
def secrets_written(files: SecretFiles) -> Iterator[None]:
    """Write the files that are missing, and remove those again if the import is refused."""
    written = []
    try:
        for path, secrets in files.items():
            if not os.path.lexists(path):
                lines = (f"{name}={shlex.quote(value)}\n" for name, value in secrets.items())
                write_new_file(path, "".join(lines), private=True)
                written.append(path)
        yield
    except CronliteError as error:
        # After an agent's failure or silence, the jobs may be stored and need their files.
        for path in written if error.status < CronliteError.status else ():
            with suppress(OSError):
                os.unlink(path)
        raise


def write_new_file(path: str, text: str, *, private: bool) -> None:
    mode = 0o600 if private else 0o644
    try:
        with open(
            path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            file.write(text)
    except OSError as error:
        raise InvalidError(f"{path}: cannot be written: {error.strerror}") from None
