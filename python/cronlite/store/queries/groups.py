"""The jobs that templates made."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from cronlite.runs.states import State
from cronlite.store.queries.figures import BADNESS
from cronlite.store.rows import as_json


class LastRun(NamedTuple):
    job: str
    paused: bool
    run_id: int | None
    state: State | None


def members(db: Connection, group: str) -> list[str]:
    query = "SELECT job FROM members WHERE group_name = ? ORDER BY job"
    return [job for (job,) in db.execute(query, (group,))]


def groups_of(db: Connection, jobs: Iterable[str]) -> dict[str, str]:
    """The group of each that has one."""
    query = "SELECT job, group_name FROM json_each(?) CROSS JOIN members ON job = value"
    return dict(db.execute(query, (as_json(list(jobs)),)))


def group_sizes(db: Connection) -> dict[str, int]:
    return dict(db.execute("SELECT group_name, count(*) FROM members GROUP BY group_name"))


def last_runs(db: Connection, jobs: Iterable[str]) -> list[LastRun]:
    """Each job with its latest run, the worst first. One that has never run counts as the best."""
    rows = db.execute(
        f"""SELECT name, paused, runs.id, state
        FROM json_each(?) CROSS JOIN jobs ON name = value LEFT JOIN runs ON runs.id = (
            SELECT id FROM runs WHERE job = name ORDER BY logical_time DESC, manual DESC LIMIT 1
        ) ORDER BY iif(state IS NULL, -1, {BADNESS}) DESC, paused, name""",
        (as_json(list(jobs)),),
    )
    return [LastRun(job, bool(paused), run_id, state) for job, paused, run_id, state in rows]
