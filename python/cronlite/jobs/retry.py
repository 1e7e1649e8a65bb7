"""How long to wait before trying again, and a job's own rules for each class of failure."""

import re
from collections.abc import Callable, Mapping
from random import random as _random
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from cronlite.errors import InvalidError
from cronlite.jobs.keys.kinds import (
    Choice,
    Duration,
    Fault,
    Kind,
    Number,
    Schema,
    read_named,
    shown,
    suggest,
)
from cronlite.jobs.keys.table import Nested, Table

REPORTABLE_FAILURES = (
    "transient",
    "rate_limited",
    "server_error",
    "permanent",
    "disk_full",
    "network_down",
    "not_ready",
)
Backoff = Literal["fixed", "linear", "exponential"]
SEEN_FAILURES = ("exit", "signal", "timeout", "oom", "lost", "cannot_start", "check", "unreachable")
DEFAULT_MAX_DELAY = 300.0

COUNT = Number(0, 1_000_000)
DELAY = Duration(least=0)
FACTOR = Number(1, 1000, whole=False)
FRACTION = Number(0, 1, whole=False)


class RetryPolicy(Table, frozen=True, kw_only=True):
    """A series of delays, and when it ends.

    >>> [RetryPolicy(strategy="linear", delay="10s").compute_delay(n) for n in (1, 2, 3)]
    [10.0, 20.0, 30.0]
    """

    strategy: Annotated[Backoff, "How the delay grows."] = "exponential"
    delay: Annotated[float, DELAY, "The first delay."] = 10.0
    factor: Annotated[float, FACTOR, "The growth of an exponential delay."] = 2.0
    max_delay: Annotated[
        float | None, DELAY, "The longest delay: 5m, or `delay` if that is longer."
    ] = None
    jitter: Annotated[float, FRACTION, "The fraction by which a delay varies."] = 0.0
    max_retries: Annotated[int | None, COUNT, "The most retries; unset for any."] = None
    retry_for: Annotated[
        float | None, Duration(), "How long after the first failure to keep trying."
    ] = None

    if TYPE_CHECKING:

        def __init__(self, **keys: Any) -> None: ...

    @classmethod
    def parse(cls, data: object, subject: str | None = None) -> Self:
        """It also takes a job's names for its keys: `retry_delay` for `delay`."""
        if isinstance(data, Mapping):
            short = {f"retry_{key}": key for key in cls.__struct_fields__ if key not in data}
            data = {short.get(key, key): value for key, value in data.items()}
        return super().parse(data, subject)

    def compute_delay(self, attempt: int, random: Callable[[], float] = _random) -> float:
        """The seconds to wait after attempt number `attempt` (from 1) has failed."""
        if attempt < 1:
            raise InvalidError(f"attempts are counted from 1, so there is no attempt {attempt}")
        longest = max(DEFAULT_MAX_DELAY, self.delay) if self.max_delay is None else self.max_delay
        try:
            delay = min(self.delay * self._growth(attempt), longest)
        except OverflowError:
            delay = longest if self.delay else 0.0
        if not self.jitter:
            return delay
        # Cutting the range, not the draw, keeps capped retries from falling due together.
        low, high = delay * (1 - self.jitter), min(delay * (1 + self.jitter), longest)
        return low + (high - low) * random()

    def _growth(self, attempt: int) -> float:
        if self.strategy == "exponential":
            return self.factor ** (attempt - 1)
        return attempt if self.strategy == "linear" else 1


AUTO_POLICIES = {
    "transient": RetryPolicy(delay=1, factor=4, max_retries=3),
    "rate_limited": RetryPolicy(delay=1, max_delay=60, retry_for="1h"),
    "server_error": RetryPolicy(delay=2, max_delay=120, retry_for="15m"),
    "network_down": RetryPolicy(delay=5, retry_for="2h"),
    "unreachable": RetryPolicy(delay=5, retry_for="2h"),
    "oom": RetryPolicy(delay=1, max_retries=1),
    "cannot_start": RetryPolicy(max_retries=0),
    "disk_full": RetryPolicy(max_retries=0),
}
"""What the strategy `auto` does for each class. Any class that is not here is transient."""


class RetryRule(Table, frozen=True, kw_only=True):
    """What differs for one class of failure. A key that is left out stays as it is."""

    max_retries: Annotated[int | None, COUNT, "The most retries for this class."] = None
    retry_strategy: Annotated[Backoff | None, "How its delay grows."] = None
    retry_delay: Annotated[float | None, DELAY, "Its first delay."] = None
    retry_factor: Annotated[float | None, FACTOR, "Its exponential growth."] = None
    retry_max_delay: Annotated[float | None, DELAY, "Its longest delay."] = None
    retry_jitter: Annotated[float | None, FRACTION, "How much its delays vary."] = None
    retry_for: Annotated[
        float | None, Duration(), "How long after its first failure to keep trying."
    ] = None


class RetryRules(Kind):
    """Exit codes, each with its class, and classes, each with its rule."""

    label = "a table"
    _exit_code = "[1-9][0-9]?|1[0-9][0-9]|2[0-4][0-9]|25[0-5]"
    _class = Choice(*REPORTABLE_FAILURES)
    _rule = Nested(RetryRule)
    _ruled = tuple(name for name in REPORTABLE_FAILURES + SEEN_FAILURES if name != "permanent")

    def read(self, value: Any) -> dict[str, str | RetryRule]:
        if not isinstance(value, Mapping):
            raise self.mismatch(value)
        return read_named(value, str, self._kind_under)

    def _kind_under(self, key: str) -> Kind:
        if key in self._ruled:
            return self._rule
        if re.fullmatch(self._exit_code, key):
            return self._class
        if key == "permanent":
            raise Fault("a permanent failure is never retried; give its exit code another class")
        if key.lstrip("-").isdecimal():
            raise Fault(f"a failing exit code is from 1 to 255, not {shown(key)}")
        raise Fault(f"neither an exit code nor a failure class; {suggest(key, self._ruled)}")

    def write(self, value: Mapping[str, str | RetryRule]) -> dict[str, Any]:
        return {key: self._kind_under(key).write(rule) for key, rule in value.items()}

    def schema(self) -> Schema:
        return {
            "type": "object",
            "patternProperties": {
                f"^({self._exit_code})$": self._class.schema(),
                f"^({'|'.join(self._ruled)})$": self._rule.schema(),
            },
            "additionalProperties": False,
        }
