"""Whether this host, and this process's user, can do what a job asks."""

import os
import pwd
import resource
import time
from functools import lru_cache

from cronlite.errors import InvalidError
from cronlite.jobs.job import Job
from cronlite.jobs.spelling import nearest

_CAP_SYS_NICE = 23


def check_on_host(job: Job) -> None:
    """Refuse a job that could not start here. The refusal names the job and the key."""
    for key, problem in host_problems(job):
        raise InvalidError(f"job {job.name!r}: {key}: {problem}")


def host_problems(job: Job) -> list[tuple[str, str]]:
    """Each key that this host cannot serve, with the cause."""
    found = (
        ("user", job.user and _user_problem(job.user)),
        ("working_dir", job.working_dir and _folder_problem(job.working_dir)),
        ("nice", job.nice is not None and _nice_problem(job.nice)),
        ("env_file", job.env_file and _env_file_problem(resolve(job, job.env_file))),
    )
    return [(key, problem) for key, problem in found if problem]


def job_warnings(job: Job) -> list[str]:
    """What is legal in a job but probably not meant, each as "key: cause"."""
    return []


def account(user: str | None) -> pwd.struct_passwd | None:
    """The account of `user`, or of this process if None."""
    try:
        return _account(os.geteuid() if user is None else user, int(time.monotonic()))
    except KeyError:
        return None


@lru_cache(maxsize=1024)
def _account(user: str | int, second: int) -> pwd.struct_passwd:
    """Remembered for a second, as a lookup may go to a directory server. A miss is not kept."""
    return pwd.getpwuid(user) if isinstance(user, int) else pwd.getpwnam(user)


def resolve(job: Job, path: str) -> str:
    """A path as the job sees it from its working directory."""
    if os.path.isabs(path):
        return path
    owner = account(job.user)
    return os.path.join(job.working_dir or (owner.pw_dir if owner else "/"), path)


def _user_problem(user: str) -> str | None:
    found = account(user)
    if found is None:
        match = nearest(user, (entry.pw_name for entry in pwd.getpwall()))
        hint = f"did you mean {match!r}?" if match else "create it first"
        return f"this host has no user {user!r}; {hint}"
    if os.geteuid() not in (0, found.pw_uid):
        return (
            f"only an agent that runs as root can become {user!r}; "
            "use `sudo cronlite`, or that user's own agent"
        )
    return None


def _folder_problem(folder: str) -> str | None:
    try:
        os.stat(f"{folder}/.")
    except OSError as error:
        return f"cannot enter {folder!r}: {error.strerror}; create it or name another folder"
    return None


def _nice_problem(nice: int) -> str | None:
    lowest = os.getpriority(os.PRIO_PROCESS, 0)
    if nice >= lowest or _may_raise_priority():
        return None
    allowance, _ = resource.getrlimit(resource.RLIMIT_NICE)
    lowest = -20 if allowance == resource.RLIM_INFINITY else min(lowest, 20 - allowance)
    if nice >= lowest:
        return None
    return f"this agent has no right to go below {lowest}; use that or more, or the system agent"


@lru_cache(maxsize=1)
def _may_raise_priority() -> bool:
    with open("/proc/self/status", "rb") as status:
        effective = next(line.split()[1] for line in status if line.startswith(b"CapEff:"))
    return bool(int(effective, 16) >> _CAP_SYS_NICE & 1)


def _env_file_problem(path: str) -> str | None:
    if os.path.isfile(path) and os.access(path, os.R_OK):
        return None
    return f"{path!r} is not a file that this agent can read; create it or mend the path"
