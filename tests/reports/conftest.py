import pytest

from cronlite.reports import Reports
from cronlite.reports.agent_state import AgentState
from tests.scheduler.rig import Rig


class Host(Rig):
    """A rig whose reports know whether its agent is up, and outlive it."""

    up = True
    problems = ()

    def start(self, *role):
        super().start(*role)
        self.up = True
        self.reports = Reports(
            self.coordinator.snapshot,
            self.places,
            self.agent,
            lambda: self.settings,
            lambda: self.now,
        )

    def agent(self):
        state = AgentState(1, 0.0, self.settings.workers, True, not self.problems, [*self.problems])
        return state if self.up else None

    def leave(self, until, *, cleanly=True):
        """Let time pass with no agent."""
        if cleanly:
            self.coordinator.end_uptime()
        self.up, self.now = False, self.time(until)

    def why(self, job, at=None):
        return self.reports.why(job, at=at)

    def add_night(self, **payments):
        self.add("orders", expression="0 2 * * *")
        self.add("payments", expression="15 2 * * *", **payments)
        self.add("join", expression="30 2 * * *", depends_on=["orders", "payments"])
        self.add("report", depends_on=["join"])

    def fail_the_night(self):
        self.add_night()
        self.go("02:10")
        self.finish("orders")
        self.go("02:20")
        self.finish("payments", 1, tail="connecting\nconnection refused\n")
        self.go("03:00")


@pytest.fixture
def make_host(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    made = []

    def make(*arguments, **settings):
        folder = tmp_path / str(len(made))
        folder.mkdir()
        made.append(Host(folder, *arguments, **settings))
        return made[-1]

    yield make
    for host in made:
        host.stop()


@pytest.fixture
def host(make_host):
    """An agent that has just started, at midnight UTC on Monday 1 March 2027."""
    return make_host()
