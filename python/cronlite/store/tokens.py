"""Tokens that give a role. Only their hashes are kept."""

from sqlite3 import Connection
from typing import NamedTuple

from cronlite.jobs.access import TokenRole


class Token(NamedTuple):
    name: str
    role: TokenRole
    digest: bytes
    created_at: float
    actor: str


def read_tokens(db: Connection) -> list[Token]:
    rows = db.execute(f"SELECT {', '.join(Token._fields)} FROM tokens ORDER BY name")
    return [Token._make(row) for row in rows]


def write_token(db: Connection, token: Token) -> None:
    db.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", token)


def delete_token(db: Connection, name: str) -> None:
    db.execute("DELETE FROM tokens WHERE name = ?", (name,))
