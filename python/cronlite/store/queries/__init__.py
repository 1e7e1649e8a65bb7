"""The queries behind reports.

Those that touch runs name their index: the store keeps no statistics for the planner, and a
query that can no longer use its index should fail, not crawl.
"""

from collections.abc import Iterable

from cronlite.runs.records import encode

MIN_TIME, MAX_TIME = -(2**40), 2**40

OPEN = "state IN ('waiting', 'running', 'retrying')"

# SQLite takes a partial index only for a query that repeats its condition.
UNSUCCESSFUL = "state != 'success' AND state != 'running' AND state != 'waiting'"


def as_json(values: Iterable[object]) -> str:
    """Any number of values as one parameter, for `json_each`."""
    return encode(list(values)).decode()
