"""Examines the host for what would keep jobs from running. It changes nothing.

It never connects to the socket, which could start an agent.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import closing

from cronlite.errors import CronliteError
from cronlite.host.doctor import cron, machine, mail, service
from cronlite.host.doctor.finding import Finding, ok, problem
from cronlite.jobs.checks.review import AgentContents, Review
from cronlite.jobs.entry import Entry
from cronlite.jobs.files.job_file import read_jobs_dir
from cronlite.jobs.settings import Settings, load_settings
from cronlite.places import Places
from cronlite.store.database import Readers
from cronlite.store.jobs import read_entries, read_pools
from cronlite.store.outbox import Backlog, backlogs
from cronlite.wording import count

Check = Callable[[], Iterable[Finding]]


class Examination:
    def __init__(self, places: Places) -> None:
        self._places = places
        # The first checks fill these in; if one cannot, the others make do with the defaults.
        self._settings = Settings()
        self._entries: list[Entry] = []
        self._pools: list[str] = []
        self._backlogs: list[Backlog] = []

    def findings(self) -> list[tuple[str, Finding]]:
        """What each check found, with the check's name."""
        places = self._places
        checks: dict[str, Check] = {
            "database": self._read_store,
            "settings": self._read_settings,
            "units": lambda: service.check_units(places),
            "socket": lambda: service.check_socket(places),
            "lingering": lambda: service.check_lingering(places),
            "cgroups": lambda: machine.check_cgroups(self._entries),
            "zones": lambda: machine.check_zones(self._entries),
            "clock": machine.check_clock,
            "disk": lambda: machine.check_disk(places, self._settings),
            "mail": lambda: mail.check_alerts(
                places, self._settings, self._entries, self._backlogs
            ),
            "cron": lambda: cron.check_doubles(self._entries),
        }
        return [(name, finding) for name, check in checks.items() for finding in _run(check)]

    def _read_settings(self) -> Iterable[Finding]:
        self._settings = load_settings(self._places.settings)
        folder = self._places.jobs_dir
        if read_jobs_dir(folder, trusted_only=self._places.scope == "system").jobs:
            stored = {entry.job.name: entry for entry in self._entries}
            around = AgentContents(self._settings, self._pools, stored.get)
            for severity, fault in Review([folder], time.time(), around).findings:
                if severity == "error":
                    yield problem(str(fault), f"put right what `cronlite check {folder}` lists")
                    return
        yield ok(f"no fault in the settings or job files of {self._places.config_dir}")

    def _read_store(self) -> Iterable[Finding]:
        with closing(Readers(self._places.database)) as readers, readers.snapshot() as store:
            self._entries = read_entries(store)
            self._pools = list(read_pools(store))
            self._backlogs = backlogs(store)
        yield ok(f"{count(len(self._entries), 'job')} in {self._places.database}")


def _run(check: Check) -> list[Finding]:
    """One check's failure must not hide what the others would find."""
    try:
        return list(check())
    except CronliteError as error:
        return [problem(str(error), "put that right, then run `cronlite doctor` again")]
    except OSError as error:
        return [problem(f"cannot look: {error}", "check that file's owner and mode")]
