"""The schedule engine. Import its names from `cronlite`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, Literal, Protocol, Self, TypeAlias, final, overload, type_check_only

from cronlite.calendars import Calendar
from cronlite.problems import ScheduleError, ScheduleWarning

__all__ = [
    "ClockChange",
    "Firings",
    "Integers",
    "Schedule",
    "ScheduleSet",
    "Times",
    "__version__",
    "explain",
    "job_trigger",
    "next_run",
    "next_runs",
    "parse_duration",
]

__version__: str

@type_check_only
class _ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...

@type_check_only
class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...

@type_check_only
class _NumpyTimes(Protocol):
    @property
    def __array_interface__(self) -> Any: ...

_Arrow: TypeAlias = _ArrowArray | _ArrowStream
_Expression: TypeAlias = str | Iterable[str | datetime]
_Expressions: TypeAlias = Iterable[str | Sequence[str | datetime] | None] | _Arrow
_Times: TypeAlias = datetime | Iterable[datetime | None] | _NumpyTimes | _Arrow
_Zone: TypeAlias = str | tzinfo
_Zones: TypeAlias = _Zone | Iterable[_Zone | None] | _Arrow
_Seed: TypeAlias = str | bytes | int
_Days: TypeAlias = str | os.PathLike[str] | Calendar | Iterable[date]
_Errors: TypeAlias = Literal["raise", "coerce"]

@final
class Schedule:
    """One parsed expression, or a list of them. Immutable, and safe to share between threads.

    A list fires whenever any entry does, and may hold datetimes. `dialect` is "cron", "quartz",
    "aws", "croniter" or "systemd". `on_holiday` is "skip", "next", "previous", "only", "day_after"
    or "run". `@every` fires at `anchor` plus or minus any number of periods.
    """

    def __new__(
        cls,
        expression: _Expression,
        tz: _Zone | None = None,
        *,
        dialect: str = "cron",
        seconds: bool = True,
        seed: _Seed | None = None,
        anchor: datetime | int | None = None,
        calendar: _Days | None = None,
        on_holiday: str = "skip",
    ) -> Self: ...
    @property
    def expression(self) -> str | tuple[str | datetime, ...]: ...
    @property
    def tz(self) -> tzinfo | None: ...
    @property
    def dialect(self) -> str: ...
    @property
    def calendar(self) -> Calendar | None: ...
    @property
    def on_holiday(self) -> str: ...
    @property
    def warnings(self) -> list[ScheduleWarning]:
        """What is legal in the expression but likely to surprise."""

    @property
    def min_interval(self) -> timedelta | None:
        """The shortest gap between firings, clock changes aside; None with fewer than two."""

    def explain(self) -> str: ...
    def next_run(self, after: datetime | None = None) -> datetime | None: ...
    def previous_run(self, before: datetime | None = None) -> datetime | None: ...
    def matches(self, when: datetime) -> bool: ...
    def iter(self, after: datetime | None = None) -> Iterator[datetime]: ...
    def between(self, start: datetime, end: datetime) -> list[datetime]: ...
    def count(self, start: datetime, end: datetime) -> int: ...
    def clock_changes(self, start: datetime, end: datetime) -> list[ClockChange]:
        """Each clock change in the range that moves, drops or repeats a firing, or might have."""

    # In Unix seconds. A schedule with no zone uses the host's.
    def next_timestamp(self, after: int) -> int | None: ...
    def previous_timestamp(self, before: int) -> int | None: ...
    def count_timestamps(self, start: int, end: int) -> int: ...
    def timestamps(self, start: int, end: int, limit: int) -> list[int]: ...
    def holiday_at(self, timestamp: int) -> str | None:
        """The name of the holiday on that instant's local day. A weekend is not a holiday."""

    def with_skipped_holidays(self) -> Schedule:
        """This schedule with the firings that `on_holiday="skip"` drops put back."""

    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]: ...

@final
class ClockChange:
    """What one clock change does to a schedule."""

    @property
    def at(self) -> datetime:
        """The first instant on the new clock."""

    @property
    def kind(self) -> Literal["moved", "dropped", "repeated", "not_repeated"]: ...
    @property
    def message(self) -> str: ...

@final
class ScheduleSet:
    """Many expressions, parsed once. `tz`, `seed` and all times are one value, or one for each."""

    def __new__(
        cls,
        expressions: _Expressions,
        tz: _Zones | None = None,
        *,
        dialect: str = "cron",
        seconds: bool = True,
        seed: _Seed | Iterable[_Seed] | _Arrow | None = None,
        anchor: datetime | int | None = None,
        calendar: _Days | None = None,
        on_holiday: str = "skip",
        errors: _Errors = "raise",
    ) -> Self: ...
    @property
    def errors(self) -> dict[int, ScheduleError]: ...
    def next_runs(self, after: _Times | None = None) -> Times: ...
    def previous_runs(self, before: _Times | None = None) -> Times: ...
    def due(self, start: _Times, end: _Times) -> Firings: ...
    def count(self, start: _Times, end: _Times) -> Integers:
        """How often each expression fires in the range."""

    def __len__(self) -> int: ...
    def __sizeof__(self) -> int: ...
    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]: ...

@final
class Times:
    """A compact sequence of datetimes or None. numpy reads it as UTC `datetime64[s]`."""

    @property
    def errors(self) -> dict[int, ScheduleError]: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
    def tolist(self) -> list[datetime | None]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[datetime | None]: ...
    @overload
    def __getitem__(self, index: int, /) -> datetime | None: ...
    @overload
    def __getitem__(self, index: slice, /) -> list[datetime | None]: ...
    def __eq__(self, other: object, /) -> bool: ...

@final
class Integers:
    """A compact sequence of integers. numpy reads it as `int64`."""

    @property
    def errors(self) -> dict[int, ScheduleError]: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
    def tolist(self) -> list[int]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[int]: ...
    @overload
    def __getitem__(self, index: int, /) -> int: ...
    @overload
    def __getitem__(self, index: slice, /) -> list[int]: ...
    def __eq__(self, other: object, /) -> bool: ...

@final
class Firings:
    """Expression `indices[i]` fires at `times[i]`. Ordered by time, then by index."""

    @property
    def indices(self) -> Integers: ...
    @property
    def times(self) -> Times: ...
    @property
    def errors(self) -> dict[int, ScheduleError]: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[tuple[int, datetime]]: ...

def next_run(
    expression: _Expression,
    after: datetime | None = None,
    tz: _Zone | None = None,
    *,
    dialect: str = "cron",
    seconds: bool = True,
    seed: _Seed | None = None,
    anchor: datetime | int | None = None,
    calendar: _Days | None = None,
    on_holiday: str = "skip",
) -> datetime | None: ...
def next_runs(
    expressions: _Expressions,
    after: _Times | None = None,
    tz: _Zones | None = None,
    *,
    dialect: str = "cron",
    seconds: bool = True,
    seed: _Seed | Iterable[_Seed] | _Arrow | None = None,
    anchor: datetime | int | None = None,
    calendar: _Days | None = None,
    on_holiday: str = "skip",
    errors: _Errors = "raise",
) -> Times: ...
def explain(
    expression: _Expression,
    tz: _Zone | None = None,
    *,
    dialect: str = "cron",
    seconds: bool = True,
    seed: _Seed | None = None,
    anchor: datetime | int | None = None,
    calendar: _Days | None = None,
    on_holiday: str = "skip",
) -> str:
    """The expression in plain words. Unlike `Schedule`, it takes `@reboot` and `@after` too."""

def parse_duration(text: str) -> float:
    """The seconds in "90s", "1h30m", "1.5h", "2 days" or a bare number."""

def job_trigger(expression: str) -> tuple[Literal["reboot", "after"], int] | None:
    """("reboot", 0), ("after", seconds), or None. A malformed one raises ScheduleError."""

@final
class _Child:
    @property
    def pid(self) -> int: ...
    @property
    def pidfd(self) -> int:
        """Readable once the process has ended. It is closed with this object."""

    def release(self) -> None: ...
    def is_starting(self) -> bool: ...
    def failure(self) -> tuple[str, int, int] | None:
        """The step that failed, its errno, and an index into `programs`. It is told only once."""

def _start_process(
    *,
    stdin: int,
    output: int,
    folder: str,
    folder_optional: bool,
    user: tuple[int, int, Sequence[int]] | None,
    programs: Sequence[str] = ...,
    argv: Sequence[str] = ...,
    env: Sequence[str] = ...,
    print_file: str | None = None,
    cgroup: int | None = None,
    limits: Sequence[tuple[int, int, int]] = ...,
    nice: int | None = None,
    umask: int = 0o022,
    copy_memory: bool = False,
) -> _Child:
    """Start a child in the cgroup that the descriptor `cgroup` names, and return at once.

    The child sets `limits` (resource, soft, hard), `nice` and `umask`, becomes `user` (uid, gid,
    groups) and waits for `release`. Then it enters `folder`, or / if that is optional and out of
    reach. It copies `print_file` to `output`, or else runs the first of `programs` that it can.
    """

def _tzinfo(name: str) -> tzinfo: ...
def _forget_zones() -> None: ...

@final
class _Calendar:
    def __new__(
        cls,
        name: str,
        first_year: int,
        last_year: int,
        weekend: Sequence[int],
        holidays: Sequence[int],
        workdays: Sequence[int],
        rest_days: Sequence[int],
    ) -> Self: ...
