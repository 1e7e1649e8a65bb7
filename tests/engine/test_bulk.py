"""`next_runs` and `ScheduleSet`."""

import gc
import multiprocessing
import pickle
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import numpy
import pandas
import polars
import pytest

from cronlite import Schedule, ScheduleError, ScheduleSet, next_run, next_runs
from tests.engine import random_expressions as draw

AFTER = datetime(2027, 10, 31, 0, 10, tzinfo=UTC)  # Europe's clocks are about to go back.
ZONES = ["Europe/Berlin", "UTC", "America/New_York", "Asia/Kathmandu", "Europe/Dublin"]


@pytest.fixture(scope="module")
def texts():
    """Enough of them for several threads."""
    rng = random.Random(9)
    return [draw.expression(rng) for _ in range(40_000)]


@pytest.fixture(scope="module")
def zones(texts):
    return ZONES * (len(texts) // len(ZONES))


def exact(times):
    return [time and (time.isoformat(), time.tzinfo) for time in times]


def test_bulk_answers_are_the_single_answers(texts, zones):
    many, schedules = ScheduleSet(texts, tz=zones), list(map(Schedule, texts, zones))
    expected = exact(schedule.next_run(AFTER) for schedule in schedules)
    assert exact(many.next_runs(AFTER)) == exact(next_runs(texts, AFTER, tz=zones)) == expected
    assert exact(many.previous_runs(AFTER)) == exact(s.previous_run(AFTER) for s in schedules)
    end = AFTER + timedelta(days=40)
    assert many.count(AFTER, end) == [schedule.count(AFTER, end) for schedule in schedules]


@pytest.mark.parametrize("hours", [2, 2000])
def test_due_lists_each_firing_in_order_and_adjacent_ranges_tile(texts, zones, hours):
    texts, zones = texts[: 6000 // hours], zones[: 6000 // hours]
    many, step = ScheduleSet(texts, tz=zones), timedelta(hours=hours) / 7
    cuts = [AFTER + n * step for n in range(8)]
    expected = sorted(
        (run.timestamp(), index, run.isoformat())
        for index, schedule in enumerate(map(Schedule, texts, zones))
        for run in schedule.between(cuts[0], cuts[-1])
    )
    whole = many.due(cuts[0], cuts[-1])
    assert [(run.timestamp(), index, run.isoformat()) for index, run in whole] == expected
    assert len(whole) == len(whole.times) == len(expected) > 0
    assert [
        i for start, end in pairwise(cuts) for i in many.due(start, end).indices
    ] == whole.indices


def test_due_refuses_a_listing_that_would_fill_memory():
    with pytest.raises(ScheduleError, match="at most"):
        ScheduleSet(["* * * * * *"] * 1000).due(AFTER, AFTER + timedelta(days=1))


@pytest.mark.parametrize(
    "column",
    [
        iter,
        tuple,
        numpy.array,
        pandas.Series,
        pandas.Index,
        lambda values: pandas.Series(values, dtype="category", index=[7, 3]),
        polars.Series,
    ],
)
def test_any_iterable_serves_for_expressions_zones_and_seeds(column):
    found = next_runs(
        column(["0 5 * * *", "H 6 * * *"]), AFTER, column(ZONES[:2]), seed=column(["a", "b"])
    )
    assert found == [next_run("0 5 * * *", AFTER, ZONES[0]), next_run("H 6 * * *", AFTER, seed="b")]


def test_a_result_is_a_sequence():
    found = next_runs(["0 5 * * *", "0 0 30 2 *", "0 6 * * *"], datetime(2027, 1, 1))
    listed = [datetime(2027, 1, 1, 5), None, datetime(2027, 1, 1, 6)]
    assert found.tolist() == list(found) == listed
    assert (found[-1], found[::-2], list(reversed(found))) == (
        listed[-1],
        listed[::-2],
        listed[::-1],
    )
    with pytest.raises(IndexError):
        found[3]


def test_numpy_reads_a_result_in_utc_without_a_copy():
    found = next_runs(["0 5 * * *", "0 0 30 2 *"], AFTER, tz="Europe/Berlin")
    array = numpy.asarray(found)
    assert numpy.shares_memory(array, numpy.asarray(found))
    del found
    gc.collect()
    assert array.dtype == "datetime64[s]"
    assert array.astype(str).tolist() == ["2027-10-31T04:00:00", "NaT"]
    assert not array.flags.writeable
    counts = ScheduleSet(["@hourly"]).count(AFTER, AFTER + timedelta(days=1))
    assert numpy.asarray(counts).dtype == "int64"


def test_no_expressions_give_empty_results():
    many = pickle.loads(pickle.dumps(ScheduleSet([], tz=[])))
    assert numpy.asarray(many.next_runs(AFTER)).shape == (0,)
    assert list(many.due(AFTER, AFTER + timedelta(days=1))) == next_runs([], AFTER, []) == []


@pytest.mark.parametrize("call", [ScheduleSet, next_runs])
def test_the_first_bad_entry_is_raised_with_its_index(call, texts):
    with pytest.raises(ScheduleError, match="at index 30000: the minute '61'") as refusal:
        call([*texts[:30_000], "61 * * * *", *texts, "bad"])
    assert (refusal.value.index, refusal.value.code) == (30_000, "out_of_range")


def test_coerce_sets_bad_texts_nulls_and_bad_zones_aside():
    texts = ["@daily", "61 * * * *", None, float("nan"), pandas.NA, 5, "\ud800", "@daily", "@daily"]
    zones = ["UTC"] * 7 + ["Europe/Berln", None]
    codes = ["out_of_range", *["not_text"] * 4, "bad_character", "unknown_zone", "unknown_zone"]
    many = ScheduleSet(texts, tz=zones, errors="coerce")
    twin = pickle.loads(pickle.dumps(many))
    for found in (
        next_runs(texts, AFTER, zones, errors="coerce"),
        many.next_runs(AFTER),
        twin.next_runs(AFTER),
    ):
        assert found == [datetime(2027, 11, 1, tzinfo=UTC)] + [None] * 8
        assert {index: error.code for index, error in found.errors.items()} == dict(
            enumerate(codes, 1)
        )
        assert found.errors[7].suggestion == "Europe/Berlin"
    assert many.due(AFTER, AFTER + timedelta(days=1)).indices == [0]


def test_a_calendar_that_runs_out_fails_only_its_own_entries():
    texts, calendar = ["@daily", "0 0 1 3 *"], [date(2027, 12, 25)]
    found = ScheduleSet(texts, calendar=calendar, errors="coerce").next_runs(AFTER)
    assert (found[0].day, found[1], found.errors[1].code) == (1, None, "calendar_exhausted")
    with pytest.raises(ScheduleError, match=r"at index 1: .* 2028"):
        next_runs(texts, AFTER, calendar=calendar)


def test_one_text_or_a_short_column_is_not_mistaken_for_a_batch():
    with pytest.raises(TypeError, match="list or a column"):
        next_runs("* * * * *")
    with pytest.raises(TypeError, match="list or a column"):
        next_runs(pandas.DataFrame({"cron": ["@daily"]}))
    with pytest.raises(ValueError, match="1 entries for 2 expressions"):
        next_runs(["@daily"] * 2, tz=["UTC"])


def test_results_pickle(texts, zones):
    due = ScheduleSet(texts[:500], zones[:500]).due(AFTER, AFTER + timedelta(hours=2))
    twin = pickle.loads(pickle.dumps(due))
    assert (twin.indices, exact(twin.times)) == (due.indices, exact(due.times))


def test_a_set_takes_under_a_hundred_bytes_an_expression(texts, zones):
    assert sys.getsizeof(ScheduleSet(texts, zones)) / len(texts) < 100


def test_threads_share_a_set(texts, zones):
    many = ScheduleSet(texts, zones)
    starts = [AFTER + timedelta(hours=n) for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        for start, found in zip(starts, pool.map(many.next_runs, starts), strict=True):
            assert numpy.asarray(found).tobytes() == numpy.asarray(many.next_runs(start)).tobytes()


def test_other_threads_run_during_a_bulk_call(texts):
    many, called, returned = ScheduleSet(texts), threading.Event(), threading.Event()

    def count():
        called.set()
        many.count(AFTER, AFTER + timedelta(days=10_000))
        returned.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)  # So that the only switch is the one that the call makes itself.
    try:
        (worker := threading.Thread(target=count)).start()
        called.wait()
        assert not returned.is_set()
    finally:
        sys.setswitchinterval(interval)
    worker.join()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_gives_the_same_answers(texts, zones, method):
    many = ScheduleSet(texts, zones)
    expected = many.next_runs(AFTER)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert exact(pool.apply(ScheduleSet.next_runs, (many, AFTER))) == exact(expected)
