import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cronlite
from cronlite.runs.result_file import Report, parse_result, report
from tests.api.accounts import needs_root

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
        (b"output.n=1\r\noutput.n=007\noutput.e=", Report(outputs={"n": "007", "e": ""})),
        ('output.t= "a=b\u2028\f" '.encode(), Report(outputs={"t": ' "a=b\u2028\f" '})),
        (
            b'outputs={"a": "x\\ny", "b": 1.5, "c": [true], "d": null}',
            Report(outputs={"a": "x\ny", "b": "1.5", "c": "[true]"}),
        ),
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
        (b"output.a.b=1", "an output's key is"),
        (b"output.a=\0", "null character"),
        (b"outputs=[1]", "must be a JSON object"),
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
@given(
    st.sampled_from([b"", b"retry_after=", b"http_status=", b"output.a=", b"outputs="]), st.binary()
)
def test_no_content_raises(key, value):
    assert len(parse_result(key + value, NOW).problem or "") < 2000


def test_a_python_job_reports_through_the_function(driver):
    code = "import cronlite; cronlite.report(http_status=429, retry_after=7, skip='a\\nfailure=x')"
    env = {"PYTHONPATH": str(Path(cronlite.__file__).parents[1])}
    outcome = driver.run([sys.executable, "-c", code], env=env)
    assert outcome.report == Report(http_status=429, retry_after=7, skip="a failure=x")


def test_outputs_stay_text_and_lose_their_secrets(driver, tmp_path):
    secret = 'a "quoted" \\ s\u00e9cret'
    (tmp_path / "secrets").write_text(f"TOKEN='{secret}'\n")
    code = """import cronlite, os
cronlite.report(outputs={"rows": 12, "text": " a\\nskip=b ", "url": "x/" + os.environ["TOKEN"]})
os.system('printf "output.raw=%s" "$TOKEN" >> $CRONLITE_RESULT')"""
    env = {"PYTHONPATH": str(Path(cronlite.__file__).parents[1])}
    outcome = driver.run([sys.executable, "-c", code], env=env, env_file=f"{tmp_path}/secrets")
    outputs = {"rows": "12", "text": " a\nskip=b ", "url": "x/***TOKEN***", "raw": "***TOKEN***"}
    assert outcome.report == Report(outputs=outputs)


@pytest.mark.parametrize(("size", "fits"), [(65_535, True), (65_536, False), (5_000_000, False)])
def test_outputs_past_their_limit_are_a_failure(size, fits):
    result = parse_result(b"output.k=" + b"x" * size, NOW)
    assert (result.failure, bool(result.outputs)) == (None if fits else "permanent", fits)
    assert fits or "larger than 64 KiB in all" in result.problem


@pytest.mark.parametrize("text", ["{}", '{"a": ["\u00e9"]}'])
@pytest.mark.parametrize("user", [None, pytest.param("nobody", marks=needs_root)])
def test_the_inputs_file_is_readable_by_the_jobs_user(driver, text, user):
    command = 'cat "$CRONLITE_INPUTS"; echo; echo "$CRONLITE_INPUTS"'
    outcome = driver.run(command, inputs=text, user=user, working_dir="/")
    content, path = outcome.tail.splitlines()
    assert content == text
    if text != "{}":
        driver.until(lambda: not Path(path).exists())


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
