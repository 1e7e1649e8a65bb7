"""Turning the files of other schedulers into jobs."""
