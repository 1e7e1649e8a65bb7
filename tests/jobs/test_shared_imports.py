import pytest

from cronlite.jobs.files.env_file import read_env_file
from tests.cases import SHARED_CASES

CASES = SHARED_CASES / "imports"


@pytest.mark.parametrize(
    ("case", "name", "value"),
    [
        ("continued", "OPTS", "-a   -b"),
        ("dotted-name", "feature.flag", "on"),
        ("escaped-quote", "A", "it's"),
        ("expand", "URL", "x://db/a"),
        ("expand", "PATH", "/opt/bin:/bin"),
        ("semicolon", "A", "1"),
    ],
)
def test_each_env_file_loads(case, name, value):
    assert read_env_file(str(CASES / f"{case}.env"), {"PATH": "/bin"})[name] == value


@pytest.mark.parametrize(
    ("case", "jobs", "notes"),
    [
        ("backwards-range", 2, 1),
        ("bashisms", 2, 2),
        ("content-type", 1, 0),
        ("guards.system", 3, 0),
        ("mailto-variable", 1, 1),
        ("posix-zone", 1, 1),
        ("random-delay", 2, 0),
        ("to-sunday", 0, 2),
    ],
)
def test_each_crontab_is_imported_with_a_note_for_each_surprise(cronlite, case, jobs, notes):
    flags = ["--dry-run", "--cron=generic"] + ["--system"] * case.endswith("system")
    answer = cronlite.json("import", CASES / f"{case}.cron", *flags)
    assert (len(answer["jobs"]), len(answer["warnings"] + answer["left"])) == (jobs, notes)
