"""The service and the reports for a command that finds no agent listening."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from cronlite.agent.reports import Reports
from cronlite.jobs.settings import load_settings
from cronlite.places import Places
from cronlite.store.database import Readers

if TYPE_CHECKING:
    from cronlite.agent.service import Service


@contextmanager
def reports_without_agent(places: Places) -> Iterator[Reports]:
    with closing(Readers(places.database)) as readers:
        settings = cache(lambda: load_settings(places.settings))
        yield Reports(readers.snapshot, places, lambda: None, settings)


@contextmanager
def service_without_agent(places: Places) -> Iterator["Service"]:
    """Holds the store meanwhile. Raises StoreBusyError if someone else does."""
    # Imported here because a command that only reads has no use for the scheduler.
    from cronlite.agent.core import Core
    from cronlite.agent.locks import hold_store
    from cronlite.agent.service import Service
    from cronlite.agent.systemd import boot_id
    from cronlite.scheduler.scheduler import Role

    settings = load_settings(places.settings)
    with (
        hold_store(places, as_agent=False),
        closing(Core(places, settings, Role.CLERK, boot_id())) as core,
    ):
        yield Service(core, Reports(core.snapshot, places, lambda: None, lambda: core.settings))
