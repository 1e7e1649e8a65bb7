"""Job files: TOML with `[jobs.NAME]`, `[pools.NAME]` and `[defaults]`."""

import os
import stat
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from cronlite import calendars
from cronlite.accounts import user_name
from cronlite.errors import InvalidError
from cronlite.jobs.errors import FileError
from cronlite.jobs.files.toml_file import read_toml
from cronlite.jobs.job import Job, Pool
from cronlite.jobs.keys.kinds import Fault, shown
from cronlite.jobs.keys.table import LastValues, keys_of, read_keys, read_table, unknown_key
from cronlite.jobs.parsing import merged
from cronlite.jobs.parts import POOLS

_SECTIONS = dict.fromkeys(("jobs", "pools", "defaults", "$schema"))


class JobSet(msgspec.Struct):
    """What some job files hold. `sources` gives the absolute path of each job's file."""

    jobs: list[Job] = []
    pools: dict[str, Pool] = {}
    sources: dict[str, str] = {}


class FileProblem(NamedTuple):
    file: str
    job: str | None
    key: str | None
    cause: str

    def __str__(self) -> str:
        job = None if self.job is None else f"job {shown(self.job)}"
        return ": ".join(filter(None, (self.file, job, self.key, self.cause)))


class JobFileReader:
    """Gathers the sound jobs of several files, and a line for each thing that is wrong."""

    def __init__(self) -> None:
        self.found = JobSet()
        self.problems: list[FileProblem] = []
        self.faulty: set[str] = set()
        """The names of jobs that are defined, but not soundly."""
        self._pool_sources: dict[str, str] = {}

    def result(self) -> JobSet:
        if self.problems:
            raise FileError([str(problem) for problem in self.problems])
        return self.found

    def read(self, path: str) -> None:
        try:
            document = read_toml(path)
        except Fault as fault:
            self._report(path, fault)
            return
        for name, value in document.items():
            if name not in _SECTIONS:
                self._report(path, _unknown_section(name, value))
        self._read_pools(document.get("pools", {}), path)
        defaults = self._valid_defaults(document.get("defaults", {}), path)
        jobs = document.get("jobs", {})
        if not isinstance(jobs, dict):
            self._report(path, Fault("begin each job with [jobs.NAME]", "jobs"))
            return
        source = os.path.abspath(path)
        folder = os.path.dirname(source)
        recent: LastValues = {}
        for name, keys in jobs.items():
            try:
                self._add(_read_job(name, keys, defaults, folder, recent), source)
            except Fault as fault:
                self._report(path, fault, name)
                self.faulty.add(name)

    def _report(self, path: str, fault: Fault, job: str | None = None) -> None:
        self.problems.append(FileProblem(path, job, fault.key or None, fault.cause))

    def _add(self, job: Job, source: str) -> None:
        if other := self.found.sources.get(job.name):
            raise Fault(f"{other} has a job of that name too; rename one", "name")
        self.found.jobs.append(job)
        self.found.sources[job.name] = source

    def _read_pools(self, tables: object, path: str) -> None:
        try:
            pools = POOLS.read(tables)
        except Fault as fault:
            self._report(path, fault.under("pools"))
            return
        for name, pool in pools.items():
            other = self._pool_sources.setdefault(name, path)
            if self.found.pools.setdefault(name, pool) != pool:
                self._report(path, Fault(f"{other} gives it other limits", "pools", name))

    def _valid_defaults(self, defaults: object, path: str) -> dict[str, Any]:
        """A bad default is reported once, and not again for each job that would take it."""
        if not isinstance(defaults, dict):
            self._report(path, Fault(f"expected a table, found {shown(defaults)}", "defaults"))
            return {}
        sound = {}
        for key, value in defaults.items():
            try:
                if key == "name":
                    raise Fault("each job has its own", key)
                if not (key == "wait_for" and isinstance(value, dict)):  # Jobs may complete it.
                    read_keys(Job, _with_absolute_paths({key: value}, "/"))
            except Fault as fault:
                self._report(path, fault.under("defaults"))
            else:
                sound[key] = value
        return sound


def _unknown_section(name: str, value: object) -> Fault:
    if name in keys_of(Job):
        return Fault("belongs under [jobs.NAME] or [defaults]", name)
    if isinstance(value, dict) and "command" in value:
        return Fault(f"a job's heading is [jobs.{name}]", name)
    return unknown_key(name, dict.fromkeys(("jobs", "pools", "defaults")), {})


def _read_job(
    name: str, keys: object, defaults: Mapping[str, Any], folder: str, recent: LastValues
) -> Job:
    if not isinstance(keys, dict):
        raise Fault(f"expected a table under [jobs.NAME], found {shown(keys)}")
    if keys.get("name", name) != name:
        raise Fault("differs from the heading; leave it out", "name")
    for key, value in keys.items():
        if len(keys) == 1 and isinstance(value, dict) and key not in keys_of(Job):
            raise Fault(f'a name with a dot needs quotes: [jobs."{name}.{key}"]')
    data = merged(defaults, keys) if defaults else keys
    return read_table(
        Job, _with_absolute_paths({"working_dir": folder, **data, "name": name}, folder), recent
    )


def _with_absolute_paths(data: dict[str, Any], folder: str) -> dict[str, Any]:
    """Settle the paths that are relative to the file. The rest are relative to `working_dir`."""
    directory, calendar = data.get("working_dir"), data.get("calendar")
    if isinstance(directory, str) and directory and not directory.startswith(("/", "~")):
        data["working_dir"] = os.path.normpath(os.path.join(folder, directory))
    if isinstance(calendar, str) and calendar.isprintable() and calendars.is_file(calendar):
        data["calendar"] = os.path.normpath(os.path.join(folder, os.path.expanduser(calendar)))
    return data


def read_job_file(path: str | os.PathLike[str]) -> JobSet:
    """The jobs and pools of one file. A refusal has a line for each faulty job."""
    reader = JobFileReader()
    reader.read(os.fspath(path))
    return reader.result()


def read_jobs_dir(folder: str | os.PathLike[str], *, trusted_only: bool) -> JobSet:
    """All `*.toml` of a folder as one set, which is empty if there is no such folder.

    `trusted_only` refuses files that anyone but root and this process's user could have written.
    """
    folder = os.fspath(folder)
    paths = job_files_in(folder)
    if trusted_only and paths:
        found = (_write_access_problem(path, folder) for path in _with_parents(paths))
        problems = list(dict.fromkeys(filter(None, found)))
        if problems:
            raise FileError(problems)
    reader = JobFileReader()
    for path in paths:
        reader.read(path)
    return reader.result()


def job_files_in(folder: str) -> list[str]:
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InvalidError(f"{folder}: cannot be read: {error.strerror}") from None
    # Editors keep their locks and drafts under names that begin with a dot.
    visible = (name for name in sorted(names) if not name.startswith("."))
    return [os.path.join(folder, name) for name in visible if name.endswith(".toml")]


def _with_parents(paths: Iterable[str]) -> Iterable[str]:
    """Whoever can write a folder above a file, or above a link on the way to it, can swap it."""
    seen: dict[str, None] = {}
    ahead = [os.path.abspath(path) for path in paths]
    while ahead:
        path = ahead.pop()
        if path in seen:
            continue
        seen[path] = None
        ahead.append(os.path.dirname(path))
        if os.path.islink(path):
            folder = os.path.realpath(os.path.dirname(path))
            ahead.append(os.path.normpath(os.path.join(folder, os.readlink(path))))
    return seen


def _write_access_problem(path: str, jobs_dir: str) -> str | None:
    try:
        status = os.stat(path)
    except OSError as error:
        return f"{path}: cannot be read: {error.strerror}"
    path = os.path.realpath(path)
    risk = "so they could run commands as this agent"
    if status.st_uid not in (0, os.geteuid()):
        owner = user_name(status.st_uid)
        return f"{path}: belongs to {owner}, {risk}; run `chown {user_name(os.geteuid())} {path}`"
    # In a sticky folder such as /tmp, others cannot replace what is there, only add to it.
    sticky = status.st_mode & stat.S_ISVTX and stat.S_ISDIR(status.st_mode)
    harmless = sticky and not os.path.samefile(path, jobs_dir)
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not harmless:
        return f"{path}: others can write to it, {risk}; run `chmod go-w {path}`"
    return None
