"""Logs, tails and secrets."""

import itertools
import random
import re
import subprocess
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronlite.runner.logs import LogWriter, log_end, log_size, read_log, remove_log
from cronlite.runner.masking import Masker
from tests.runner.driver import alive, status, until, wait_for, whole_log

CUT = re.compile(rb"\n\[cronlite: ([\d,]+) bytes of output cut here\]\n")


def test_a_silent_job_leaves_no_log(driver):
    outcome = driver.run("true")
    assert (outcome.output_bytes, outcome.log_bytes) == (0, 0)
    assert not (driver.folder / "logs").exists()
    assert read_log(f"{driver.folder}/logs/0/1.log", 0, 100) == (b"", 0)


def test_binary_output_is_logged_as_it_is(driver):
    content = random.Random(1).randbytes(300_000)
    (driver.folder / "data").write_bytes(content)
    outcome = driver.run("cat data")
    assert driver.log(outcome.key) == content
    assert outcome.output_bytes == outcome.log_bytes == len(content)


def test_the_tail_starts_at_a_whole_character(driver):
    assert driver.run("cat", stdin="€" * 5000).tail == "€" * 1365


def test_output_can_be_followed_before_a_line_ends(driver):
    (driver.folder / "secrets").write_text("TOKEN=long-enough")
    key = driver.start(f"printf 'working...'; {wait_for('never')}", env_file="secrets")
    driver.until(lambda: driver.log(key) == b"working...")


def test_a_gigabyte_with_no_line_end_costs_no_memory_and_keeps_head_and_tail(driver):
    driver.run("echo warm")
    before = int(status(driver.pid, "VmHWM"))
    outcome = driver.run("printf head; head -c 1G /dev/zero; printf tail", log_max=2**20)
    assert int(status(driver.pid, "VmHWM")) - before < 4096
    assert outcome.output_bytes == 2**30 + 8
    head, cut, tail = CUT.split(driver.log(outcome.key))
    assert (head.rstrip(b"\0"), tail.lstrip(b"\0")) == (b"head", b"tail")
    assert len(head) == len(tail) == 2**19
    assert int(cut.replace(b",", b"")) == outcome.output_bytes - 2**20
    assert outcome.log_bytes < 2**20 + 100


@settings(derandomize=True, deadline=None, max_examples=150)
@given(cap=st.integers(2, 80), chunks=st.lists(st.binary(min_size=1, max_size=70), max_size=8))
def test_a_log_reads_the_same_before_and_after_it_is_closed(tmp_path_factory, cap, chunks):
    path = tmp_path_factory.mktemp("log") / "0/1.log"
    writer, whole = LogWriter(str(path), cap), b"".join(chunks)
    for chunk in chunks:
        writer.write(chunk)
    expected = whole
    if len(whole) > cap:
        mark = f"\n[cronlite: {len(whole) - cap} bytes of output cut here]\n".encode()
        expected = whole[: cap // 2] + mark + whole[cap // 2 - cap :]
    assert whole_log(path) == expected
    assert writer.close() == log_size(str(path))
    assert whole_log(path) == expected
    assert log_end(str(path)) == len(whole)
    assert not whole or path.read_bytes() == expected
    remove_log(str(path))
    assert not list(path.parent.glob("*"))


def test_a_follower_never_sees_a_wrong_byte_however_the_writer_laps_it(tmp_path):
    path, content = str(tmp_path / "1.log"), random.Random(2).randbytes(4_000_000)

    def write():
        writer = LogWriter(path, 20_000)
        for start in range(0, len(content), 777):
            writer.write(content[start : start + 777])
        writer.close()

    thread = threading.Thread(target=write)
    thread.start()
    offset = 0
    while offset < len(content):
        data, following = read_log(path, offset, 3000)
        assert data == content[offset:following] or CUT.fullmatch(data)
        offset = following
    thread.join()


def test_secrets_reach_the_job_but_not_its_log_tail_or_report(driver):
    (driver.folder / ".env").write_text(
        "TOKEN=s3cr3t-t0ken\nSHORT=1234567\nKEY='first line of key\nsecond line of key'\n"
    )
    outcome = driver.run(
        'printf s3cr3; sleep 0.1; echo t-t0ken $SHORT ${#TOKEN}; echo "$KEY" | tail -1; '
        "printf 'skip=%s\\n%s' $TOKEN $TOKEN > $CRONLITE_RESULT; printf s3cr",
        env_file=".env",
    )
    assert outcome.tail == "***TOKEN*** 1234567 12\n***KEY***\ns3cr"
    assert driver.log(outcome.key) == outcome.tail.encode()
    assert outcome.report.skip == "***TOKEN***"
    assert "s3cr3t" not in outcome.report.problem


def test_a_runs_own_variables_beat_the_env_file_which_beats_env(driver):
    (driver.folder / ".env").write_text("A=file\nB=file")
    keys = {"env": dict.fromkeys("ABC", "env"), "env_file": ".env", "overrides": ["A"]}
    assert driver.run("echo $A $B $C", **keys).tail == "env file env\n"


def test_the_env_file_is_read_at_each_start_and_cannot_replace_cronlites_variables(driver):
    for value in ("one", "two"):
        (driver.folder / ".env").write_text(f"A={value}\nCRONLITE_JOB=other")
        env = {"A": "plain", "CRONLITE_JOB": "test"}
        outcome = driver.run("echo $A $CRONLITE_JOB", env_file=".env", env=env)
        assert outcome.tail == f"{value} test\n"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(data=st.data(), secrets=st.lists(st.text("ab", min_size=8, max_size=11), min_size=1))
def test_masking_hides_every_byte_of_a_secret_wherever_the_chunks_are_cut(data, secrets):
    pieces = st.one_of(st.sampled_from(secrets), st.text("abc", max_size=5))
    text = "".join(data.draw(st.lists(pieces, max_size=8)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    masker = Masker({f"V{number}": secret for number, secret in enumerate(secrets)})
    chunks = [text[start:end].encode() for start, end in itertools.pairwise([0, *cuts, len(text)])]
    masked = b"".join(map(masker.feed, chunks)) + masker.feed(b"", last=True)

    expected = list(text)
    for secret, start in itertools.product(secrets, range(len(text))):
        if text.startswith(secret, start):
            expected[start : start + len(secret)] = "*" * len(secret)
    assert re.sub(r"[*V\d]+", "*", masked.decode()) == re.sub(r"\*+", "*", "".join(expected))
    assert masked == masker.mask_whole(text.encode())


def test_a_value_that_begins_with_another_is_masked_under_its_own_name():
    masker = Masker({"HOST": "localhost", "ADDRESS": "localhost:5432"})
    assert masker.mask_whole(b"localhost:5432, localhost") == b"***ADDRESS***, ***HOST***"


@pytest.fixture
def small_disk(root, tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


FILL = "cat /dev/zero > filler 2>&-"


def test_a_full_disk_costs_a_job_only_part_of_its_log_and_says_so(small_disk, drivers):
    # The disk and the output are both larger than what the pipe can still hold at the `rm`.
    subprocess.run(["mount", "-o", "remount,size=4m", small_disk], check=True)
    driver = drivers(folder=small_disk)
    outcome = driver.run(
        f"{FILL}; head -c 4M /dev/zero; echo failure=disk_full > $CRONLITE_RESULT; "
        f"rm filler; head -c 70000 /dev/zero; echo end"
    )
    assert (outcome.failure, outcome.report.failure) == (None, "disk_full")
    assert outcome.tail.endswith("end\n")
    assert "not in the log: No space left on device" in outcome.detail
    log = driver.log(outcome.key)
    assert b"bytes of output lost here" in log
    assert log.endswith(b"end\n")


def test_a_tail_that_there_is_no_room_to_join_can_still_be_read(small_disk):
    writer = LogWriter(str(small_disk / "1.log"), 200_000)
    content = random.Random(3).randbytes(500_000)
    writer.write(content)
    writer.close()
    assert CUT.split(whole_log(small_disk / "1.log"))[::2] == [
        content[:100_000],
        content[-100_000:],
    ]


def test_a_runner_that_cannot_save_an_outcome_waits_for_the_next_agent(small_disk, drivers):
    first = drivers(folder=small_disk)
    key = first.start(f"echo $$ > pid; {wait_for('go')}; {FILL}; exit 9")
    job, runner = first.written("pid"), first.pid
    first.close()
    (small_disk / "go").touch()
    until(lambda: not alive(job) and list(small_disk.glob("runners/*/*.new")))
    second = drivers(folder=small_disk, running=[key])
    assert second.outcome(key).exit_code == 9
    second.recorded(key)
    second.until(lambda: not alive(runner))
