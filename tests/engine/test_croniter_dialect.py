"""The `croniter` dialect, in seeded differential runs against croniter."""

import random
from datetime import UTC, datetime
from itertools import islice

import pytest
from croniter import CroniterBadCronError, CroniterBadDateError, croniter

from cronlite import Schedule, ScheduleError, explain, next_runs
from tests.engine.reference import MONTHS, WEEKDAYS
from tests.engine.test_reference import DEPTH

FIELDS = [(0, 59, ()), (0, 23, ()), (1, 31, ()), (1, 12, MONTHS), (0, 7, WEEKDAYS), (0, 59, ())]


def item(rng, low, high, names=()):
    """Its range may wrap, or have equal ends."""

    def word():
        value = rng.choice([low, high, rng.randint(low, high), rng.randint(low, high)])
        return names[value - low] if value - low < len(names) and rng.random() < 0.3 else value

    step, span = rng.randint(1, (high - low) // 2 + 5), f"{word()}-{word()}"
    forms = [f"{word()}", span, f"{span}/{step}", f"*/{step}", f"{word()}/{step}", "*"]
    return rng.choices(forms, weights=[10, 6, 4, 3, 3, 1])[0]


def field(rng, index):
    low, high, names = FIELDS[index]
    first = rng.randrange(low, high)
    span = f"({first}-{rng.randint(first + 1, high)})"
    whole = ["H", f"H/{rng.randint(1, 20)}", f"H{span}", f"h{span}/{rng.randint(1, 9)}"]
    day, weekday, nth = rng.randint(1, 31), rng.randint(0, 7), rng.randint(1, 5)
    if index == 2:
        whole += ["?", "L", f"{day},l", f"{day}-L", f"{day}W", f"w{day}", f"{rng.randint(28, 31)}W"]
    if index == 4:
        whole += ["?", f"L{weekday}", f"{weekday}#{nth}", f"fri#{nth},L2", f"MON-THU#{nth}"]
    listed = ",".join(item(rng, low, high, names) for _ in range(rng.choice([1, 1, 1, 2, 3])))
    return rng.choices(["*", rng.choice(whole), listed], weights=[4, 2, 5])[0]


def expression(rng):
    count = rng.choice([5, 5, 6, 7])
    years = rng.choice(["*", "2030", "2028-2040/3", "*/4", "2031/5,2029"])
    return " ".join([*(field(rng, index) for index in range(6)), years][:count])


def their_runs(text, start, seed, step, count=5):
    walker, runs = croniter(text, start, hash_id=seed, max_years_between_matches=130), []
    try:
        while len(runs) < count:
            runs.append(step(walker, datetime))
    except CroniterBadDateError:
        pass
    return runs


def test_croniter_gives_the_same_runs():
    rng = random.Random(17)
    for number in range(800 * DEPTH):
        text, seed = expression(rng), f"job-{number}"
        start = datetime.fromtimestamp(rng.randrange(17 * 10**8, 19 * 10**8), UTC)
        schedule = Schedule(text, dialect="croniter", seed=seed)
        ours = [run for run in islice(schedule.iter(start), 5) if run.year < 2100]
        theirs = their_runs(text, start, seed, croniter.get_next)
        assert ours == [run for run in theirs if run.year < 2100], (text, seed, start)
        for previous in their_runs(text, start, seed, croniter.get_prev, 1):
            assert schedule.previous_run(start) == previous, (text, seed, start)


def test_croniter_refuses_the_same_texts():
    rng, refused = random.Random(18), 0
    marks = ["*", "1", "5", "7", "0", "31", "60", "-", "/", ",", "L", "W", "#", "?", "~", "mon"]
    for _ in range(3000 * DEPTH):
        fields = ["*"] * rng.choice([5, 6])
        fields[rng.randrange(len(fields))] = "".join(rng.choices(marks, k=rng.randint(1, 3)))
        text = " ".join(fields)
        try:
            croniter(text)
        except CroniterBadCronError:
            with pytest.raises(ScheduleError):
                Schedule(text, dialect="croniter")
            refused += 1
        else:
            Schedule(text, dialect="croniter")
    assert 1000 < refused < 2900 * DEPTH


@pytest.mark.parametrize("seed", [None, "backup"])
def test_presets_are_spread_by_a_seed_as_by_croniter_s_hash_id(seed):
    texts = ["@hourly", "@DAILY", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"]
    start = datetime(2027, 3, 1, 12)
    expected = [croniter(text, start, hash_id=seed).get_next(datetime) for text in texts]
    assert next_runs(texts, start, dialect="croniter", seed=seed) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("*/5 * * * * 0", "Every 5 minutes"),
        ("0 0 */2 * MON", "At 00:00, on odd days of the month or on Mondays"),
        ("0 0 13 * 5#2", "At 00:00, on the 13th of the month, but only on the second Friday"),
        ("0 0 30W * *", "At 00:00, on the weekday nearest the 30th (or the last day, if that"),
    ],
)
def test_explanations_follow_the_dialect(text, words):
    assert explain(text, dialect="croniter").startswith(words)
