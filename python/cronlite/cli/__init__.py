"""The command line: each command calls `Client` and prints its answer."""

import gc
import os
import sys
from typing import NoReturn

import click

from cronlite.cli.group import cronlite
from cronlite.cli.output import complain, flush_or_drop_output, hint, prepare_streams
from cronlite.errors import CronliteError, InvalidError
from cronlite.problems import ScheduleError

FAILED, MISUSE = 1, 2


def main() -> NoReturn:
    """Run one command. Whatever goes wrong ends as one message and an exit status."""
    prepare_streams()
    try:
        try:
            status = _run()
            sys.stdout.flush()
        finally:
            flush_or_drop_output()
    except BrokenPipeError:
        status = FAILED  # The reader has all that it wanted (`| head`), and needs no message.
    except (KeyboardInterrupt, click.Abort):
        import signal

        # Dying of the signal, as any program does, is what makes a shell's loop stop too.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        status = FAILED
    except Exception as error:
        if os.environ.get("CRONLITE_DEBUG"):
            raise
        status = _report(error)
    gc.freeze()  # Spares the last collection, a good part of a quick command's time.
    sys.exit(status)


def _run() -> int:
    if instruction := os.environ.get("_CRONLITE_COMPLETE"):
        from click.shell_completion import shell_complete

        return shell_complete(cronlite, {}, "cronlite", "_CRONLITE_COMPLETE", instruction)
    try:
        with cronlite.make_context("cronlite", sys.argv[1:]) as context:
            cronlite.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    return 0


def _report(error: Exception) -> int:
    match error:
        case click.exceptions.NoArgsIsHelpError():
            error.show()
            return MISUSE
        case click.NoSuchOption(option_name="--user", ctx=click.Context(info_name=name)):
            complain(f"--user goes before the command: cronlite --user {name}")
            return MISUSE
        case click.NoSuchOption(option_name="--at", ctx=click.Context(info_name="trigger")):
            complain("a trigger runs now; `rerun JOB --at TIME` runs the slot of another time")
            return MISUSE
        case click.ClickException():
            complain(error.format_message())
            if isinstance(error, click.UsageError) and error.ctx:
                hint(f"See `{error.ctx.command_path} --help`.")
            return error.exit_code
        case ScheduleError():
            complain(f"{error}\n{error.pointer()}".strip())
            return MISUSE
        case InvalidError():
            complain(str(error))
            if _agent_is_older():  # It refuses the options that are new.
                hint("If an agent of an older version is running, restart it, then try again.")
            return MISUSE
        case CronliteError():
            complain(str(error))
        case OSError(strerror=str(cause)):
            complain(f"{error.filename}: {cause}" if error.filename else cause)
        case KeyError() if _agent_is_older():
            complain("the running agent is of an older version; restart it, then try again")
        case _:
            complain(f"cronlite met a fault of its own: {type(error).__name__}: {error}")
            hint("Set CRONLITE_DEBUG=1 to see where, and please report it.")
    return FAILED


def _agent_is_older() -> bool:
    """An agent of this version would have migrated the store."""
    from cronlite.agent.upgrade import needs_upgrade
    from cronlite.places import Places

    try:
        return needs_upgrade(Places.find(user=sys.argv[1:2] == ["--user"]).database)
    except CronliteError:
        return False
