"""What an agent and its watcher say to each other, as lines of JSON."""

import msgspec

from cronlite.runs.deliveries import News, Seen, Watch

LONGEST_LINE = 2**40


class Begin(msgspec.Struct):
    """Watch for a job, in place of any earlier watch. News of this one carries `number`."""

    number: int
    watch: Watch
    settle: float
    seen: list[tuple[bytes, Seen]]


class Look(msgspec.Struct):
    """One look of a run's sensor."""

    run_id: int
    pattern: bytes
    working_dir: str
    settle: float | None


class Answer(msgspec.Struct):
    run_id: int
    found: bool
    note: str = ""
    again_in: float | None = None
    """When what it matches will have settled, if it stays as it is."""


class WatcherOrder(msgspec.Struct, omit_defaults=True):
    begin: list[Begin] = []
    end: list[str] = []
    look: list[Look] = []


class WatcherNotice(msgspec.Struct, omit_defaults=True):
    news: list[tuple[int, News]] = []
    answers: list[Answer] = []
    refusal: str | None = None
    """Why the watcher cannot work at all. It then exits."""


def encode(message: WatcherOrder | WatcherNotice) -> bytes:
    return msgspec.json.encode(message) + b"\n"
