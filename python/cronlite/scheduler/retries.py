"""What a failed attempt counts as, and whether and when its run tries again."""

from collections.abc import Callable

from msgspec.structs import replace

from cronlite.jobs.job import Job, Sensor
from cronlite.jobs.retry import AUTO_POLICIES, RetryPolicy, RetryRule
from cronlite.runs.attempts import Outcome
from cronlite.runs.causes import GaveUp
from cronlite.runs.result_file import Report
from cronlite.runs.run import Spent

_BEYOND_REPORTS = ("oom", "lost", "cannot_start", "unreachable")
_SHELL_CANNOT_RUN = (126, 127)
_ORDINARY = "ordinary"
_DEFAULT_SENSOR = Sensor(command="true")
_NO_RETRY = RetryPolicy(max_retries=0)
_POLLING = RetryPolicy(strategy="fixed")
_SHORTEST_ASKED_DELAY = 1.0


def classified(job: Job | None, seen: Outcome) -> Outcome:
    """The outcome with its class, from what the runner saw and what the job reported."""
    report, failure = seen.report, seen.failure
    reported = report.failure is not None or (report.http_status or 0) >= 400
    if failure is None and seen.stopped_by == "shutdown":
        failure = "signal"  # A job that exits 0 on TERM has not done its work.
    if job and (failure or reported):
        failure = classify(job, failure or "exit", seen.exit_code, report)
    status = f"HTTP {report.http_status}" if report.http_status and reported else None
    details = seen.detail, status, report.problem
    return replace(seen, failure=failure, detail="; ".join(filter(None, details)) or None)


def classify(job: Job, seen: str, exit_code: int | None, report: Report) -> str:
    """The class of a failed attempt: as `seen`, unless the job or its exit code says more."""
    if seen in _BEYOND_REPORTS:
        return seen
    if reported := report.failure or _http_class(report.http_status):
        return reported
    if seen == "exit":
        if isinstance(ruled := job.retry_rules.get(str(exit_code)), str):
            return ruled
        if exit_code in _SHELL_CANNOT_RUN:
            return "cannot_start"
    return seen


def _http_class(status: int | None) -> str | None:
    if status is None or status < 400:
        return None
    if status == 429:
        return "rate_limited"
    return "server_error" if status >= 500 or status == 408 else "permanent"


def plan_retry(
    job: Job,
    failure: str,
    retry_after: float | None,
    spent: Spent,
    now: float,
    random: Callable[[], float],
) -> float | GaveUp:
    """When to try again after a failure of this class, if at all. Charges it to `spent`."""
    if failure == "not_ready":
        return _wait(job, retry_after, spent, now, random)
    budget, policy = _policy(job, failure)
    if failure == "permanent" or policy.max_retries == 0:
        retries_others = job.retry_policy.max_retries != 0
        return GaveUp("class" if retries_others else "max_retries")
    used = spent.counts.get(budget, 0)
    if policy.max_retries is not None and used >= policy.max_retries:
        return GaveUp("max_retries")
    if job.retry_strategy == "auto" and job.max_retries is not None:  # noqa: SIM102
        if spent.retries >= job.max_retries:
            return GaveUp("max_retries")
    if spent.first_failed_at is None:
        spent.first_failed_at = now
    delay = policy.compute_delay(used + 1, random)
    # The limits are checked with the policy's delay: `retry_after` never ends the retries.
    for since, limit in (
        (spent.since.setdefault(budget, now), policy.retry_for),
        (spent.first_failed_at, job.retry_for),
    ):
        if limit is not None and now + delay > since + limit:
            return GaveUp("retry_for", limit)
    spent.retries += 1
    spent.counts[budget] = used + 1
    return now + _as_asked(retry_after, delay)


def _wait(
    job: Job, retry_after: float | None, spent: Spent, now: float, random: Callable[[], float]
) -> float | GaveUp:
    sensor = job.wait_for or _DEFAULT_SENSOR
    polling = replace(_POLLING, delay=sensor.every, retry_for=sensor.timeout)
    policy = _overridden(polling, job.retry_rules.get("not_ready"))
    patience = policy.retry_for or sensor.timeout
    end = spent.since.setdefault("not_ready", now) + patience
    looks = spent.counts.get("not_ready", 0) + 1
    if now >= end:
        return GaveUp("ready_in", patience)
    if policy.max_retries is not None and looks > policy.max_retries:
        return GaveUp("ready_after", looks)
    spent.counts["not_ready"] = looks
    delay = min(policy.compute_delay(looks, random), end - now)
    return now + _as_asked(retry_after, delay)


def _as_asked(retry_after: float | None, delay: float) -> float:
    """A server that keeps answering `Retry-After: 0` must not be hammered for an hour."""
    return delay if retry_after is None else max(retry_after, min(delay, _SHORTEST_ASKED_DELAY))


def _policy(job: Job, failure: str) -> tuple[str, RetryPolicy]:
    """The budget that a class draws on, and its policy."""
    rule = job.retry_rules.get(failure)
    if job.retry_strategy != "auto":
        budget, policy = _ORDINARY, job.retry_policy
    elif failure == "check" and not isinstance(rule, RetryRule):
        # The command succeeded, so running it again would load the same data again.
        return failure, _NO_RETRY
    else:
        budget = failure if failure in AUTO_POLICIES else "transient"
        policy = job.auto_policy(budget)
        if budget != failure:
            policy = _overridden(policy, job.retry_rules.get(budget))
    if isinstance(rule, RetryRule) and (rule.max_retries, rule.retry_for) != (None, None):
        budget = failure
    return budget, _overridden(policy, rule)


def _overridden(policy: RetryPolicy, rule: str | RetryRule | None) -> RetryPolicy:
    if not isinstance(rule, RetryRule):
        return policy
    changes = {
        "strategy": rule.retry_strategy,
        "delay": rule.retry_delay,
        "factor": rule.retry_factor,
        "max_delay": rule.retry_max_delay,
        "jitter": rule.retry_jitter,
        "max_retries": rule.max_retries,
        "retry_for": rule.retry_for,
    }
    if rule.retry_for is not None:
        policy = replace(policy, max_retries=None)
    if rule.retry_delay is not None and policy.max_delay is not None:
        policy = replace(policy, max_delay=max(policy.max_delay, rule.retry_delay))
    return replace(policy, **{key: value for key, value in changes.items() if value is not None})
