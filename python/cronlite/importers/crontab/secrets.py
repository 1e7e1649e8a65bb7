"""Moving a crontab's secrets out of its jobs, into files that only their owner can read."""

import os
import shlex

from msgspec.structs import replace

from cronlite.errors import ConflictError, InvalidError
from cronlite.importers.crontab.convert import Candidate, secrets_in
from cronlite.jobs.files.env_file import read_env_file

SecretFiles = dict[str, dict[str, str]]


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


def write_secrets(files: SecretFiles) -> None:
    for path, secrets in files.items():
        if not os.path.lexists(path):
            lines = (f"{name}={shlex.quote(value)}\n" for name, value in secrets.items())
            write_new_file(path, "".join(lines), private=True)


def write_new_file(path: str, text: str, *, private: bool) -> None:
    mode = 0o600 if private else 0o644
    try:
        with open(
            path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            file.write(text)
    except OSError as error:
        raise InvalidError(f"{path}: cannot be written: {error.strerror}") from None
