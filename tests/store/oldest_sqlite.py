"""Runs Python on SQLite 3.34.1, the oldest that cronlite supports: Debian 11's build of it.

python -m tests.store.oldest_sqlite -m pytest tests/scheduler
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.packaging.artifacts import built_once
from tests.systemd.image import CACHE

# That build has no sqlite3_serialize, which Python's module links to and cronlite never calls.
BIND_LAZILY = """
import os, sys
sys.setdlopenflags(os.RTLD_LAZY)
import sqlite3
if sqlite3.sqlite_version != "3.34.1":
    raise SystemExit(f"SQLite is {sqlite3.sqlite_version}")
"""


def build(folder):
    extract = ["mmdebstrap", "--quiet", "--variant=extract", "--include=libsqlite3-0", "bullseye"]
    subprocess.run([*extract, folder], stdin=subprocess.DEVNULL, check=True)
    [library] = folder.glob("usr/lib/*/libsqlite3.so.0")
    (folder / library.name).write_bytes(library.read_bytes())
    Path(folder, "sitecustomize.py").write_text(BIND_LAZILY)


if __name__ == "__main__":
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = str(built_once(CACHE / "oldest-sqlite", build))
    env = os.environ | {"LD_LIBRARY_PATH": folder, "PYTHONPATH": folder}
    os.execve(sys.executable, [sys.executable, *sys.argv[1:]], env)
