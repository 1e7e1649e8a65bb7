"""The agent against its own OpenAPI description. `FUZZ_EXAMPLES=200 FUZZ_SEED=7` goes further."""

import json
import os
import subprocess
import sys

import jsonschema

from cronlite.api.openapi import describe
from cronlite.api.replies import problem
from cronlite.api.route_table import ROUTES
from cronlite.errors import InvalidError
from tests.api.raw import ask

# Generated jobs are stored, scheduled and triggered, but nothing of theirs reaches the runner.
HARMLESS_RUNNER = """
from cronlite.agent import execution
from cronlite.runner.messages import Launch

def launch_for(start, *_):
    return Launch(run_id=start.run.id, attempt=start.attempt, job="x", command="false")

execution.launch_for = launch_for
"""
SCHEMATHESIS = """
[dictionaries.jobs]
values = ["first", "second", "daily"]
[dictionaries.ids]
values = [1, 2, 3]
[dictionaries.times]
values = ["now", "yesterday", "2h ago", "2020-01-01", "9999-12-31", "0001-01-01"]
[dictionaries.expressions]
values = ["0 2 * * *", "0 0 30 2 *", "@every 90m", "@reboot", "@after 1h", "H H L * *"]
[dictionaries.zones]
values = ["UTC", "Europe/Berlin", "Australia/Lord_Howe"]
[parameters]
"body.expression" = { dictionary = "expressions", probability = 0.9 }
"body.tz" = { dictionary = "zones", probability = 0.9 }
"body.timezone" = { dictionary = "zones", probability = 0.9 }
"body.from" = { dictionary = "times", probability = 0.9 }
"body.to" = { dictionary = "times", probability = 0.9 }
"body.at" = { dictionary = "times", probability = 0.9 }
"body.after" = { dictionary = "times", probability = 0.9 }
"query.target" = { dictionary = "jobs", probability = 0.7 }
"path.name" = { dictionary = "jobs", probability = 0.7 }
"path.job" = { dictionary = "jobs", probability = 0.7 }
"path.run_id" = { dictionary = "ids", probability = 0.7 }
"path.backfill_id" = { dictionary = "ids", probability = 0.5 }
"query.job" = { dictionary = "jobs", probability = 0.7 }
"query.at" = { dictionary = "times", probability = 0.7 }
"query.since" = { dictionary = "times", probability = 0.7 }
"query.until" = { dictionary = "times", probability = 0.7 }
"query.wait" = 0
"""


def test_the_description_has_every_route_and_sound_schemas(shared):
    description = ask(shared, "GET", "openapi.json").json
    operations = [each for path in description["paths"].values() for each in path.values()]
    assert len({each["operationId"] for each in operations}) == len(ROUTES)
    assert all(each["summary"] for each in operations)
    schemas = description["components"]["schemas"]
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    named = {part.partition('"')[0] for part in json.dumps(description).split("/schemas/")[1:]}
    assert named == set(schemas)


def test_generated_requests_meet_no_fault_and_answers_match_their_schemas(home, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HARMLESS_RUNNER)
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS)
    (tmp_path / "sendmail").symlink_to("/bin/true")
    home.env |= {"PYTHONPATH": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    home.start("--port", "0")
    home.add("first", f"touch {tmp_path}/ran")
    home.add("second", depends_on=["first"])
    home.add("daily", expression="0 0 * * *")
    assert home.run("first", downstream=True)["attempts"][0]["exit_code"] == 1
    assert not (tmp_path / "ran").exists()
    home.client.wait_backfill(home.client.start_backfill("daily", "3d ago", "now")["id"])

    examples = os.environ.get("FUZZ_EXAMPLES")
    arguments = [
        *("run", f"{home.url}/api/v1/openapi.json", "--url", home.url),
        *("--header", f"Authorization: Bearer {home.token}"),
        *("--checks", "not_a_server_error,content_type_conformance,response_schema_conformance"),
        *("--phases", "coverage,fuzzing,stateful" if examples else "fuzzing"),
        *("--max-examples", examples or "5", "--seed", os.environ.get("FUZZ_SEED", "1")),
        *("--exclude-path", "/api/v1/events", "--suppress-health-check", "all"),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *arguments],
        cwd=tmp_path,
        env={**os.environ, "NO_PROXY": "*"},
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert f"Tested: {len(ROUTES) - 2}" in done.stdout
    assert "Traceback" not in home.output
    assert home.client.health()["healthy"]


def test_a_refusal_is_described_with_the_parameter_at_fault():
    answer = json.loads(problem(InvalidError("to: too early").blame("to")).body)
    described = describe(ROUTES)["components"]["schemas"]["Refusal"]["properties"]
    assert "parameter" in answer and answer.keys() <= described.keys()
