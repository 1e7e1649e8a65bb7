"""Walking the links between jobs."""

from collections.abc import Iterator
from sqlite3 import Connection

from cronlite.store.rows import as_json


def connected(db: Connection, *jobs: str) -> list[str]:
    """The jobs of the pipelines that these are in, the nearest first. A group is never split."""
    # A group is a step of its own, so that each member leads to the others once and not N times.
    rows = db.execute(
        """WITH RECURSIVE reached (name, is_group) AS (
            SELECT value, false FROM json_each(?)
            UNION SELECT upstream, false FROM reached CROSS JOIN dependencies ON job = name
            UNION SELECT job, false FROM reached CROSS JOIN dependencies ON upstream = name
            UNION SELECT group_name, true FROM reached CROSS JOIN members ON job = name
            UNION SELECT job, false FROM reached CROSS JOIN members ON group_name = name
        ) SELECT name FROM reached WHERE NOT is_group""",
        (as_json(jobs),),
    )
    return [name for (name,) in rows]


def naming_data(db: Connection) -> list[str]:
    """The jobs that have `reads` or `writes`, and perhaps some that only hold those words."""
    query = """SELECT name FROM jobs INDEXED BY jobs_naming_data
        WHERE instr(definition, '"reads":[') + instr(definition, '"writes":[') > 0"""
    return [name for (name,) in db.execute(query)]


def descendants(db: Connection, job: str, limit: int) -> list[str]:
    """The jobs downstream of one, nearest first."""
    rows = db.execute(
        """WITH RECURSIVE behind (job) AS (
            SELECT job FROM dependencies WHERE upstream = ?1
            UNION SELECT dependencies.job FROM dependencies JOIN behind ON upstream = behind.job
        ) SELECT job FROM behind LIMIT ?2""",
        (job, limit),
    )
    return [name for (name,) in rows]


def upstream_names(db: Connection, after: str) -> Iterator[str]:
    """The jobs that others depend on, by name."""
    query = "SELECT DISTINCT upstream FROM dependencies WHERE upstream > ? ORDER BY upstream"
    return (name for (name,) in db.execute(query, (after,)))


def count_in_pipelines(db: Connection) -> int:
    """Those that have an upstream, and those that are only upstreams."""
    count: int = db.execute(
        """SELECT (SELECT count(*) FROM jobs INDEXED BY jobs_parents_first WHERE depth > 0) + (
            SELECT count(*) FROM (SELECT DISTINCT upstream FROM dependencies) AS parents
            WHERE NOT EXISTS (SELECT 1 FROM dependencies WHERE job = parents.upstream)
        )"""
    ).fetchone()[0]
    return count
