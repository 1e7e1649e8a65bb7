"""How long a search of the largest log takes, and what it does to starts."""

import time
from contextlib import suppress
from statistics import median

import pytest

from benches.scoreboard import ms
from cronlite.errors import InvalidError

TARGET = 0.3
SIZE = 64 * 1024 * 1024
ROUNDS = 5
SECONDS_OF_STARTS = 12
LINE = r"2027-01-02 15:22:34 \033[32mINFO\033[0m worker-7 wrote record 123456 in 12 ms, no errors"
SEARCHES = {
    "a rare text": "disk full",
    "a text that every line nearly has": "error:",
    "one of three words": "fatal|denied|disk",
    "a pattern": r"d[a-z]+k f.*l$",
    "a pattern with nested repeats": r"(\w+ ?)+ full$",
}
ENDLESS = "((a{255}){255}){255}"


@pytest.fixture
def run(agent):
    """Its log is just under the cap, and has the only match in its last line."""
    fill = f"""yes "$(printf '{LINE}')" | head -c {SIZE - 100}"""
    agent.add("chatty", f"{fill}; echo; echo ERROR: disk full")
    return agent.run("chatty")["id"]


def seconds_of(work):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return median(once() for _ in range(ROUNDS))


def test_a_search_answers_in_time(agent, run, score):
    def find(pattern):
        assert [each["text"] for each in agent.client.search_log(run, pattern)] == [
            "ERROR: disk full"
        ]

    figures = {
        f"search for {what}": seconds_of(lambda pattern=pattern: find(pattern))
        for what, pattern in SEARCHES.items()
    }
    figures["the last lines, numbered"] = seconds_of(lambda: agent.client.log_lines(run))
    for what, seconds in figures.items():
        score(f"64 MiB: {what}", ms(seconds), f"target {TARGET * 1000:.0f} ms", seconds < TARGET)
    assert max(figures.values()) < TARGET


@pytest.mark.parametrize("pattern", [None, SEARCHES["one of three words"], ENDLESS])
def test_searching_delays_no_start(agent, run, score, pattern):
    agent.add("clock", ["date", "+%s.%N"], expression="* * * * * *")
    end = time.monotonic() + SECONDS_OF_STARTS
    while time.monotonic() < end:
        with suppress(InvalidError):
            list(agent.client.search_log(run, pattern)) if pattern else time.sleep(0.1)
    starts = [float(agent.client.log(each["id"])) for each in agent.runs("clock", state="success")]
    late = [start % 1 for start in starts]
    assert len(late) >= SECONDS_OF_STARTS - 2
    what = f"searching for {pattern}" if pattern else "with no search"
    score(f"start, {what}", ms(median(late)), f"at worst {ms(max(late))} of {len(late)}")
