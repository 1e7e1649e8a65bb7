"""The agent's log where there is no journal."""

import subprocess
import sys

PRELUDE = "import logging; from cronlite.host import agent_log\n"


def start(script, settings=""):
    return subprocess.Popen(
        [sys.executable, "-c", f"{PRELUDE}{settings}\nagent_log.setup_logging()\n{script}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_nobodys_text_can_pass_for_a_line_of_its_own():
    script = (
        "agent_log.log_run_event(3, 'a\\nb\\x1b[2J\\udcff é', 'job', 1, 'failed', 1)\n"
        "logging.getLogger('cronlite.api').warning('oh', exc_info=ValueError('c\\nd'))"
    )
    event, warning, *trace = start(script).communicate()[1].splitlines()

    assert event.endswith(r" error: a\nb\x1b[2J\udcff é")
    assert warning.endswith(" warning: oh")
    assert trace == ["    ValueError: c", "    d"]


def test_a_stalled_reader_holds_up_neither_the_caller_nor_the_exit():
    script = (
        "for run in range(20_000): agent_log.log_run_event(6, 'x' * 99, 'j', run, 'success', 1)"
    )
    with start(script) as process:
        assert process.wait(60) == 0


def test_messages_beyond_the_backlog_are_counted():
    settings = "agent_log.BACKLOG_LIMIT, agent_log.EXIT_WAIT_SECONDS = 1000, 60"
    script = (
        "for run in range(20_000): agent_log.log_run_event(6, 'x' * 99, 'j', run, 'success', 1)\n"
        "print('logged', flush=True)"
    )
    with start(script, settings) as process:
        process.stdout.readline()
        lines = process.stderr.read().splitlines()

    lost = sum(int(line.split()[3]) for line in lines if "could not be logged" in line)
    assert lost > 0
    assert lost + sum(line.endswith("x") for line in lines) == 20_000
