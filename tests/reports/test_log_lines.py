"""Output as a terminal shows it, from any place in a log, and searched."""

import random
import re

import pytest

from cronlite import terminal
from cronlite.errors import InvalidError
from cronlite.reports import log_search
from cronlite.reports.log_lines import lines_around
from cronlite.reports.log_patterns import pattern_for
from cronlite.runner.log_rows import BLOCK, KeptOutput, log_tail
from cronlite.runner.logs import LogWriter

BAR = "".join(f"\r{n:6} of 50000 [{'#' * (n // 2500):20}]" for n in range(50_001))


@pytest.fixture
def log(tmp_path):
    def write(text, cap=2**30, *, live=False):
        path = str(tmp_path / f"{len(list(tmp_path.iterdir()))}.log")
        writer = LogWriter(path, cap)
        writer.write(text if isinstance(text, bytes) else text.encode())
        (writers.append if live else LogWriter.close)(writer)
        return {"path": path, "attempt": 1, "live": live, "pruned": False, "tail": ""}

    writers = []
    yield write
    for writer in writers:
        writer.close()


def text_of(line):
    return "".join(part["text"] for part in line["parts"])


def search(source, text, *, fixed=False, ignore_case=None, offset=0, limit=100):
    pattern = pattern_for(text, fixed=fixed, ignore_case=ignore_case)
    return log_search.search(source, pattern, offset, limit)


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("10%\r100%\r\n", "100%\n"),
        ("loading\rok", "okading"),
        ("loading\rok\x1b[K", "ok"),
        ("loading\x1b[2K\x1b[Gok", "ok"),
        ("abcd\b\b\x1b[1K", "   d"),
        ("ab\b\b\b\bx\ntyp_\bo", "xb\ntypo"),
        ("done\r", "done"),
        ("\x1b[400Cx" * 3, " " * 400 + "x" + " " * 99 + "xx"),
        ("a\x1b[2Cb\x1b[3Dc", "ac b"),
        ("\x1b[?25l\x1b]8;;http://x\x1b\\link\x1b]8;;\a\x1b(B\x1b[m\a", "link"),
        ("unknown \x1b[2J stays", "unknown \x1b[2J stays"),
    ],
)
def test_a_line_is_left_as_a_terminal_leaves_it(written, left):
    assert terminal.plain(written) == left


def test_colours_come_in_every_form_and_last_over_lines(log):
    source = log(
        "\x1b[1;31ma\x1b[22;38;5;196mb\x1b[0;48;2;1;2;3mc\x1b[38:2::4:5:6;49md\x1b[30;104m\n"
        "e\x1b[m\x1b[Jf\n"
    )
    first, second = lines_around(source, 0, 0, 2, None)["lines"]
    assert first["parts"] == [
        {"text": "a", "color": 1, "bold": True},
        {"text": "b", "color": "#ff0000"},
        {"text": "c", "background": "#010203"},
        {"text": "d", "color": "#040506"},
    ]
    assert second["parts"] == [{"text": "e", "color": 0, "background": 12}, {"text": r"\x1b[Jf"}]
    assert lines_around(source, None, 1, 0, None)["lines"] == [second]


@pytest.mark.parametrize("seed", range(12))
def test_a_log_has_the_same_rows_and_numbers_from_wherever_it_is_read(log, seed):
    dice = random.Random(seed)
    kinds = ["\n", "word\n", "é" * 3 * BLOCK, "\rbar" * 2 * BLOCK, "x" * (BLOCK - 1) + "\n", "z"]
    text = "".join(dice.choices(kinds, k=60))
    source = log(text, dice.choice([2**30, 16 * BLOCK, 70_001]), live=seed % 2)
    output = KeptOutput(source["path"])
    rows = list(output.rows_after(0))
    assert rows == list(output.rows_before(output.size))[::-1]
    assert [row.start for row in rows] == [0, *(row.stop for row in rows[:-1])]
    assert rows[-1].stop == len(text.encode())
    assert rows.count(output.cut) == bool(output.cut)

    lines = [lines_around(source, dice.choice(row), 0, 1, None)["lines"][0] for row in rows]
    assert [line["offset"] for line in lines] == [row.start for row in rows]
    for index in dice.sample(range(len(rows)), 3):
        line = lines[index]
        around = lines_around(source, line["offset"], 2, 3, line["number"])["lines"]
        assert around == lines[max(index - 2, 0) : index + 3]
    if not output.cut:
        joined = "".join("\n" * (each["kind"] == "line") + text_of(each) for each in lines)
        assert joined.count("\n") == len(text.splitlines(keepends=True)) - text.count("\r")
        assert "\ufffd" not in joined


@pytest.mark.parametrize(
    ("bar", "left"),
    [
        (BAR, " 50000 of 50000 [####################]"),
        ("Copying  0%" + "".join(f"\b\b\b{n % 100:2}%" for n in range(50_000)), "Copying 99%"),
        ("".join(f"\x1b[2K\x1b[1Gstep {n}" for n in range(50_000)), "step 49999"),
    ],
    ids=["returns", "backspaces", "cursor"],
)
def test_a_long_progress_bar_does_not_push_the_error_out_of_the_tail(log, bar, left):
    source = log(f"start\nerror: disk full\n{bar}\n")
    assert log_tail(source["path"]) == f"start\nerror: disk full\n{left}\n"


@pytest.mark.parametrize(
    ("text", "options", "numbers"),
    [
        ("error", {}, [2, 3]),
        ("ERROR", {}, [2]),
        ("Error", {"ignore_case": True}, [2, 3]),
        ("ERROR: disk", {"fixed": True}, [2]),
        ("^error.*full$", {}, [2]),
        ("31", {}, [4]),
        (r"took \d+s|^first$", {}, [1, 4]),
        ("(a.b)", {"fixed": True}, [3]),
        ("caf. ÉTÉ", {"ignore_case": True}, [5]),
        ("^$", {}, [6]),
        ("%", {}, [7]),
        ("-e", {}, [8]),
    ],
)
def test_a_search_finds_what_is_shown(log, text, options, numbers):
    lines = "first\r\n\x1b[31mERROR\x1b[0m: disk \x1b[1mfull\x1b[m\nan error (a.b)\ntook 31s\n"
    source = log(f"{lines}café été\n\n10%\r20%\n".encode() + b"\xff\0 -e")
    assert [match["number"] for match in search(source, text, **options)["matches"]] == numbers


@pytest.mark.parametrize("live", [False, True])
def test_a_search_pages_through_a_capped_log_and_leads_to_its_lines(log, live, monkeypatch):
    monkeypatch.setattr(log_search, "MOST_SEARCHED", 100_000)
    source = log("".join(f"line {n}.\n" for n in range(200_000)), 1_500_001, live=live)
    matches, offset = [], 0
    while offset is not None:
        page = search(source, r"line \d*5000\.", offset=offset, limit=2)
        matches, offset = matches + page["matches"], page["next"]
    found = [int(re.search(r"\d+", match["text"])[0]) for match in matches]
    assert found == [*range(5000, 60_000, 10_000), *range(145_000, 200_000, 10_000)]
    for match in matches:
        [line] = lines_around(source, match["offset"], 0, 1, None)["lines"]
        assert (line["number"], text_of(line)) == (match["number"], match["text"])


def test_a_progress_bar_is_one_match(log):
    source = log(f"one of two\n{BAR}\nend of it\n")
    first = search(source, "of")
    second = search(source, "of", offset=first["next"])
    assert [match["number"] for match in first["matches"] + second["matches"]] == [1, 2, 3]


def test_a_match_in_a_very_long_line_is_shown_where_it_is(log):
    source = log("x" * 700_000 + "Needle" + "y" * 700_000 + "\nneedle\n")
    first, second = search(source, "needle")["matches"]
    assert (first["offset"], second["number"]) == (700_000, 2)
    assert "xNeedley" in first["text"][:300]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a(", "( has no partner"),
        ("a)b(", ") has no partner"),
        ("[a", "[ has no partner"),
        ("[z-a]", "Invalid range"),
        (r"(a)\1", "back-references"),
        ("[é]", "only ASCII"),
        ("a\nb", "line end"),
        ("((a{255}){255}){255}", "simpler pattern|memory"),
    ],
)
def test_a_bad_or_slow_pattern_is_refused(log, text, words, monkeypatch):
    monkeypatch.setattr(log_search, "MOST_SECONDS", 0.3 if "255" in text else 10)
    with pytest.raises(InvalidError, match=words if "|" in words else re.escape(words)):
        search(log("a" * 1_000_000), text)
