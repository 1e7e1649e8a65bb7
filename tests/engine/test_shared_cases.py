"""Expressions whose runs were checked against Debian's cron daemon, if that folder is present."""

import json
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest

from cronlite import Schedule, ScheduleError, ScheduleSet, next_run, next_runs
from tests.cases import SHARED_CASES

CASES = SHARED_CASES / "schedules.jsonl"


@pytest.fixture(scope="module")
def cases():
    return [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]


def test_every_invalid_case_is_refused_with_a_place_and_a_fix(cases):
    for case in (case for case in cases if case.get("invalid")):
        with pytest.raises(ScheduleError) as refusal:
            Schedule(case["expr"], dialect=case["dialect"])
        assert refusal.value.suggestion, case
        assert 0 <= refusal.value.position <= len(case["expr"]), case


def test_every_call_gives_the_runs_of_every_valid_case(cases):
    for case in (case for case in cases if "next" in case):
        text, options = case["expr"], {"tz": case["tz"], "dialect": case["dialect"]}
        schedule = Schedule(text, **options)
        after = datetime.fromisoformat(case["after"])
        runs = list(islice(schedule.iter(after), len(case["next"]) or 1))
        assert [run.isoformat() for run in runs] == case["next"], case

        first = runs[0] if runs else None
        assert repr(next_run(text, after, **options)) == repr(first), case
        assert repr(next_runs([text], after, **options)[0]) == repr(first), case
        assert repr(ScheduleSet([text], **options).next_runs(after)[0]) == repr(first), case
        assert all(schedule.matches(run) for run in runs), case
        for earlier, later in pairwise(runs):
            assert schedule.previous_run(later).isoformat() == earlier.isoformat(), case
        if runs:
            end = runs[-1].astimezone(UTC) + timedelta(seconds=1)
            assert [run.isoformat() for run in schedule.between(first, end)] == case["next"], case
