"""The service and the reports for a command that finds no agent listening."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from cronlite.jobs.settings import Settings
from cronlite.places import Places
from cronlite.reports import Reports
from cronlite.store.database import Readers

if TYPE_CHECKING:
    from cronlite.agent.service import Service


@contextmanager
def reports_without_agent(places: Places, settings: Settings) -> Iterator[Reports]:
    with closing(Readers(places.database)) as readers:
        yield Reports(readers.snapshot, places, lambda: None, lambda: settings)


@contextmanager
def service_without_agent(places: Places, settings: Settings) -> Iterator["Service"]:
    """Holds the store meanwhile. Raises StoreBusyError if someone else does."""
    # Imported here because a command that only reads has no use for the scheduler.
    from cronlite.agent.coordinator import Coordinator
    from cronlite.agent.locks import hold_store
    from cronlite.agent.service import Service
    from cronlite.host.systemd import boot_id
    from cronlite.scheduler.scheduler import Mode

    with (
        hold_store(places, as_agent=False),
        closing(Coordinator(places, settings, Mode.OFFLINE, boot_id())) as coordinator,
    ):
        yield Service(
            coordinator,
            Reports(coordinator.snapshot, places, lambda: None, lambda: coordinator.settings),
        )
