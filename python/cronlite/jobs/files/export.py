"""Jobs as a job file, which reads back as the same jobs wherever it is kept."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tomli_w

from cronlite.control_codes import blanked

_WIDTH = 100


def job_file_text(
    jobs: Iterable[Mapping[str, Any]],
    pools: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    defaults: Mapping[str, Any] | None = None,
    comments: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """`jobs` and `pools` are in the JSON vocabulary. `comments` go above the job of that name.

    `defaults` are keys that every job has with that very value.
    """
    sections = [_section(["defaults"], defaults)] if defaults else []
    sections += [_section(["pools", name], pool) for name, pool in (pools or {}).items()]
    for job in jobs:
        # Left out, `working_dir` would mean the file's folder.
        keys = {**job, "working_dir": job.get("working_dir", "~")}
        keys = {k: v for k, v in keys.items() if k != "name" and k not in (defaults or {})}
        above = "".join(map(_comment, (comments or {}).get(job["name"], ())))
        sections.append(above + _section(["jobs", job["name"]], keys))
    return "\n".join(sections) or "[jobs]\n"  # An empty file would be refused.


def shared_keys(jobs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What all `jobs` have in common, to be said once. Each keeps its schedule and command."""
    first = {"working_dir": "~", **jobs[0]}
    return {
        key: value
        for key, value in first.items()
        if key not in ("name", "expression", "command", "stdin")
        and all(job.get(key, "~" if key == "working_dir" else None) == value for job in jobs)
    }


def _section(place: list[str], keys: Mapping[str, Any]) -> str:
    """Like tomli-w's own layout, but with short lists and tables on one line, as people write."""
    lines = [f"[{'.'.join(map(_key, place))}]\n"]
    tables = []
    for key, value in keys.items():
        line = f"{_key(key)} = {_inline(value)}\n"
        if len(line) > _WIDTH and isinstance(value, Mapping):
            tables.append("\n" + _section([*place, key], value))
        elif len(line) > _WIDTH and isinstance(value, list):
            entries = "".join(f"    {_inline(entry)},\n" for entry in value)
            lines.append(f"{_key(key)} = [\n{entries}]\n")
        else:
            lines.append(line)
    return "".join(lines + tables)


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {_inline(entry)}" for key, entry in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    text = tomli_w.dumps({"_": value}).removeprefix("_ = ").removesuffix("\n")
    if not text.isprintable():  # TOML allows some control codes raw, which a terminal would obey.
        text = "".join(
            c if c.isprintable() else f"\\U{ord(c):08x}" for c in text.replace("\t", "\\t")
        )
    return text


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _inline(name)


def _comment(line: str) -> str:
    text = blanked(line)
    return f"{text.rstrip()}\n" if text.startswith("#") else f"# {text.rstrip()}\n"
