import random

import pytest

from cronlite.cli.drawing import draw
from tests.harness import wait_for


def test_a_failed_night_is_explained_by_status_why_failures_and_show(cronlite, night):
    run_id = night.runs("payments")[0]["id"]

    status = cronlite("status").out
    assert (
        status.index("payments failed") < status.index("report is blocked") < status.index("Next")
    )
    assert status.count("cronlite rerun") == status.count("│ no route to bank") == 1
    assert cronlite("status", "--check", "--json", status=1).json["all_clear"] is False

    why = cronlite("why", "report", "--at", "2025-03-02").out
    assert "is blocked: join is blocked: payments" in why
    assert "  │ no route to bank" in why
    assert "Repair:   cronlite rerun" in why

    assert f"cronlite rerun {run_id}" in cronlite("failures").out
    shown = cronlite("show", run_id).out
    assert "Attempt 1: exit 3" in shown
    assert "no route to bank" in shown

    then = cronlite("status", "--at", "now").out
    assert ["payments", "failed"] in [line.split()[:2] for line in then.splitlines()]


def test_history_filters_and_pages(cronlite, night):
    def jobs(*arguments):
        return sorted(
            line.split()[1] for line in cronlite("history", *arguments).out.splitlines()[1:]
        )

    assert jobs("--state", "failed", "--state", "blocked") == ["join", "payments", "report"]
    assert jobs("--tag", "nightly", "--since", "2025-03-02T02:10Z") == ["join", "payments"]
    assert jobs("--until", "2025-03-01") == []
    assert "exit 3" in cronlite("history", "payments").out
    first = cronlite("history", "-n", 3, "--json").json
    rest = cronlite("history", "--cursor", first["next"], "--json").json
    assert first["runs"] + rest["runs"] == night.runs()

    rows = {
        line.split()[0]: line.split()
        for line in cronlite("stats", "--since", "2025-01-01").out.splitlines()
    }
    assert (rows["orders"][2], rows["payments"][2]) == ("100%", "0%")
    assert "Duration" in cronlite("stats", "orders", "--since", "2025-01-01").out


def test_graph_shows_that_a_child_is_due_before_its_parent(cronlite, home):
    home.add("end", expression="0 3 * * *")
    home.add("hourly", expression="0 * * * *")
    everything = {"job": "hourly", "window": "all"}
    home.add("child", expression="0 2 * * 1#2", depends_on=["end", everything])

    drawn = cronlite("graph", "child").out
    assert "will use end for" in drawn
    assert "slots of hourly" in drawn
    assert "warning" in drawn
    assert cronlite("graph", "--mermaid").out.splitlines()[3:] == [
        '    job3["child<br>0 2 #42; #42; 1#35;2"]',
        "    job1 --> job3",
        '    job2 -->|"all slots"| job3',
    ]


def test_upcoming_shows_where_jobs_pile_up(cronlite, home):
    home.client.add_jobs(
        {"name": f"j{n}", "command": "true", "expression": "@daily"} for n in range(30)
    )
    printed = cronlite("upcoming", "--within", "2d").out
    assert printed.startswith("60 runs")
    assert "and 40 more" in printed
    assert "30 jobs" in printed.partition("Pile-ups")[2]


def test_a_diamond_is_drawn_as_one():
    rows = draw({"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]})
    assert [row.beside for row in rows] == ["●", "├─●", "● │", "●─╯"]


@pytest.mark.parametrize("seed", range(30))
def test_the_lanes_of_any_drawing_lead_to_exactly_each_jobs_parents(seed):
    chance = random.Random(seed)
    graph = {str(n): [str(p) for p in range(n) if chance.random() < 0.2] for n in range(15)}
    lanes, read = {}, {}
    for job, beside, below in draw(graph):
        marks = dict(enumerate(beside[::2]))
        read[job] = {lanes[lane] for lane in lanes if marks[lane] != "│"}
        lanes[beside.index("●") // 2] = job
        lanes = {lane: lanes[lane] for lane, mark in enumerate(below[::2]) if mark == "│"}
    assert read == {job: set(parents) for job, parents in graph.items()}


def test_why_shows_the_last_lines_of_a_running_job_whose_log_has_passed_its_cap(home, cronlite):
    (home.path / "config.toml").write_text('log_max = "16K"')
    home.start()
    home.add("chatty", "seq 200000; exec sleep 60")
    home.client.trigger("chatty")
    wait_for(lambda: "200000" in cronlite("why", "chatty").out)
