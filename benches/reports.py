"""Time every report on a small and a large store, and show how each grows.

python -m benches.reports runs     # 1,000 jobs: ten thousand runs against a million
python -m benches.reports jobs     # 1,000 jobs against 100,000
python -m benches.reports shapes   # a chain and a fan-in: 1,000 jobs against 10,000
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from statistics import median

from benches.synthetic import fill
from cronlite.jobs.job import Job
from cronlite.jobs.settings import Settings
from cronlite.places import Places
from cronlite.reports import Reports
from cronlite.reports.agent_state import AgentState
from cronlite.store.database import Readers

NOW = 1_804_150_830.0  # A morning, after the nightly pipelines.

Calls = dict[str, Callable[[Reports], object]]

EVERYDAY: Calls = {
    "jobs, 50": lambda reports: reports.jobs(limit=50),
    "jobs by tag": lambda reports: reports.jobs(tag="ads", limit=50),
    "jobs by text": lambda reports: reports.jobs(text="backup", limit=50),
    "job": lambda reports: reports.job("sales-join"),
    "runs, 50": lambda reports: reports.runs(),
    "runs, 1,000": lambda reports: reports.runs(limit=1000),
    "runs of a job": lambda reports: reports.runs(job="sales-sync", limit=1),
    "runs of a tag": lambda reports: reports.runs(tag="ads"),
    "failed runs": lambda reports: reports.runs(state="failed,blocked"),
    "failed runs of a tag": lambda reports: reports.runs(tag="ads", state="failed", limit=5),
    "run": lambda reports: reports.run(5000),
    "failures": lambda reports: reports.failures(limit=50),
    "status": lambda reports: reports.status(),
    "status at": lambda reports: reports.status_at("3h ago"),
    "why": lambda reports: reports.why("sales-publish"),
    "stats": lambda reports: reports.stats(since="20h"),
    "upcoming, a day": lambda reports: reports.upcoming(),
    "upcoming, a week": lambda reports: reports.upcoming(within="7d"),
    "pipelines, 20": lambda reports: reports.pipelines(limit=20),
    "graph": lambda reports: reports.graph("sales-join", at="now"),
    "grid, a column": lambda reports: reports.grid("sales-publish", columns=1),
    "grid, 30 columns": lambda reports: reports.grid("sales-publish"),
    "timeline": lambda reports: reports.timeline(),
    "metrics": lambda reports: reports.metrics(),
}
SHAPED: Calls = {
    f"{name}, {shape}": lambda reports, call=call, job=job: call(reports, job)
    for shape, job in (("chain", "last"), ("fan-in", "sink"))
    for name, call in (
        ("job", Reports.job),
        ("why", Reports.why),
        ("graph", Reports.graph),
        ("grid", Reports.grid),
    )
} | {"status": Reports.status, "pipelines": Reports.pipelines}


def shapes(size: int) -> list[Job]:
    nightly = {"command": "true", "expression": "0 2 * * *"}
    return [
        Job(name="link0", **nightly),
        *(
            Job(name=f"link{n}", command="true", depends_on=[f"link{n - 1}"])
            for n in range(1, size)
        ),
        Job(name="last", command="true", depends_on=[f"link{size - 1}"]),
        *(Job(name=f"part{n}", **nightly) for n in range(size)),
        Job(name="sink", command="true", depends_on=[f"part{n}" for n in range(size)]),
    ]


def open_reports(folder: str, jobs: int | list[Job], runs: int) -> Reports:
    places = Places.home(folder)
    if not os.path.exists(places.database):
        fill(folder, jobs, runs, NOW)
    agent, settings = AgentState(1, NOW, 64, True, True, []), Settings()
    readers = Readers(places.database)
    return Reports(readers.snapshot, places, lambda: agent, lambda: settings, lambda: NOW)


def milliseconds(call: Callable[[Reports], object], reports: Reports) -> float:
    """The median of the calls that fit in a third of a second, after one to warm up."""
    call(reports)
    times: list[float] = []
    while sum(times) < 0.3:
        start = time.perf_counter()
        call(reports)
        times.append(time.perf_counter() - start)
    return median(times) * 1000


def compare(what: str, folder: str) -> None:
    sizes = {
        "runs": lambda: [(1000, 10_000), (1000, 1_000_000)],
        "jobs": lambda: [(1000, 10_000), (100_000, 100_000)],
        "shapes": lambda: [(shapes(1000), 6000), (shapes(10_000), 60_000)],
    }[what]()
    stores = [open_reports(f"{folder}/{what}-{runs}", jobs, runs) for jobs, runs in sizes]
    print(f"{'':24}{'small, ms':>12}{'large, ms':>12}{'ratio':>8}")
    for name, call in (SHAPED if what == "shapes" else EVERYDAY).items():
        small, large = (milliseconds(call, reports) for reports in stores)
        print(f"{name:24}{small:12.2f}{large:12.2f}{large / small:8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time every report on two sizes of store.")
    parser.add_argument("what", choices=("runs", "jobs", "shapes"))
    parser.add_argument("--keep", metavar="FOLDER", help="build the stores here, and reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments.what, arguments.keep or scratch)


if __name__ == "__main__":
    main()
