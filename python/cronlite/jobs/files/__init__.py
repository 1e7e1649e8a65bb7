"""The files that users write: job files, settings and env files."""
