"""The SQLite store: the one source of truth."""
