"""The steps of an import, and what it tells the user."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from cronlite import explain, zones
from cronlite._core import Schedule, job_trigger
from cronlite.cli import output, phrases
from cronlite.cli.command import connect, find_places, wants_own_agent
from cronlite.cli.output import say, styled
from cronlite.errors import ConflictError, UnavailableError
from cronlite.importers.crontab.convert import Conversion, convert, secrets_in
from cronlite.importers.crontab.reader import Note
from cronlite.importers.crontab.reconcile import Placement, reconcile
from cronlite.importers.crontab.secrets import move_secrets, write_new_file, write_secrets
from cronlite.importers.crontab.sources import Source
from cronlite.importers.crontab.switch_over import stop_cron
from cronlite.jobs.checks.host import account, host_problems, missing_programs
from cronlite.jobs.checks.programs import first_program
from cronlite.jobs.files.toml_file import read_bytes
from cronlite.jobs.job import Job

_MOST_ROWS = 50
_MOST_WARNINGS = 20
_MOST_NAMES = 8


class Options(NamedTuple):
    dry_run: bool
    everything: bool
    env_file: str | None
    output: str | None
    active: bool
    as_json: bool


class Remark(NamedTuple):
    file: str
    line: int | None
    message: str

    @classmethod
    def on(cls, source: Source, note: Note) -> "Remark":
        return cls(source.label, note.line or None, note.text)

    def __str__(self) -> str:
        return f"{self.file}: {f'line {self.line}: ' if self.line else ''}{self.message}"


class Import:
    def __init__(self, sources: list[Source], options: Options) -> None:
        self.options = options
        self.stores = not (options.dry_run or options.output)
        self.conversions = [convert(source, everything=options.everything) for source in sources]
        if self.stores:
            self.conversions = [_unless_host_refuses(each) for each in self.conversions]
        candidates = [candidate for each in self.conversions for candidate in each.candidates]
        if options.active:
            for candidate in candidates:
                candidate.job = replace(candidate.job, paused=False)
        self.secrets = move_secrets(candidates, options.env_file) if options.env_file else {}
        own = account(None)
        self.placements = reconcile(candidates, self._stored_jobs(), own.pw_name if own else "")
        self.new = [placement.job for placement in self.placements if placement.state == "new"]
        self.errors = [Remark.on(c.source, note) for c in self.conversions for note in c.errors]
        self.left = [Remark.on(c.source, note) for c in self.conversions for note in c.left]

    def run(self) -> bool:
        """Whether every file could be read."""
        if self.new and not self.options.dry_run:
            write_secrets(self.secrets)
            if self.options.output:
                self._write_job_file(self.options.output)
            else:
                # In name order the store's indexes grow at one end, and `to_dict` would be slower.
                by_name = sorted(self.new, key=attrgetter("name"))
                connect().add_jobs(msgspec.to_builtins(by_name))
        self._report()
        return not self.errors

    def _stored_jobs(self) -> list[Job]:
        """Read from the store itself, so that a dry run starts no agent and creates nothing."""
        from cronlite.store.database import open_reader
        from cronlite.store.jobs import read_entries

        if self.options.output:
            return []
        try:
            database = find_places().database
        except UnavailableError:
            if self.stores:
                raise
            return []
        with closing(open_reader(database)) as store:
            return [entry.job for entry in read_entries(store)]

    def _write_job_file(self, path: str) -> None:
        from cronlite.jobs.files.export import job_file_text, shared_keys

        jobs = [job.to_dict() for job in self.new]
        comments = {each.job.name: each.candidate.line.comments for each in self.placements}
        text = job_file_text(jobs, defaults=shared_keys(jobs), comments=comments)
        if path == "-":
            sys.stdout.buffer.write(text.encode())
        elif not os.path.lexists(path):
            write_new_file(path, text, private=any(secrets_in(job.env) for job in self.new))
        elif read_bytes(path) != text.encode():
            raise ConflictError(f"{path} exists and differs; remove it, or choose another name")

    def _warnings(self) -> Iterator[Remark]:
        for conversion in self.conversions:
            yield from (Remark.on(conversion.source, note) for note in conversion.warnings)
            yield from _secret_warning(conversion)
        on_host: dict[tuple[object, ...], list[str]] = {}
        seen: dict[tuple[object, ...], int] = {}
        for placement in self.placements:
            job, line, source = placement.job, placement.candidate.line, placement.candidate.source
            texts = []
            if placement.state == "differs":
                texts.append(
                    f"the job {job.name!r} came from this line, but one of them has changed since; "
                    "the job is left as it is (remove it to import the line anew)"
                )
            elif placement.state == "new" or self.options.dry_run:
                alike = id(line.env), job.user, first_program(job.command)
                if alike not in on_host:
                    on_host[alike] = _host_warnings(job)
                texts += on_host[alike]
            same = id(line.env), line.expression, line.user, line.command, line.stdin
            if seen.setdefault(same, line.number) != line.number:
                texts.append(f"it repeats line {seen[same]}, so the command runs twice, as in cron")
            for text in texts:
                yield Remark(source.label, line.number, text)

    def _report(self) -> None:
        options = self.options
        everything = options.dry_run or options.as_json
        warnings = list(islice(self._warnings(), None if everything else _MOST_WARNINGS + 1))
        if options.as_json:
            output.print_json(self._as_json(warnings))
        elif options.dry_run:
            warnings = self._show_jobs(warnings)
        elif self.stores:
            self._list_jobs()
        for warning in warnings if everything else warnings[:_MOST_WARNINGS]:
            output.warn(str(warning))
        if not everything and len(warnings) > _MOST_WARNINGS:
            output.warn("there are more; --dry-run shows them all")
        for remark in self.left:
            say(styled("left with cron: ", "dim"), remark, err=True)
        for error in self.errors:
            output.complain(str(error))
        for conversion in self.conversions:
            if conversion.errors:
                output.complain(f"nothing is imported from {conversion.source.label}")
        if self.placements or not self.errors:
            self._conclude(err=options.as_json or options.output == "-")

    def _as_json(self, warnings: list[Remark]) -> dict[str, Any]:
        return {
            "jobs": [placement.job.to_dict() for placement in self.placements],
            "lines": [
                {
                    "file": placement.candidate.source.label,
                    "line": placement.candidate.line.number,
                    "job": placement.job.name,
                    "state": placement.state,
                }
                for placement in self.placements
            ],
            "warnings": [remark._asdict() for remark in warnings],
            "left": [remark._asdict() for remark in self.left],
            "errors": [remark._asdict() for remark in self.errors],
            "dry_run": self.options.dry_run,
        }

    def _list_jobs(self) -> None:
        rows = [(job.name, job.expression, job.user, job.command) for job in self.new[:_MOST_ROWS]]
        output.table(("JOB", "SCHEDULE", "USER", "COMMAND"), rows, clip=True)
        if len(self.new) > _MOST_ROWS:
            say(f"and {len(self.new) - _MOST_ROWS:,} more")

    def _show_jobs(self, warnings: list[Remark]) -> list[Remark]:
        """Show each job with its traps. Returns the warnings that belong to no job."""
        by_line: dict[tuple[str, int | None], list[Remark]] = {}
        for warning in warnings:
            by_line.setdefault((warning.file, warning.line), []).append(warning)
        host_zone = zones.host_zone()
        for placement in self.placements:
            place = placement.candidate.source.label, placement.candidate.line.number
            _show_job(placement, by_line.pop(place, []), host_zone)
        return [warning for rest in by_line.values() for warning in rest]

    def _conclude(self, *, err: bool) -> None:
        options = self.options
        jobs = phrases.count(len(self.new), "job")
        earlier = len(self.placements) - len(self.new)
        besides = f"; {phrases.count(earlier, 'line')} imported before" if earlier else ""
        state = "" if options.active else ", paused"
        if options.dry_run:
            say(f"Would import {jobs}{besides}. Nothing was changed.", err=err)
            return
        if not self.new:
            say(f"Nothing new to import{besides}.", err=err)
        elif options.output:
            place = "" if options.output == "-" else f" to {options.output}"
            say(f"Wrote {jobs}{place}{state}.", err=err)
        else:
            say(f"Imported {jobs}{state}{besides}.", err=err)
        paused = [p.stored or p.job for p in self.placements if (p.stored or p.job).paused]
        if paused:
            self._explain_switch(paused, err=err)

    def _explain_switch(self, paused: list[Job], *, err: bool) -> None:
        sudo = "sudo " if "SUDO_USER" in os.environ and os.geteuid() == 0 else ""
        cronlite = f"{sudo}cronlite{' --user' if wants_own_agent() else ''}"
        if self.options.output:
            file = "FILE" if self.options.output == "-" else shlex.quote(self.options.output)
            start = f"{sudo}sed -i '/^paused = true$/d' {file} && {cronlite} apply {file}"
        elif len(paused) <= _MOST_NAMES:
            start = f"{cronlite} resume {' '.join(job.name for job in paused)}"
        else:
            tags = dict.fromkeys(placement.job.tags[0] for placement in self.placements)
            start = f"{cronlite} resume {' '.join(f'--tag {shlex.quote(tag)}' for tag in tags)}"
        stop = stop_cron(self.conversions, sudo)
        whole = not all(each.source.system for each in self.conversions)
        what = "the whole crontab" if whole else "these lines"
        say(err=err)
        say(
            f"Cron may still be running them. To switch over, comment out {what}, then start:",
            err=err,
        )
        say(
            "  ",
            styled(stop or "# by hand, in the file that cron reads them from", "bold"),
            err=err,
        )
        say("  ", styled(start, "bold"), err=err)


def _unless_host_refuses(conversion: Conversion) -> Conversion:
    found: dict[tuple[object, ...], list[tuple[str, str]]] = {}
    errors = []
    for candidate in conversion.candidates:
        job = candidate.job
        if (job.user, job.working_dir) not in found:
            found[job.user, job.working_dir] = host_problems(job)
        for key, why in found[job.user, job.working_dir]:
            errors.append(
                Note(candidate.line.number, f"{'user' if key == 'user' else 'HOME'}: {why}")
            )
    return Conversion(conversion.source, errors=errors) if errors else conversion


def _host_warnings(job: Job) -> list[str]:
    refusals = host_problems(replace(job, env_file=None))
    texts = [f"this host would refuse it: {key}: {why}" for key, why in refusals]
    return texts or [doubt.text for doubt in missing_programs(job)]


def _secret_warning(conversion: Conversion) -> Iterator[Remark]:
    envs = {id(each.line.env): each.job.env for each in conversion.candidates}
    if names := sorted({name for env in envs.values() for name in secrets_in(env)}):
        yield Remark(
            conversion.source.label,
            None,
            f"{phrases.listing(names)} may be secret, and anyone who can see a job sees its `env`; "
            "--env-file PATH keeps such settings in a private file instead",
        )


def _show_job(placement: Placement, warnings: list[Remark], host_zone: str) -> None:
    job, candidate = placement.job, placement.candidate
    earlier = "" if placement.state == "new" else ", imported before"
    place = f"  {candidate.source.label}, line {candidate.line.number}{earlier}"
    say(styled(job.name, "bold"), styled(place, "dim"))
    expression = job.expression or ""
    zone = job.timezone or host_zone
    upcoming = []
    if not job_trigger(expression):
        runs = Schedule(expression, zone, seed=job.name).iter()
        upcoming = [phrases.moment(run, weekday=True) for run in islice(runs, 3)]
    recipients = job.notify.to if job.notify else None
    rows = [
        ("when", f"{expression}  ({explain(expression, seed=job.name)})"),
        ("zone", job.timezone),
        ("next", ", ".join(upcoming)),
        ("user", job.user),
        ("command", job.command),
        ("stdin", job.stdin),
        ("env", " ".join(job.env)),
        ("mail", None if recipients is None else ", ".join(recipients) or "none"),
        *((styled("warning", "yellow"), warning.message) for warning in warnings),
    ]
    for label, value in rows:
        if value:
            say("  ", label, " " * (9 - len(label)), value)
    say()
