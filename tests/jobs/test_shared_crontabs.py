import json
import re

from tests.cases import SHARED_CASES

CASES = SHARED_CASES / "crontabs"


def test_each_crontab_gives_its_jobs_or_its_bad_lines(cronlite):
    cases = sorted(CASES.glob("*.expected.json"))
    assert cases
    for case in cases:
        expected = json.loads(case.read_text())
        crontab = case.with_name(case.name.removesuffix(".expected.json"))
        flags = ["--cron=generic"] + ["--system"] * (expected["format"] == "system")
        result = cronlite.attempt("import", crontab, "--all", "--dry-run", "--json", *flags)
        answer = json.loads(result.stdout)
        if "bad_lines" in expected:
            assert (result.returncode, answer["jobs"]) == (1, []), case.name
            reported = [int(number) for number in re.findall(r"line (\d+)", result.stderr)]
            assert reported == expected["bad_lines"], case.name
            continue
        for want, job, place in zip(expected["jobs"], answer["jobs"], answer["lines"], strict=True):
            assert place["line"] == want["line"], case.name
            for key in ("expression", "command", "stdin", "timezone"):
                assert job.get(key) == want[key], case.name
            assert job.get("user") == (want["user"] or (job.get("user") and crontab.owner()))
            assert job["env"] == {"PATH": "/usr/bin:/bin", **want["env"]}, case.name
            assert job.get("journal_output", True) != want.get("no_log", False)
            assert ("output" in job["notify"]["on"]) != want.get("mail_on_failure_only", False)
