"""Stored watches, and the files that each has accounted for."""

from collections.abc import Mapping
from sqlite3 import Connection

import msgspec

from cronlite.runs.deliveries import Seen, Watch
from cronlite.store.rows import as_json


def read_watches(db: Connection) -> list[Watch]:
    rows = db.execute("SELECT job, watch FROM watches")
    return [msgspec.structs.replace(msgspec.json.decode(w, type=Watch), job=j) for j, w in rows]


def read_seen_files(db: Connection, job: str) -> list[tuple[bytes, Seen]]:
    decode = msgspec.json.Decoder(Seen).decode
    rows = db.execute("SELECT path, seen FROM seen_files WHERE job = ?", (job,))
    return [(path, decode(seen)) for path, seen in rows]


def write_watches(
    db: Connection,
    watches: Mapping[str, Watch | None],
    files: Mapping[tuple[str, bytes], Seen | None],
) -> None:
    """None deletes. A watch takes its files with it."""
    db.executemany(
        "INSERT INTO watches VALUES (?1, ?2) ON CONFLICT (job) DO UPDATE SET watch = ?2",
        [(job, as_json(watch)) for job, watch in watches.items() if watch],
    )
    db.executemany(
        "DELETE FROM watches WHERE job = ?", [(job,) for job in watches if not watches[job]]
    )
    db.executemany(
        "INSERT OR REPLACE INTO seen_files SELECT job, ?2, ?3 FROM watches WHERE job = ?1",
        [(*key, as_json(seen)) for key, seen in files.items() if seen],
    )
    db.executemany(
        "DELETE FROM seen_files WHERE job = ? AND path = ?",
        [key for key in files if not files[key]],
    )
