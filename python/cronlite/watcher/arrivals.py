"""Which of one job's files are deliveries, and when each has settled. There is no I/O here.

A file that a scan or a notification shows to be new is a candidate. It is delivered once it has
looked the same for `settle`, with no notification meanwhile, and nobody has it open for writing.
"""

import heapq
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cronlite.jobs.globs import Glob, is_within
from cronlite.runs.deliveries import Seen, Sighting

Event = Literal["created", "written", "closed", "touched", "moved_in", "removed"]

_AT_ONCE = 1000
_HELD_LOOK_EVERY = 1.0
# A file can be changed with no close to follow, as by truncate(2).
_CLOSE_AWAITED_FOR = 3600.0
_MISSING_KEPT_FOR = 30 * 86_400


class Found(NamedTuple):
    seen: Seen
    changed_at: float
    """Its ctime, which a rename sets too and no program can choose."""
    held: bool | None = None
    """Whether it is open for writing; None if that was not asked, or the kernel does not say."""


class Absent(NamedTuple):
    folder_inode: int | None


class Question(NamedTuple):
    path: str
    is_due: bool
    events: int


@dataclass(slots=True)
class _Candidate:
    due: float
    quiet_since: float
    seen: Seen | None = None
    anew: bool = False
    """It was written or moved in, so it is a delivery even if it looks like the last one."""
    unclosed: Event | None = None
    events: int = 0
    queued_for: float | None = None
    """The time of its entry in the heap, which may be before `due`. Other entries are stale."""


class Arrivals:
    """Times are monotonic, except ctimes, `restored_at` and what `clock` gives."""

    def __init__(
        self,
        seen: Iterable[tuple[bytes, Seen]],
        settle: float,
        first_scan: Sequence[tuple[Glob, float]],
        restored_at: float | None,
        clock: Callable[[], float],
        base: str = "/",
    ) -> None:
        """Until a full scan, a file counts only if it came after one of `first_scan` began."""
        self.news: list[Sighting] = []
        self._seen = {os.fsdecode(path): each for path, each in seen}
        self._left_behind = {
            _identity(path, each): path
            for path, each in self._seen.items()
            if not is_within(path, base)
        }
        """An earlier glob's files, which the present one may reach by another path."""
        self._settle = settle
        self._first_scan = first_scan
        self._restored_at = restored_at
        self._clock = clock
        self._candidates: dict[str, _Candidate] = {}
        self._unexamined: dict[str, None] = {}
        self._due: list[tuple[float, int, str]] = []
        self._order = count()

    def notified(self, path: str, event: Event, now: float) -> None:
        if event == "removed" and path not in self._seen and path not in self._candidates:
            return
        candidate = self._wait_anew(path, None, now)
        candidate.events += 1
        candidate.anew |= event in ("created", "written", "moved_in")
        if event != "touched":
            candidate.unclosed = event if event in ("created", "written") else None
        if event != "written":  # There may be thousands of those, and a close will follow.
            self._unexamined[path] = None

    def count_from(self, first_scan: Sequence[tuple[Glob, float]]) -> None:
        """In place of `first_scan`, if no full scan is over yet."""
        self._first_scan = self._first_scan and first_scan

    def notifications_lost(self) -> None:
        for candidate in self._candidates.values():
            candidate.unclosed = None

    def scanned(self, files: Mapping[str, Found], now: float) -> None:
        seen = self._seen
        fresh = [path for path, found in files.items() if seen.get(path) != found.seen]
        for path in sorted(fresh, key=lambda path: (files[path].changed_at, path)):
            found, candidate = files[path], self._candidates.get(path)
            if candidate and candidate.anew:
                continue
            if former := self._former_path(path, found.seen):
                self._record("noted", path, found.seen)
                self._forget(former)
            elif self._is_on_record(path, found.seen) or self._was_there_before(path, found):
                self._record("noted", path, found.seen)
            elif self._restored_at is not None and found.changed_at <= self._restored_at:
                self._record("unknown", path, found.seen)
            elif candidate is None or candidate.seen not in (None, found.seen):
                self._wait_anew(path, found.seen, now)

    def scanned_all(self, files: Mapping[str, Found], folder_inodes: Mapping[str, int]) -> None:
        """After `scanned`, if that scan left no folder out."""
        self._first_scan, self._restored_at = (), None
        for path in self._seen.keys() - files.keys() - self._candidates.keys():
            inode, seen = folder_inodes.get(os.path.dirname(path)), self._seen[path]
            if seen.missing_since is None or self._is_gone(seen, inode):
                self._absent(path, inode)

    def next_question_at(self) -> float | None:
        return 0 if self._unexamined else self._due[0][0] if self._due else None

    def questions(self, now: float) -> list[Question]:
        """The files to examine now. Each answer goes to `examined`."""
        paths: dict[str, None] = {}
        while self._due and self._due[0][0] <= now and len(paths) < _AT_ONCE:
            time, _, path = heapq.heappop(self._due)
            if (candidate := self._candidates.get(path)) and candidate.queued_for == time:
                candidate.queued_for = None
                if candidate.due <= now:
                    paths[path] = None
                else:
                    self._queue(path, candidate)
        while self._unexamined and len(paths) < _AT_ONCE:
            paths[self._unexamined.popitem()[0]] = None
        candidates = ((path, self._candidates.get(path)) for path in paths)
        return [
            Question(path, each.queued_for is None, each.events)
            for path, each in candidates
            if each
        ]

    def examined(self, question: Question, found: Found | Absent | None, now: float) -> None:
        """`found` is None if the file could not be examined."""
        path, candidate = question.path, self._candidates.get(question.path)
        if candidate is None or candidate.events != question.events:
            return
        if isinstance(found, Absent):
            del self._candidates[path]
            self._absent(path, found.folder_inode)
        elif found and not candidate.anew and self._is_on_record(path, found.seen):
            self._record("noted", path, found.seen)
        elif found and candidate.seen is None and not question.is_due:
            candidate.seen = found.seen
        elif found and candidate.seen != found.seen:
            self._wait_anew(path, found.seen, now)
        elif question.is_due and found and not _is_held(candidate, found, now):
            self._record("delivered", path, found.seen)
        elif question.is_due:
            candidate.due = now + max(self._settle, _HELD_LOOK_EVERY)
            self._queue(path, candidate)

    def _is_on_record(self, path: str, seen: Seen) -> bool:
        return path in self._seen and self._seen[path].is_same_file(seen)

    def _former_path(self, path: str, seen: Seen) -> str | None:
        return self._left_behind.pop(_identity(path, seen), None) if self._left_behind else None

    def _was_there_before(self, path: str, found: Found) -> bool:
        return bool(self._first_scan) and not any(
            found.changed_at > since and glob.matches(path) for glob, since in self._first_scan
        )

    def _wait_anew(self, path: str, seen: Seen | None, now: float) -> _Candidate:
        candidate = self._candidates.get(path)
        if candidate is None:
            candidate = self._candidates[path] = _Candidate(now, now)
            self.news.append(Sighting("changing", os.fsencode(path)))
        candidate.seen, candidate.quiet_since, candidate.due = seen, now, now + self._settle
        if candidate.queued_for is None or candidate.queued_for > candidate.due:
            self._queue(path, candidate)
        return candidate

    def _queue(self, path: str, candidate: _Candidate) -> None:
        candidate.queued_for = candidate.due
        heapq.heappush(self._due, (candidate.due, next(self._order), path))

    def _record(
        self, kind: Literal["delivered", "unknown", "noted"], path: str, seen: Seen
    ) -> None:
        self._candidates.pop(path, None)
        self._seen[path] = seen
        self.news.append(Sighting(kind, os.fsencode(path), seen))

    def _absent(self, path: str, folder_inode: int | None) -> None:
        seen = self._seen.get(path)
        if seen is None or self._is_gone(seen, folder_inode):
            self._forget(path)
        else:
            since = seen.missing_since or self._clock()
            self._record("noted", path, replace(seen, missing_since=since))

    def _forget(self, path: str) -> None:
        self._seen.pop(path, None)
        self.news.append(Sighting("gone", os.fsencode(path)))

    def _is_gone(self, seen: Seen, folder_inode: int | None) -> bool:
        """A file whose folder is away, as on a share that is not mounted, may come back."""
        expired = seen.missing_since and self._clock() > seen.missing_since + _MISSING_KEPT_FOR
        return seen.folder_inode == folder_inode or bool(expired)


def _identity(path: str, seen: Seen) -> tuple[str, Seen]:
    return os.path.basename(path), replace(seen, missing_since=None)


def _is_held(candidate: _Candidate, found: Found, now: float) -> bool:
    """Where the kernel does not say, a write with no close after it does."""
    if found.held is not None:
        return found.held
    if candidate.unclosed == "created" and found.seen.size:
        return False  # A link to a whole file is created, and never closed.
    return candidate.unclosed is not None and now < candidate.quiet_since + _CLOSE_AWAITED_FOR
