"""`for_each`, `[vars]` and named sets, from files, the command line and Python."""

import json
import tomllib
from datetime import timedelta

import jsonschema
import pytest

from cronlite import Job
from cronlite.errors import ConflictError, InvalidError
from cronlite.jobs.files.job_file import read_job_files
from cronlite.jobs.reference import job_file_schema
from cronlite.jobs.templates import expand

SHOP = """
[vars]
TARGET = "dev"
RETRIES = 2
CUSTOMERS = ["acme", "bolt", "core", "dyno"]

[defaults]
max_retries = "{{ RETRIES }}"

[pools.api]
slots = "{{ RETRIES }}"

[jobs.extract]
expression = "0 2 * * *"
for_each = { CUSTOMER = "{{ CUSTOMERS }}" }
command = 'echo "$CUSTOMER in $TARGET"'
tags = ["{{ TARGET }}-{{ CUSTOMER }}"]
stdin = '{{ "{{" }} CUSTOMER }} is {{CUSTOMER}}'
pool = "api"

[jobs.load]
for_each = { CUSTOMER = "{{ CUSTOMERS }}" }
depends_on = ["extract"]
command = "true"

[jobs.report]
depends_on = [{ job = "load", on = "done" }]
command = "true"
env = { TRIES = "{{ RETRIES }}" }
"""


def read(write, text, **options):
    found = read_job_files([str(write("jobs.toml", text))], **options)
    return {job.name: job for job in found.jobs}


def test_variables_reach_keys_and_the_environment(write):
    jobs = read(write, SHOP, variables={"TARGET": "prod", "CUSTOMERS": "x, y"})
    assert list(jobs) == ["extract.x", "extract.y", "load.x", "load.y", "report"]
    member = jobs["extract.y"]
    assert (member.tags, member.max_retries) == (("prod-y",), 2)
    assert member.stdin == "{{ CUSTOMER }} is y"
    assert member.env == {"TARGET": "prod", "RETRIES": "2", "CUSTOMER": "y"}
    assert jobs["report"].env["TRIES"] == "2"
    jsonschema.validate(tomllib.loads(SHOP), job_file_schema())


def test_nothing_is_spliced_into_a_command_or_filled_in_twice(write, cronlite):
    text = """
        [vars]
        A = "{{ C }}"
        [jobs.x]
        for_each = { C = [1] }
        command = "echo {{ A }} {{ C }} {{ NONE }}"
        check = ["test", "{{ A }}"]
        wait_for = { command = "test {{ C }}", every = "{{ C }}m" }
        description = "{{ A }}"
        env = { command = "{{ C }}" }
        systemd = { ExecStartPre = "/bin/echo {{ C }}", Slice = "s{{ C }}.slice" }
    """
    job = read(write, text)["x.1"]
    assert (job.command, job.check) == ("echo {{ A }} {{ C }} {{ NONE }}", ("test", "{{ A }}"))
    assert (job.wait_for.command, job.wait_for.every) == ("test {{ C }}", 60)
    assert job.systemd == {"ExecStartPre": "/bin/echo {{ C }}", "Slice": "s1.slice"}
    assert job.env["command"] == "1"
    assert job.description == job.env["A"] == "{{ C }}"
    assert (
        'command: {{ A }} is not filled in: a command gets it as a variable, so write "$A"'
        in cronlite("check", "--no-host", "jobs.toml").stdout
    )


def test_braces_are_text_in_a_file_without_variables(write):
    text = """
        [jobs.x]
        command = "docker ps --format '{{.Names}}' {{ end }}"
        env = { FORMAT = "{{ name }}" }
        stdin = 'select {{ column }} {{ "{{" }}'
    """
    job = read(write, text)["x"]
    assert (job.env, job.stdin) == ({"FORMAT": "{{ name }}"}, 'select {{ column }} {{ "{{" }}')


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        ('working_dir = "{{ ROOTS }}"', "working_dir: no variable is named 'ROOTS'; did you mean"),
        ('for_each.C = ["a"]\ntags = ["{{ D }}"]', "tags: no variable is named 'D'"),
        ('for_each.C = "{{ NONE }}"', "for_each: no variable is named 'NONE'"),
        ('description = "of {{ MANY }}"', "MANY is a list"),
        ('for_each.C = ["a b"]', "'a b' will not do: a value becomes part of a job's name"),
        ('for_each.C = ["a", "Müller"]', r"for_each.C\[1\]: 'Müller' will not do"),
        ("for_each.C = [1.10]", "put 1.1 in quotes"),
        ('for_each.C = [1, "1"]', "has '1' twice"),
        ('for_each = { A = ["a.b", "a"], B = ["c", "b.c"] }', "both make the name 'x.a.b.c'"),
        (f'for_each.C = ["{"a" * 127}"]', "over 128 characters"),
        ("for_each.C = []", "is empty"),
        ('for_each = ["a"]', "expected a table of lists"),
        ('for_each.CRONLITE_JOB = ["a"]', "neither a digit nor CRONLITE_"),
        ('for_each.C = ["a"]\nenv.C = "b"', "env.C: is set by `for_each` too"),
        ('for_each.C = ["UTC", "Mars"]\ntimezone = "{{ C }}"', "timezone: for x.Mars: "),
        ('for_each.C = ["a"]\n[jobs."x.a"]\ncommand = "true"', "has a job of that name too"),
        (
            "\n".join(f'for_each.{n} = "{{{{ MANY }}}}"' for n in "ABCDEFGHIJKL"),
            "1,000,000,000,000",
        ),
    ],
)
def test_bad_templates_and_variables_are_refused(write, keys, refusal):
    head = f'[vars]\nROOT = "/"\nMANY = {list(range(10))}\n[jobs.x]\ncommand = "true"\n'
    with pytest.raises(InvalidError, match=refusal):
        read(write, head + keys)


def test_each_member_can_have_its_own_folder_calendar_and_time(write, tmp_path):
    text = """
        [jobs.x]
        for_each = { LAND = ["DE", "FR"], HOUR = [4] }
        command = "true"
        expression = "0 {{ HOUR }} * * *"
        calendar = "{{ LAND }}"
        working_dir = "lands/{{ LAND }}"
        priority = "{{ HOUR }}"
    """
    job = read(write, text)["x.FR.4"]
    assert (job.expression, job.calendar, job.priority) == ("0 4 * * *", "FR", 4)
    assert job.working_dir == f"{tmp_path}/lands/FR"


def test_a_template_in_python_takes_any_form_of_a_key(tmp_path):
    sensor = {"path": tmp_path / "{{ N }}.csv", "every": timedelta(minutes=2)}
    template = Job(name="x", unit="copy@{{ N }}.service", for_each={"N": range(2)}, wait_for=sensor)
    assert Job.parse(json.loads(json.dumps(template.to_dict()))) == template
    _, second = expand([template])
    assert (second.unit, second.wait_for.path) == ("copy@1.service", f"{tmp_path}/1.csv")
    assert second.wait_for.every == 120


def test_an_export_has_the_templates_and_gives_the_same_jobs(cronlite, write):
    added = cronlite("apply", write("shop.toml", SHOP)).stdout
    assert "extract (4 jobs)" in added and "9 added" in added
    assert "9 unchanged" in cronlite("apply", "shop.toml").stdout
    text, member = cronlite("export").stdout, cronlite.json("export", "load.bolt")["jobs"]
    assert list(tomllib.loads(text)["jobs"]) == ["extract", "load", "report"]
    assert [(job["depends_on"], job["env"]["CUSTOMER"]) for job in member] == [
        (["extract.bolt"], "bolt")
    ]
    assert "9 unchanged" in cronlite("apply", write("shop.toml", text)).stdout


def test_check_tells_of_a_templates_fault_once(cronlite, write):
    text = SHOP.replace('["extract"]', '["extrct"]').replace('pool = "api"', 'pool = "apy"')
    lines = cronlite.attempt("check", write("shop.toml", text)).stdout.splitlines()
    assert len(lines) == 3 and lines[-1] == "9 jobs checked: 2 errors"
    assert "did you mean 'extract'?" in lines[0] and "job 'extract': pool" in lines[1]


def test_a_template_is_added_and_edited_with_flags(cronlite):
    added = cronlite("add", "pull", "@daily", "true", "--for-each", "A=x,y", "--for-each", "B=1")
    assert "Added pull (2 jobs)." in added.stdout
    cronlite("edit", "pull", "--for-each", "B=1,2", "--command", "false")
    jobs = cronlite.json("list")["jobs"]
    assert [(job["name"], job["group"], job["command"]) for job in jobs] == [
        (f"pull.{a}.{b}", "pull", "false") for a in "xy" for b in "12"
    ]


def test_a_release_at_a_new_path_takes_over_its_set(cronlite, write):
    job = '[jobs.{}]\ncommand = "true"\n'.format
    cronlite("apply", write("1/a.toml", job("a") + job("old")))
    write("1/b.toml", job("b"))
    cronlite("apply", "1", "--name", "shop")
    files = write("2/a.toml", job("a")), write("2/more/c.toml", job("c"))
    assert "belongs to the set 'shop'" in cronlite.attempt("check", *files).stdout
    cronlite("check", *files, "--name", "shop")
    assert "--name SET" in cronlite.attempt("apply", *files).stderr
    cronlite("apply", *files, "--name", "shop")
    assert {name: job["working_dir"] for name, job in cronlite.stored().items()} == {
        "a": f"{cronlite.folder}/2",
        "c": f"{cronlite.folder}/2/more",
    }
    for refused in (["apply", "1", "--name", "other"], ["remove", "a"]):
        assert "belongs to the set 'shop'" in cronlite.attempt(*refused).stderr


def test_a_folder_owns_the_jobs_of_its_files(cronlite, write):
    write("etl/a.toml", '[jobs.a]\ncommand = "true"')
    gone = write("etl/b.toml", '[jobs.b]\ncommand = "true"')
    cronlite("apply", "etl")
    gone.unlink()
    cronlite("check", "etl")
    cronlite("apply", "etl/")
    assert list(cronlite.stored()) == ["a"]


def test_an_unknown_override_changes_nothing(cronlite, write):
    refused = cronlite.attempt("apply", write("shop.toml", SHOP), "--var", "TARGT=prod")
    assert "no variable is named 'TARGT'; did you mean 'TARGET'?" in refused.stderr
    assert not cronlite.stored()


def test_an_application_declares_its_jobs_from_any_folder(home, monkeypatch, tmp_path):
    mail = Job(name="mail", command="true", for_each={"LIST": ["a", "b"]})
    home.client.apply("app", [mail, {"name": "old", "command": "true"}])
    monkeypatch.chdir(tmp_path)
    plan = home.client.apply("app", [mail])
    assert [(change["job"], change["action"]) for change in plan["changes"]] == [("old", "remove")]
    other = Job(name="mail", command="true", for_each={"LIST": ["c"]})
    with pytest.raises(ConflictError, match="job 'mail': it belongs to the set 'app'"):
        home.client.apply("other", [other])
    assert home.client.job("mail")["members"] == 2


def test_the_settings_set_the_variables_of_jobs_d(cronlite, write):
    write("home/jobs.d/shop.toml", SHOP)
    write("home/config.toml", '[vars]\nTARGET = "prod"\nCUSTOMERS = ["one"]')
    cronlite.home.chmod(0o700)
    assert "3 jobs checked" in cronlite("check", "home").stdout
    assert "3 to add" in cronlite("reload", "--dry-run").stdout
    assert not cronlite.stored()
    cronlite("reload")
    assert cronlite.json("show", "extract.one")["tags"] == ["prod-one"]
    write("home/jobs.d/shop.toml", "[jobs.x]")
    assert "is missing" in cronlite.attempt("reload", "--dry-run").stderr
    assert "refused" not in cronlite("status").stdout


@pytest.mark.parametrize("linked", ["jobs.d", "jobs.d/shop.toml"])
def test_relative_paths_start_where_a_linked_file_really_is(write, tmp_path, linked):
    write("release/jobs.d/shop.toml", '[jobs.x]\ncommand = "true"\nworking_dir = ".."')
    link = tmp_path / "etc" / linked
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "release" / linked)
    [job] = read_job_files([f"{tmp_path}/etc/jobs.d/shop.toml"]).jobs
    assert job.working_dir == f"{tmp_path}/release"


def test_a_templates_glob_takes_its_variable_beside_a_placeholder():
    keys = {"name": "load", "for_each": {"SHOP": ["a", "b"]}, "on_file": {"glob": "/in/$SHOP/*"}}
    members = expand([Job(**keys, command="true", description="For {{ SHOP }}")])
    assert [(job.description, job.env["SHOP"]) for job in members] == [
        ("For a", "a"),
        ("For b", "b"),
    ]
    with pytest.raises(InvalidError, match=r"can never match: \$SHOP"):
        Job(**keys, unit="load.service")  # Its members have no variables.
