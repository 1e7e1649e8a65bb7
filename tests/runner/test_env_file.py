import os
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronlite.errors import InvalidError
from cronlite.jobs.files.env_file import parse_env_file, read_env_file

CLEAN = '# Café\nexport A=one two\nB="x\ny" # why\n\nC=\nD=é\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("=", " = "),
        CLEAN.replace("export ", "\t export\t").replace("two", "two \t"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(saved):
    assert parse_env_file(saved.encode()) == {"A": "one two", "B": "x\ny", "C": "", "D": "é"}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("pa$$word#1", "pa$$word#1"),
        ("#fff", "#fff"),
        ("value # comment", "value"),
        (" # comment", ""),
        ("a=b==", "a=b=="),
        ("it's", "it's"),
        (r"C:\new", r"C:\new"),
        ("' # kept '", " # kept "),
        (r"'a\nb'", r"a\nb"),
        (r'"a\nb \"c\" \$d \\ \e"', 'a\nb "c" $d \\ \\e'),
        (r"'it'\''s'", "it's"),
        ("''", ""),
        (r"'it\'s'", "it's"),
        (r"'say \'a\\b\''", r"say 'a\b'"),
        (r"'C:\dir\'", "C:\\dir\\"),
        ("-a \\\n  -b \\\nc=d", "-a   -b c=d"),
        ("one,\\\ntwo", "one,two"),
        ("1 # not continued \\\n; nor a setting\nexport A", "1"),
        ("first\nA=last", "last"),
    ],
)
def test_values(written, value):
    assert parse_env_file(f"A={written}".encode()) == {"A": value}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("/opt:${PATH}", "/opt:/bin"),
        ("/opt:$PATH", "/opt:/bin"),
        ('"x://${HOST}/a"', "x://db/a"),
        ("'${HOST}'", "${HOST}"),
        (r'"\${HOST}"', "${HOST}"),
        ("${UNKNOWN} ${LATER}", "${UNKNOWN} ${LATER}"),
        ("${UNKNOWN:-x} ${HOST:-x}", "x db"),
        ("pa$$word$HOST$${HOST}", "pa$$word$HOST$${HOST}"),
        ("${RAW}", "${HOST}"),
    ],
)
def test_a_known_name_in_braces_is_expanded_outside_single_quotes(written, value):
    content = f"HOST=db\nRAW='${{HOST}}'\nPATH={written}\nLATER=1"
    assert parse_env_file(content.encode(), {"PATH": "/bin", "HOST": "other"})["PATH"] == value


def test_names_may_hold_dots_and_a_path_may_end_in_a_backslash():
    found = parse_env_file(b"log.dir=C:\\logs\\\nfeature-flag=on\\")
    assert found == {"log.dir": "C:\\logs\\", "feature-flag": "on\\"}


def test_bytes_of_another_encoding_reach_the_job_unchanged():
    assert os.fsencode(parse_env_file(b"# caf\xe9\nA=caf\xe9")["A"]) == b"caf\xe9"


@settings(derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")))
def test_what_is_quoted_for_a_shell_is_read_back(value):
    assert parse_env_file(f"A={shlex.quote(value)}\nB=1".encode()) == {"A": value, "B": "1"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"A=1\nhunter2\n", "line 2: expected NAME=value"),
        (b"MY KEY=hunter2", "line 1: expected NAME=value"),
        (b"\n\nA='hunter2\nB=1", "line 3: a quote is never closed"),
        (b'A="hunter"2', "line 1: text follows the closing quote"),
        ("A=hunter2".encode("utf-16"), "save it as UTF-8"),
        pytest.param(b"A=hunter2\n" + b"A=${A}${A}\n" * 60, "add more than 1 MiB", id="doubling"),
        pytest.param(b"A=1\n" * 300_000, "larger than 1 MiB", id="large"),
    ],
)
def test_an_error_names_the_line_and_never_its_content(tmp_path, content, words):
    (path := tmp_path / "secrets").write_bytes(content)
    with pytest.raises(InvalidError, match=words) as caught:
        read_env_file(str(path))
    assert str(path) in str(caught.value)
    assert "hunter" not in str(caught.value).replace(str(path), "")


def test_a_named_pipe_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InvalidError, match="not a regular file"):
        read_env_file(str(tmp_path / "pipe"))
