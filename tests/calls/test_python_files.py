"""Job files in Python: `@job`, `Job` and timetables in code."""

import os
import re
import subprocess
import sys
import textwrap
from datetime import UTC, datetime

import pytest

from cronlite import Job, JobRun, job
from cronlite.errors import InvalidError
from cronlite.jobs.files.job_file import read_job_files
from tests.calls.test_call import PYTHON

PIPELINE = '''
    from datetime import datetime, timedelta
    from cronlite import Job, job

    print("imported")
    CRONLITE = {"defaults": {"timezone": "UTC"}, "pools": {"db": {"slots": 1}}}

    @job(expression=[datetime(2025, 3, 1) + timedelta(days=3 * n) for n in range(9000)], pool="db")
    def orders(run):
        """Fetch the
        orders.

        At length."""
        print(run.logical_time.date(), run.previous_time.date())

    copy = Job(name="copy", command="echo copied", depends_on=[orders])

    @job(name="report.daily", depends_on=[copy, {"job": orders, "on": "done"}])
    async def report():
        print("reported")

    @job
    def by_hand(): ...

    tidy = [Job(name=f"tidy-{n}", command="true") for n in range(2)]
'''


@pytest.fixture
def write(home):
    def write(source, name="pipeline.py"):
        path = home.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return str(path)

    return write


def read(path):
    return {each.name: each for each in read_job_files([path]).jobs}


def test_a_file_gives_plain_jobs_and_leaves_the_process_as_it_was(write, home, capsys):
    search = sys.path[:]
    jobs = read(write(PIPELINE))
    assert list(jobs) == ["orders", "report.daily", "by_hand", "copy", "tidy-0", "tidy-1"]
    orders = jobs["orders"]
    assert (orders.call, orders.python) == ("pipeline:orders", sys.executable)
    assert (orders.working_dir, orders.timezone) == (str(home.path), "UTC")
    assert (orders.description, orders.catch_up) == ("Fetch the orders.", "all")
    assert orders.expression[1] == "@at 2025-03-04T00:00:00"
    assert jobs["by_hand"].catch_up is None
    assert jobs["report.daily"].to_dict()["depends_on"] == ["copy", {"job": "orders", "on": "done"}]
    assert (sys.path, "pipeline" in sys.modules) == (search, False)
    assert os.listdir(home.path) == ["pipeline.py"]
    assert capsys.readouterr() == ("", "imported\n")


def test_it_is_checked_tried_applied_and_run_and_a_broken_one_changes_nothing(write, agent):
    write(PIPELINE)
    assert agent.json("check", "pipeline.py") == {"ok": True, "jobs": 6, "problems": []}
    tried = agent.cli("try", "pipeline.py", "orders", "--at", "2025-03-07")
    assert tried.stdout == "imported\n2025-03-07 2025-03-04\n"
    assert len(agent.json("apply", "pipeline.py")["changes"]) == 6
    agent.cli(
        "backfill", "report.daily", "--from", "2025-03-04", "--to", "2025-03-04", "--upstream"
    )
    assert agent.cli("logs", "report.daily").stdout == "imported\nreported\n"

    before = agent.client.export()
    write(PIPELINE + "\n    1 / 0")
    refusal = agent.cli("apply", "pipeline.py", status=2).stderr
    assert "pipeline.py, line 27: ZeroDivisionError" in refusal
    assert agent.client.export() == before


def test_a_function_is_found_from_a_package_another_folder_and_a_bare_python(write, home):
    write("NAME = 'shop'", "shop/__init__.py")
    path = write(
        f"""
        from cronlite import Job, JobRun, job
        from . import NAME

        first = Job(name="first", command="true")

        @job(python={PYTHON!r}, working_dir="/", depends_on=first)
        def bare(run: JobRun):
            import os, sys
            print(NAME, os.getcwd(), isinstance(run, JobRun), "msgspec" in sys.modules)
        """,
        "shop/night-jobs.py",
    )
    assert home.cli("try", path, "bare").stdout == "shop / True False\n"


def test_jobs_of_the_modules_that_it_imports_count(write):
    write("from cronlite import job\n@job(path='.venv/bin')\ndef load(): ...", "steps.py")
    jobs = read(write("import steps\nsteps.job(name='again')(steps.load)"))
    assert {name: each.call for name, each in jobs.items()} == dict.fromkeys(
        ("load", "again"), "steps:load"
    )
    assert jobs["load"].python is None


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(:", r"line 2: SyntaxError"),
        ("import absent", r"line 2: ModuleNotFoundError.*inside the function"),
        ("raise SystemExit(0)", r"line 2: SystemExit"),
        ("Job(name='a', comand='x')", r"line 2: .*did you mean 'command'"),
        ("", r"has no function with @job"),
        ("CRONLITE = []", r"CRONLITE: expected a dict"),
        ("@job('@daily')\ndef f(): ...", r"name each value"),
        ("@job(timout=1)\ndef f(): ...", r"job 'f': timout: .*did you mean 'timeout'"),
        ("@job(command='x')\ndef f(): ...", r"f.command: the function is what it runs"),
        ("def g(): ...\n@job(depends_on=[g])\ndef f(): ...", r"g has no @job"),
        ("@job\n@job\ndef f(): ...", r"a name of its own, and 'f'"),
        ("job(name='a')(lambda: 1)", r"would not find this function"),
        ("for n in 'ab':\n @job(name=n)\n def f(): ...", r"define it once"),
        ("def make():\n @job\n def f(): ...\nmake()", r"at the top of its module"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(write, source, words):
    with pytest.raises(InvalidError, match=words):
        read(write(f"from cronlite import Job, job\n{source}"))


def test_a_file_may_not_hide_another_module_or_be_absent(write):
    with pytest.raises(InvalidError, match="rename it"):
        read(write("CRONLITE = {}", "calendar.py"))
    with pytest.raises(InvalidError, match="no such Python file"):
        read("absent.py")
    assert read(write("CRONLITE = {}")) == {}


def test_the_agent_imports_nothing_from_jobs_d(write, agent):
    write("print('a script that a job runs')", "jobs.d/script.py")
    agent.cli("reload")
    mark = agent.path / "imported"
    write(f"from cronlite import Job, job\nopen({str(mark)!r}, 'w')", "jobs.d/etl.py")
    assert "the agent imports no Python" in agent.cli("reload", status=2).stderr
    assert "the agent imports no Python" in agent.cli("check", "jobs.d", status=1).stdout
    assert not mark.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("command", ["check", "apply"])
@pytest.mark.parametrize("theirs", ["pipeline.py", "helper.py"])
def test_root_does_not_import_what_another_user_could_write(write, home, command, theirs):
    write("CRONLITE = {}\ntry: import helper\nexcept ImportError: pass")
    os.chown(write("open('imported', 'w')", theirs), 65534, 65534)
    refused = home.cli(command, "pipeline.py", status=None)
    assert refused.returncode
    assert f"{home.path}/{theirs}" in refused.stdout + refused.stderr
    assert not (home.path / "imported").exists()


@job(expression="@daily")
def count(run):
    rows = run.inputs.get("orders") or run.skip("no orders")
    return {"rows": len(rows)}


def test_a_decorated_function_stays_callable():
    now = datetime.now(UTC)
    assert count(JobRun(now, inputs={"orders": [{}]})) == {"rows": 1}
    with pytest.raises(JobRun.Skipped, match="no orders"):
        count(JobRun(now))
    assert Job(name="b", call=count, depends_on=[count]).depends_on[0].job == "count"


def test_templates_variables_and_outputs_work_from_python(write, agent):
    write("""
        import os
        from cronlite import job

        CRONLITE = {"vars": {"SHOPS": ["a"], "TIMEOUT": "1m"}}

        @job(for_each={"SHOP": "{{ SHOPS }}"}, timeout="{{ TIMEOUT }}", depends_on="start")
        def extract():
            return {"shop": os.environ["SHOP"]}

        @job(depends_on=[extract], timeout="{{ TIMEOUT }}")
        def report(run):
            return {job: runs[0]["outputs"] for job, runs in run.inputs.items()}.get("extract.c")

        @job
        def start(): ...
    """)
    agent.cli("apply", "pipeline.py", "--var", "SHOPS=b,c")
    agent.cli("trigger", "start", "--downstream")
    assert agent.runs("report")[0]["outputs"] == {"shop": "c"}


def test_an_application_declares_its_functions_at_each_start(home):
    jobs = [count, Job(name="after", command="true", depends_on=count)]
    assert len(home.client.apply("shop", jobs)["changes"]) == 2
    assert home.client.apply("shop", jobs)["changes"] == []
    assert home.client.export(["count"])["jobs"][0]["call"] == f"{__name__}:count"
    with pytest.raises(InvalidError, match="'read': it needs @job"):
        home.client.apply("shop", [read])


def test_the_decorator_imports_nothing_heavy():
    program = "import sys; from cronlite import JobRun, job; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"msgspec", "typing", "inspect", "cronlite.jobs.job"}.isdisjoint(loaded)


def test_type_checkers_know_every_key(tmp_path):
    lines = [
        "import datetime, pathlib",
        "from cronlite import Job, JobRun, job",
        "@job(expression=[datetime.datetime.now()], timeout=datetime.timedelta(1), tags='a')",
        "def f(run: JobRun) -> int: return run.logical_time.year",
        "@job",
        "def g() -> None: ...",
        "Job(name='a', call=g, depends_on=[f, {'job': g, 'on': 'done'}], path=[pathlib.Path()])",
        "job(timout=1)  # wrong",
        "job(overlap='never')  # wrong",
        "job(command='x')  # wrong",
        "job(wait_for={'pth': 'x'})  # wrong",
        "Job(name='a', comand='x')  # wrong",
        "Job(name='a', max_retries='3')  # wrong",
        "f('not a run')  # wrong",
        "g(1)  # wrong",
    ]
    (tmp_path / "program.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", str(tmp_path / "program.py")]
    found = subprocess.run(command, capture_output=True, text=True).stdout
    wrong = {str(number) for number, line in enumerate(lines, 1) if line.endswith("wrong")}
    assert set(re.findall(r":(\d+): error", found)) == wrong, found
