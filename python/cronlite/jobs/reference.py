"""The JSON Schemas and types for editors and the reference of keys, all made from the declarations.

`python -m cronlite.jobs.reference docs/jobs.md` brings them up to date in a checkout.
"""

import json
import re
import sys
from pathlib import Path

from cronlite.jobs.access import Access
from cronlite.jobs.job import Dependency, Job, Notify, Pool, Sensor
from cronlite.jobs.keys.kinds import Choice, Schema
from cronlite.jobs.keys.placeholders import NOT_FILLED
from cronlite.jobs.keys.table import Key, Table, keys_of, table_schema
from cronlite.jobs.keys.type_hints import typed_keys_source
from cronlite.jobs.keys.variables import VARS
from cronlite.jobs.parts import NAME, POOLS, OnFile
from cronlite.jobs.retry import RetryRule
from cronlite.jobs.settings import Settings, Target

SCHEMA_FOLDER = Path(__file__).parent / "schemas"
TYPED_KEYS = Path(__file__).parent / "typed_keys.py"
_DRAFT = "http://json-schema.org/draft-07/schema#"
_TABLES = {
    table.__name__: table
    for table in (
        Job,
        Dependency,
        OnFile,
        Sensor,
        RetryRule,
        Notify,
        Pool,
        Settings,
        Target,
        Access,
    )
}


def job_file_schema() -> Schema:
    job = table_schema(Job)
    del job["required"]  # The heading gives the name, and [defaults] may give the command.
    job["properties"]["working_dir"].pop("pattern")  # In a file it may be relative.
    for name, key in job["properties"].items():
        if name not in NOT_FILLED:
            job["properties"][name] = _or_placeholders(key)
    keys = {"$ref": "#/definitions/job"}
    return {
        "$schema": _DRAFT,
        "title": "cronlite job file",
        "type": "object",
        "properties": {
            "$schema": {"type": "string"},
            "vars": VARS.schema(),
            "defaults": keys,
            "jobs": {
                "type": "object",
                "propertyNames": NAME.schema(),
                "additionalProperties": keys,
            },
            "pools": _or_placeholders(POOLS.schema()),
        },
        "additionalProperties": False,
        "definitions": {"job": job, "placeholder": {"type": "string", "pattern": r"\{\{.*\}\}"}},
    }


def _or_placeholders(schema: Schema) -> Schema:
    """In a file, text with `{{ NAME }}` may stand for any value, at any depth."""
    schema = dict(schema)
    for inner in ("items", "additionalProperties"):
        if isinstance(schema.get(inner), dict):
            schema[inner] = _or_placeholders(schema[inner])
    if "properties" in schema:
        schema["properties"] = {n: _or_placeholders(s) for n, s in schema["properties"].items()}
    placeholder = {"$ref": "#/definitions/placeholder"}
    if "anyOf" in schema:
        choices = (
            _or_placeholders(each) if each.get("type") in ("array", "object") else each
            for each in schema["anyOf"]
        )
        return {**schema, "anyOf": [*choices, placeholder]}
    is_free = schema.get("type") == "string" and not schema.keys() & {"pattern", "enum"}
    if is_free or schema.get("type") in ("array", "object"):
        return schema
    said: Schema = {word: schema.pop(word) for word in ("description", "default") if word in schema}
    return {**said, "anyOf": [schema, placeholder]}


def schema_files() -> dict[str, str]:
    """The text of each file in `SCHEMA_FOLDER`, by name."""
    schemas = {
        "jobs.schema.json": job_file_schema(),
        "config.schema.json": {"$schema": _DRAFT, "title": "cronlite settings"}
        | table_schema(Settings),
    }
    return {name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


def with_current_tables(page: str) -> str:
    """`page` with a fresh table between each `<!-- keys: Job -->` and `<!-- end -->`."""
    return re.sub(
        r"(<!-- keys: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + _markdown(_TABLES[found[2]]) + found[3],
        page,
        flags=re.DOTALL,
    )


def _markdown(table: type[Table]) -> str:
    rows = ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    for key in keys_of(table).values():
        kind = key.kind
        value = (
            ", ".join(f"`{c}`" for c in kind.choices) if isinstance(kind, Choice) else kind.label
        )
        rows.append(f"| `{key.name}` | {value} | {default_text(key)} | {key.description} |")
    return "\n".join(rows) + "\n"


def default_text(key: Key) -> str:
    if key.required:
        return "required"
    written = None if key.default is None else key.kind.write(key.default)
    return "" if written in (None, "", [], {}) else f"`{json.dumps(written)}`"


if __name__ == "__main__":
    for name, text in schema_files().items():
        (SCHEMA_FOLDER / name).write_text(text, encoding="utf-8")
    TYPED_KEYS.write_text(typed_keys_source(), encoding="utf-8")
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
