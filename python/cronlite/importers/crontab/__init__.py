"""Crontabs: where they are, what their lines mean, and the jobs that they become."""
