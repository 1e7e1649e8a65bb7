import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cronlite
from cronlite.runs.result_file import Report, parse_result, report

NOW = 784111777 - 90  # 90 s before the date below


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", Report()),
        (b"failure=not_ready", Report(failure="not_ready")),
        (b"http_status=429\nretry_after=120\n", Report(http_status=429, retry_after=120)),
        (b"\xef\xbb\xbf# note\r\n\r\n http_status = 503 \r\n", Report(http_status=503)),
        (b"http_status=503\nhttp_status=200\n", Report(http_status=200)),
        (b"http_status=000\nretry_after=\nfailure=\n", Report()),
        (b"retry_after=0.5", Report(retry_after=0.5)),
        (b"retry_after=" + b"9" * 400, Report(retry_after=86400)),
        (b"retry_after=Sun, 06 Nov 1994 08:49:37 GMT", Report(retry_after=90)),
        (b"retry_after=Sunday, 06-Nov-94 08:49:37 GMT", Report(retry_after=90)),
        (b"retry_after=Sun Nov  6 08:49:37 1994", Report(retry_after=90)),
        (b"retry_after=Sat, 05 Nov 1994 08:49:37 GMT", Report(retry_after=0)),
        ('skip="a=b, déjà vu"'.encode(), Report(skip="a=b, déjà vu")),
        (b"skip=", Report(skip="no reason given")),
    ],
)
def test_a_result_file_is_read(content, expected):
    assert parse_result(content, NOW) == expected


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"oops", "expected key=value"),
        (b"status=429", "unknown key 'status'"),
        (b"failure=oom", "unknown failure class 'oom'"),
        (b"http_status=42", "from 100 to 599"),
        (b"retry_after=nan", "seconds or an HTTP date"),
        (b"retry_after=-5", "seconds or an HTTP date"),
    ],
)
def test_a_malformed_line_is_named_and_the_others_count(line, words):
    result = parse_result(b"failure=permanent\n" + line, NOW)
    assert result.failure == "permanent"
    assert "line 2" in result.problem
    assert words in result.problem


@settings(derandomize=True)
@given(st.sampled_from([b"", b"retry_after=", b"http_status="]), st.binary())
def test_no_content_raises(key, value):
    assert len(parse_result(key + value, NOW).problem or "") < 2000


def test_a_python_job_reports_through_the_function(driver):
    code = "import cronlite; cronlite.report(http_status=429, retry_after=7, skip='a\\nfailure=x')"
    env = {"PYTHONPATH": str(Path(cronlite.__file__).parents[1])}
    outcome = driver.run([sys.executable, "-c", code], env=env)
    assert outcome.report == Report(http_status=429, retry_after=7, skip="a failure=x")


def test_the_function_refuses_an_unknown_class_even_outside_a_job(monkeypatch):
    monkeypatch.delenv("CRONLITE_RESULT", raising=False)
    report(failure="transient")
    with pytest.raises(ValueError, match="rate_limited"):
        report(failure="ratelimit")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("head -c 1M /dev/zero > $CRONLITE_RESULT", "larger than 64 KiB"),
        ("echo skip=secret > other; ln -sf $PWD/other $CRONLITE_RESULT", "removed or replaced"),
        ("rm $CRONLITE_RESULT; mkfifo $CRONLITE_RESULT", "removed or replaced"),
    ],
)
def test_a_misused_result_file_is_reported_and_fails_nothing(driver, command, words):
    outcome = driver.run(command)
    assert (outcome.failure, outcome.report.skip) == (None, None)
    assert words in outcome.report.problem
