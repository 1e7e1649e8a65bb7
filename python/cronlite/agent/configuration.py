"""What an agent reads from its configuration folder, at start and on reload."""

from typing import NamedTuple

from cronlite.errors import InvalidError
from cronlite.jobs.files.job_file import JobSet, read_jobs_dir
from cronlite.jobs.settings import Settings, load_settings
from cronlite.places import Places


class Configuration(NamedTuple):
    settings: Settings
    jobs: JobSet


def read_configuration(places: Places) -> Configuration | InvalidError:
    """The settings and `jobs.d`, or what is wrong with them, which `status` must come to show."""
    try:
        return Configuration(
            load_settings(places.settings),
            read_jobs_dir(places.jobs_dir, trusted_only=places.scope == "system"),
        )
    except InvalidError as error:
        return error
