"""Replacing the store by a backup."""

from contextlib import closing

from cronlite.agent.coordinator import Coordinator
from cronlite.agent.locks import StoreBusyError, hold_store
from cronlite.agent.upgrade import open_store
from cronlite.errors import ConflictError
from cronlite.host.systemd import boot_id
from cronlite.jobs.files.settings_file import settings_in_force
from cronlite.places import Places
from cronlite.scheduler.scheduler import Mode
from cronlite.store.restore import put_in_place


def restore(backup: str, places: Places) -> str | None:
    """Returns the folder that keeps the replaced store, if there was one."""
    settings, _ = settings_in_force(places, only_reading=True)
    try:
        with hold_store(places, as_agent=False):
            aside = put_in_place(backup, places, open_store)
            with closing(Coordinator(places, settings, Mode.OFFLINE, boot_id())):
                return aside  # Opening it has accounted for the time since.
    except StoreBusyError:
        user = " --user" if places.scope == "user" else ""
        how = f": `systemctl{user} stop cronlite.socket cronlite`" if places.has_units else ""
        raise ConflictError(f"an agent is using the store; stop it first{how}") from None
