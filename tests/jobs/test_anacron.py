import getpass
from datetime import UTC, date, datetime

import pytest

from cronlite.importers import anacron
from cronlite.importers.crontab.sources import Source

NOW = datetime(2027, 3, 10, 12)


def converted(text, path="/etc/anacrontab"):
    return anacron.convert_anacrontab(Source(path, text.encode(), False, "root", anacron=True), NOW)


@pytest.fixture(autouse=True)
def timestamps(tmp_path, monkeypatch):
    monkeypatch.setattr(anacron, "_TIMESTAMPS", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("period", "last_run", "first", "second"),
    [
        ("1", "20270310", "03-11", "03-12"),
        ("@daily", "20270309", "03-10", "03-11"),
        ("1", None, "03-10", "03-11"),
        ("1", "20990101", "03-10", "03-11"),
        ("7", "20270307", "03-14", "03-21"),
        ("7", "20270101", "03-10", "03-17"),
        ("3", "20270309", "03-12", "03-15"),
        ("@monthly", "20270220", "03-20", "04-20"),
        ("@monthly", "20270301", "04-01", "05-01"),
        ("@yearly", "20260630", "06-30", "06-30"),
    ],
)
def test_the_first_slot_is_on_the_day_that_anacron_has_next(
    timestamps, period, last_run, first, second
):
    if last_run:
        (timestamps / "work").write_text(f"{last_run}\n")
    [candidate] = converted(f"{period} 5 work /bin/work\n").candidates
    job = candidate.job
    assert job.starts_at == datetime.combine(
        date.fromisoformat(f"2027-{first}"), job.starts_at.time()
    )
    start = job.bounds("UTC")[0]
    schedule = job.timing("UTC", 0).schedule()
    slots = schedule.iter(datetime.fromtimestamp(start - 1, UTC))
    assert [f"{next(slots):%m-%d %H:%M}" for _ in "12"] == [f"{first} 07:35", f"{second} 07:35"]
    assert bool(candidate.owes_a_run_if) == (first == "03-10")


def test_a_line_runs_as_anacron_runs_it():
    text = (
        "\ufeffSHELL=/bin/bash\r\nA= 'x'\r\nMAILTO=ops\r\nSTART_HOURS_RANGE=3-22\r\nRANDOM_DELAY=45"
        "\r\n# Nightly\r\n1\t25\tMy.Job\tdate +%F \\\r\n  --utc"
    )
    [candidate] = converted(text, "/home/a/anacrontab").candidates
    job = candidate.job
    assert (job.name, job.expression, job.jitter) == ("my.job", "26 3 * * *", 2700)
    assert (job.command.split(), job.stdin) == (["date", "+%F", "--utc"], None)
    assert (job.shell, job.working_dir, job.env["A"]) == ("/bin/sh", "/", " 'x'")
    assert (job.notify.to, job.catch_up, job.overlap) == (("user:ops",), "latest", "skip")
    assert (candidate.line.number, candidate.line.comments) == (7, ["# Nightly"])


def test_each_bad_line_is_reported_and_nothing_is_taken():
    conversion = converted("1 5 good true\n@hourly 5 a true\n1 5 no-command\n-1 5 b true\n")
    assert ([note.line for note in conversion.errors], conversion.candidates) == ([2, 3, 4], [])


def test_a_line_with_no_period_stays_with_anacron():
    conversion = converted("0 5 always true\n1 5 daily true\n")
    assert [note.line for note in conversion.left] == [1]
    assert [each.job.name for each in conversion.candidates] == ["daily"]


def test_jobs_that_are_due_together_run_one_at_a_time_with_the_shortest_delay_first(agent):
    log = agent.path / "order"
    lines = [
        f"1 {delay} {name} echo {name} >> {log}; sleep 0.1; echo end >> {log}\n"
        for name, delay in (("a", 15), ("b", 5), ("c", 10))
    ]
    agent.cli("import", "-", "--anacron", "--as", getpass.getuser(), input="".join(lines))
    agent.cli("hold", "--reason", "so that all are due together")
    for name in "abc":
        agent.cli("trigger", name, "--no-wait")
    agent.cli("release")
    agent.wait_for_run("a", "success")
    assert log.read_text().split() == ["b", "end", "c", "end", "a", "end"]
