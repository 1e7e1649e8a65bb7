"""What `apply` is given: files and folders, and who is to own their jobs."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from cronlite.errors import InvalidError
from cronlite.jobs.files.job_file import JOBS_DIR, JobSet, job_files_at, read_job_files
from cronlite.jobs.files.settings_file import settings_in_force
from cronlite.places import Places

SET_NAME = r"(?!.*\.(?:toml|py)$)[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"

_Paths = Sequence[str | os.PathLike[str]]


class Owner(TypedDict):
    source: str
    replaces: list[str] | None


def read_set(paths: _Paths, places: Places | None, variables: Mapping[str, Any] | None) -> JobSet:
    given = [os.fspath(path) for path in paths]
    if places and places.jobs_dir in map(os.path.abspath, given):
        raise InvalidError(f"{places.jobs_dir} is the agent's own; `cronlite reload` applies it")
    return read_files(given, places, variables)


def read_files(
    paths: Sequence[str],
    places: Places | None,
    variables: Mapping[str, Any] | None,
    *,
    any_owner: bool = False,
) -> JobSet:
    """With `any_owner`, root reads files that others can write too, as `sh FILE` would."""
    files, from_settings = job_files_at(paths), None
    if places and any(os.path.abspath(file).split("/")[-2] == JOBS_DIR for file in files):
        from_settings = settings_in_force(places, only_reading=True).settings.vars
    guarded = None if any_owner else places
    return read_job_files(files, guarded, variables=variables, from_settings=from_settings)


def owner_of(paths: _Paths, name: str | None, *, read: bool) -> Owner:
    """If no file is to be `read`, one word that does not end like a job file is a set's name."""
    whole = [os.path.abspath(path) for path in paths]
    if not whole or (name is None and len(whole) > 1):
        raise InvalidError("give one file or folder, or name the set that several make: --name SET")
    if name is not None and not re.fullmatch(SET_NAME, name):
        raise InvalidError(
            f"{name!r} will not do: a set's name is letters, digits, `_`, `-` and `.`, "
            "and does not end like a file's"
        )
    word = paths[0]
    is_word = isinstance(word, str) and re.fullmatch(SET_NAME, word)
    if is_word and name is None and not read:
        return Owner(source=str(word), replaces=whole)
    inside = job_files_at([path for path in whole if os.path.isdir(path)])
    return Owner(source=name or whole[0], replaces=[*whole, *inside] if name or inside else None)
