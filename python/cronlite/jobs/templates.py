"""A template is a job with `for_each`. Only its members are stored, and they are ordinary jobs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from cronlite.errors import InvalidError, TooLargeError
from cronlite.jobs.job import Job
from cronlite.jobs.keys.for_each import MAX_JOBS, Member, size_of
from cronlite.jobs.keys.kinds import Fault, combined, shown
from cronlite.jobs.keys.placeholders import Filler
from cronlite.jobs.keys.table import LastValues, read_keys, refusal
from cronlite.jobs.parts import MAX_NAME_LENGTH


def expand(definitions: Sequence[Job]) -> list[Job]:
    """The ordinary jobs that these come to. No name may be given twice."""
    check_total(sum(size_of(job.for_each) for job in definitions))
    jobs: list[Job] = []
    for job in definitions:
        try:
            jobs += members_of(job)
        except Fault as fault:
            raise refusal(f"job {job.name!r}", fault) from None
    seen: set[str] = set()
    for job in (*jobs, *(each for each in definitions if each.for_each)):
        if job.name in seen:
            raise InvalidError(f"job {job.name!r} is given twice")
        seen.add(job.name)
    return jobs


def check_total(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise TooLargeError(f"that makes {jobs:,} jobs; an agent holds at most {MAX_JOBS:,}")


def members_of(template: Job) -> list[Job]:
    """A job that is no template stands for itself. Raises Fault."""
    if not template.for_each:
        return [template]
    recent: LastValues = {}
    blank = replace(template, for_each=None, paused_members=())
    jobs = {name: _member(blank, name, values, recent) for name, values in _names(template)}
    for value in template.paused_members:
        if (name := f"{template.name}.{value}") not in jobs:
            raise Fault(f"`for_each` makes no member {shown(name)}", "paused_members")
        jobs[name] = replace(jobs[name], paused=True)
    return list(jobs.values())


def template_of(members: Sequence[Job]) -> Job:
    """The template that makes a whole group. It is paused if all of them are."""
    first = min(members, key=lambda job: job.name)
    assert first.member is not None
    lists = {
        name: tuple(sorted({job.member.values[name] for job in members if job.member}, key=_order))
        for name in first.member.values
    }
    return replace(
        first.as_declared(),
        name=first.member.group,
        member=None,
        for_each=lists,
        env={name: value for name, value in first.env.items() if name not in lists},
        paused=all(job.paused for job in members),
    )


def with_templates(jobs: Iterable[Job], whole: Iterable[str]) -> list[Job]:
    """`jobs` with each of the `whole` groups as its template, in place of its first member."""
    groups: dict[str | None, list[Job]] = {name: [] for name in whole}
    firsts = []
    for job in jobs:
        if not groups.get(job.group):
            firsts.append(job)
        if job.group in groups:
            groups[job.group].append(job)
    return [_with_pauses(groups[job.group]) if job.group in groups else job for job in firsts]


def _with_pauses(members: Sequence[Job]) -> Job:
    template = template_of(members)
    values = (job.name.removeprefix(f"{template.name}.") for job in members if job.paused)
    return template if template.paused else replace(template, paused_members=tuple(sorted(values)))


def _order(value: str) -> tuple[int, str]:
    return len(value) if value.isdigit() else MAX_NAME_LENGTH, value


def _names(template: Job) -> Iterator[tuple[str, dict[str, str]]]:
    lists = template.for_each or {}
    made: dict[str, tuple[str, ...]] = {}
    for values in product(*lists.values()):
        name = ".".join((template.name, *values))
        if len(name) > MAX_NAME_LENGTH:
            cause = f"makes the name {shown(name)}, which is over {MAX_NAME_LENGTH} characters"
            raise Fault(cause, "for_each")
        if (other := made.setdefault(name, values)) is not values:
            both = " and ".join(f"({', '.join(each)})" for each in (other, values))
            raise Fault(f"{both} both make the name {name!r}; change one value", "for_each")
        yield name, dict(zip(lists, values, strict=True))


def _member(blank: Job, name: str, values: dict[str, str], recent: LastValues) -> Job:
    job = replace(blank, name=name, member=Member(blank.name, values))
    faults: list[Fault] = []
    if blank.patterns:
        keys, faults = read_keys(Job, Filler(values).keys(Job, blank.patterns), recent)
        job = replace(job, **keys)
    if job.has_process:
        job = replace(job, env={**job.env, **values})
    if blank.patterns and (faults := faults or job.conflicts(())):
        raise combined([Fault(f"for {name}: {each.cause}", *each.place) for each in faults])
    return job
