import msgspec
import pytest

from cronlite import Job, RetryPolicy
from cronlite.runs.causes import GaveUp
from cronlite.runs.result_file import Report
from cronlite.runs.run import Spent
from cronlite.scheduler.retries import classify, plan_retry


def job(**keys):
    return Job(name="j", command="false", **{"retry_jitter": 0, **keys})


def play(job, failures, retry_after=None):
    """The delay after each failure, and how the run gave up if it did."""
    spent, now, delays = Spent(), 1000.0, []
    for failure in failures:
        plan = plan_retry(job, failure, retry_after, spent, now, lambda: 0.5)
        if isinstance(plan, GaveUp):
            return delays, plan
        delays.append(plan - now)
        now = plan
        spent = msgspec.json.decode(msgspec.json.encode(spent), type=Spent)
    return delays, None


def forever(failure):
    return [failure] * 5000


@pytest.mark.parametrize(
    ("strategy", "delays"),
    [("fixed", [10, 10, 10]), ("linear", [10, 20, 30]), ("exponential", [10, 20, 40])],
)
def test_each_strategy_gives_its_series_and_then_ends(strategy, delays):
    assert [RetryPolicy(strategy=strategy).compute_delay(n) for n in (1, 2, 3)] == delays
    assert play(job(max_retries=3, retry_strategy=strategy), forever("exit")) == (
        delays,
        GaveUp("max_retries"),
    )


def test_a_job_has_no_retries_unless_it_asks():
    assert play(job(), ["exit"]) == ([], GaveUp("max_retries"))
    assert play(job(), ["permanent"]) == ([], GaveUp("max_retries"))


def test_the_cap_holds_for_any_attempt_but_never_shortens_the_first_delay_unasked():
    assert RetryPolicy().compute_delay(10**6) == 300
    assert RetryPolicy(delay="10m").compute_delay(3) == 600
    assert RetryPolicy(delay="10m", max_delay="1m").compute_delay(1) == 60


def test_jitter_stays_in_its_fraction_and_still_spreads_at_the_cap():
    policy = RetryPolicy(jitter=0.1)
    assert [policy.compute_delay(1, lambda r=r: r) for r in (0, 1)] == pytest.approx([9, 11])
    assert [policy.compute_delay(9, lambda r=r: r) for r in (0, 0.5, 1)] == [270, 285, 300]


def test_retry_for_ends_retries_by_time_with_or_without_a_count():
    for count in (None, 100):
        delays, end = play(job(retry_for="1m", max_retries=count), forever("exit"))
        assert (delays, end) == ([10, 20], GaveUp("retry_for", 60))


@pytest.mark.parametrize("strategy", ["fixed", "auto"])
def test_a_permanent_failure_is_never_retried(strategy):
    delays, end = play(job(max_retries=5, retry_strategy=strategy), ["permanent"], retry_after=1)
    assert (delays, end) == ([], GaveUp("class"))


@pytest.mark.parametrize(
    ("failure", "delays"),
    [
        ("exit", [1, 4, 16]),
        ("lost", [1, 4, 16]),
        ("oom", [1]),
        ("cannot_start", []),
        ("disk_full", []),
    ],
)
def test_auto_counts_retries_for_some_classes(failure, delays):
    assert play(job(retry_strategy="auto"), forever(failure))[0] == delays


@pytest.mark.parametrize(
    ("failure", "budget", "longest"),
    [("rate_limited", 3600, 60), ("server_error", 900, 120), ("network_down", 7200, 300)],
)
def test_auto_gives_other_classes_a_length_of_time(failure, budget, longest):
    delays, end = play(job(retry_strategy="auto"), forever(failure))
    assert budget - longest < sum(delays) <= budget
    assert max(delays) == longest
    assert end.limit == "retry_for"


def test_budgets_do_not_reset_when_the_class_changes():
    failures = ["exit", "server_error", "timeout", "server_error", "signal", "exit"]
    assert play(job(retry_strategy="auto"), failures) == ([1, 2, 4, 4, 16], GaveUp("max_retries"))


def test_max_retries_caps_auto_over_all_classes():
    capped = job(retry_strategy="auto", max_retries=2)
    assert len(play(capped, ["rate_limited", "server_error", "network_down"])[0]) == 2


def test_retry_after_sets_when_and_never_whether():
    assert play(job(), ["rate_limited"], retry_after=5) == ([], GaveUp("max_retries"))
    assert play(job(max_retries=1), forever("exit"), retry_after=900)[0] == [900]
    assert play(job(retry_strategy="auto"), forever("rate_limited"), retry_after=7200)[0] == [7200]
    assert min(play(job(retry_strategy="auto"), forever("rate_limited"), retry_after=0)[0]) == 1


def test_not_ready_waits_like_a_sensor_and_spends_no_retry():
    spent = Spent()
    assert plan_retry(job(), "not_ready", None, spent, 0, lambda: 0) == 30
    assert spent.retries == 0
    assert play(job(max_retries=1), ["not_ready"] * 3 + ["exit"]) == ([30, 30, 30, 10], None)
    assert sum(play(job(), forever("not_ready"))[0]) == 86400
    sensing = job(wait_for={"path": "x", "every": "10m", "timeout": "25m"})
    assert play(sensing, forever("not_ready")) == (
        [600, 600, 300],
        GaveUp("ready_in", 25 * 60),
    )


def test_a_rule_gives_one_class_its_own_budget():
    ruled = job(retry_rules={"transient": {"max_retries": 2, "retry_delay": 1}})
    assert play(ruled, forever("transient"))[0] == [1, 2]
    assert play(ruled, ["exit"])[0] == []
    spared = job(max_retries=3, retry_rules={"timeout": {"max_retries": 0}})
    assert play(spared, ["exit", "timeout"]) == ([10], GaveUp("class"))


def test_a_rule_changes_only_what_it_names_under_auto():
    rules = {"transient": {"retry_delay": 2}, "rate_limited": {"retry_delay": "5m"}}
    ruled = job(retry_strategy="auto", retry_rules=rules)
    assert play(ruled, forever("exit"))[0] == [2, 8, 32]
    assert play(ruled, forever("rate_limited"))[0] == [300] * 12


@pytest.mark.parametrize(
    ("seen", "code", "report", "expected"),
    [
        ("exit", 1, {}, "exit"),
        ("exit", 75, {}, "not_ready"),
        ("exit", 127, {}, "cannot_start"),
        ("exit", 75, {"failure": "disk_full", "http_status": 500}, "disk_full"),
        ("exit", 1, {"http_status": 200}, "exit"),
        ("exit", 1, {"http_status": 429}, "rate_limited"),
        ("exit", 1, {"http_status": 408}, "server_error"),
        ("exit", 1, {"http_status": 503}, "server_error"),
        ("exit", 1, {"http_status": 401}, "permanent"),
        ("timeout", 75, {}, "timeout"),
        ("oom", None, {"failure": "transient"}, "oom"),
    ],
)
def test_the_most_telling_evidence_names_the_class(seen, code, report, expected):
    assert classify(job(retry_rules={75: "not_ready"}), seen, code, Report(**report)) == expected
