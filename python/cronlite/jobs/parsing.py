"""A job to and from its other forms: users' tables, edits, and the store's bytes."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from cronlite.errors import InvalidError
from cronlite.jobs.job import Job
from cronlite.jobs.keys.kinds import Fault, shown
from cronlite.jobs.keys.table import LastValues, read_table, refusal

encode_job = msgspec.json.Encoder().encode
decode_job = msgspec.json.Decoder(Job).decode
"""Read what `encode_job` wrote. It was checked then, so only its types are checked now."""


def parse_jobs(tables: Iterable[Mapping[str, Any]]) -> list[Job]:
    """`Job.parse` for each, and quicker than that where they have much in common."""
    recent: LastValues = {}
    jobs = []
    for data in tables:
        try:
            jobs.append(read_table(Job, data, recent))
        except Fault as fault:
            raise refusal(Job.subject(data), fault) from None
    return jobs


def edit_job(job: Job, changes: Mapping[str, Any]) -> Job:
    """Apply a JSON merge patch: null resets a key, tables merge, and lists are replaced."""
    if not isinstance(changes, Mapping):
        raise InvalidError(f"job {job.name!r}: expected a table of keys, found {shown(changes)}")
    if changes.get("name", job.name) != job.name:
        raise InvalidError(
            f"job {job.name!r}: name: cannot change in an edit; add a job with the new name and "
            f'`renamed_from = "{job.name}"`, which takes this one over'
        )
    # Nulls stay at the top, where a mistyped key must be refused even if it only resets.
    resets = {key: None for key, value in changes.items() if value is None}
    return Job.parse(merged(job.to_dict(), changes) | resets)


def merged(table: Mapping[str, Any], patch: Mapping[str, Any], depth: int = 2) -> dict[str, Any]:
    """`table` with `patch` laid over it, down to the `depth` at which a job's tables end."""
    result = dict(table)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping) and depth:
            old = result.get(key)
            result[key] = merged(old if isinstance(old, Mapping) else {}, value, depth - 1)
        else:
            result[key] = value
    return result
