"""The keys of the latest commands, by which one that is sent again is known."""

from sqlite3 import Connection
from typing import NamedTuple

KEPT_FOR = 86_400
MOST_KEPT = 10_000


class KeyedRequest(NamedTuple):
    actor: str
    key: str
    digest: bytes
    """Of the address and the body."""
    at: float
    answer: bytes | None = None


def read_request(db: Connection, actor: str, key: str) -> KeyedRequest | None:
    query = "SELECT actor, key, digest, at, answer FROM request_keys WHERE actor = ? AND key = ?"
    row = db.execute(query, (actor, key)).fetchone()
    return KeyedRequest._make(row) if row else None


def write_request(db: Connection, request: KeyedRequest) -> None:
    row = db.execute("INSERT OR REPLACE INTO request_keys VALUES (?, ?, ?, ?, ?)", request)
    db.execute("DELETE FROM request_keys WHERE at < ?", (request.at - KEPT_FOR,))
    db.execute("DELETE FROM request_keys WHERE rowid <= ? - ?", (row.lastrowid, MOST_KEPT))


def write_answer(db: Connection, request: KeyedRequest, answer: bytes) -> None:
    query = "UPDATE request_keys SET answer = ? WHERE actor = ? AND key = ?"
    db.execute(query, (answer, request.actor, request.key))
