"""A dependency graph as lines of text: one row for each job, and a lane down to its children."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    job: str
    beside: str
    """The lanes on the job's own line, with its mark."""
    below: str
    """The lanes that go on to later jobs."""


def draw(upstreams: Mapping[str, Sequence[str]], mark: str = "●") -> list[Row]:
    """Rows with parents first. Every upstream must itself be a key of `upstreams`."""
    children_left = Counter(parent for parents in upstreams.values() for parent in parents)
    lanes: list[str | None] = []
    rows = []
    for job in _parents_just_before(upstreams, children_left):
        parents = set(upstreams[job])
        children_left.subtract(parents)
        joined = [lane for lane, owner in enumerate(lanes) if owner in parents]
        ended = [lane for lane in joined if not children_left[lanes[lane] or ""]]
        if not ended and None not in lanes:
            lanes.append(None)
        own = ended[0] if ended else lanes.index(None)
        left, right = min([own, *joined]), max([own, *joined])
        beside = ""
        for lane, owner in enumerate(lanes):
            side = 0 if lane == left else 2 if lane == right else 1
            if lane == own:
                beside += mark
            elif owner in parents:
                beside += ("├┼┤" if children_left[owner or ""] else "╰┴╯")[side]
            else:
                beside += "│" if owner else "─" if left < lane < right else " "
            beside += "─" if left <= lane < right else " "
        for lane in ended:
            lanes[lane] = None
        lanes[own] = job if children_left[job] else None
        below = " ".join("│" if owner else " " for owner in lanes)
        rows.append(Row(job, beside.rstrip(), below.rstrip()))
    return rows


def _parents_just_before(upstreams: Mapping[str, Sequence[str]], used: Counter[str]) -> list[str]:
    """Parents first, one pipeline after another, and each job as near its children as can be."""
    pipeline = _pipelines(upstreams)
    last_jobs = sorted((job for job in upstreams if not used[job]), key=pipeline.__getitem__)
    order: dict[str, None] = {}
    stack = [(job, False) for job in reversed(last_jobs)]
    while stack:
        job, parents_done = stack.pop()
        if parents_done:
            order[job] = None
        elif job not in order:
            stack += [(job, True), *((parent, False) for parent in reversed(upstreams[job]))]
    return list(order)


def _pipelines(upstreams: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """A number for each job, which connected jobs share."""
    neighbours = {job: list(parents) for job, parents in upstreams.items()}
    for job, parents in upstreams.items():
        for parent in parents:
            neighbours[parent].append(job)
    numbers: dict[str, int] = {}
    for number, first in enumerate(upstreams):
        stack = [first]
        while stack:
            if (job := stack.pop()) not in numbers:
                numbers[job] = number
                stack += neighbours[job]
    return numbers
