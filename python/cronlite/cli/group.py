"""The `cronlite` command and its table of subcommands, each imported only when it is used."""

from importlib import import_module

import click

from cronlite import __version__

# Section -> command -> "module:function" under cronlite.cli. `--help` imports every one of these
# modules, so they leave heavy imports to the functions that need them.
COMMANDS: dict[str, dict[str, str]] = {
    "Expressions": {
        "explain": "expressions:explain",
        "next": "expressions:next_",
    },
    "Jobs": {
        "add": "add:add",
        "edit": "add:edit",
        "remove": "jobs:remove",
        "list": "jobs:list_",
        "show": "show:show",
        "pause": "jobs:pause",
        "resume": "jobs:resume",
        "check": "job_files:check",
        "try": "try_job:try_job",
        "apply": "job_files:apply",
        "export": "job_files:export",
        "import": "import_crontab:import_crontab",
    },
    "Runs": {
        "trigger": "runs:trigger",
        "rerun": "runs:rerun",
        "backfill": "backfill:backfill",
        "mark": "runs:mark",
        "cancel": "runs:cancel",
        "history": "history:history",
        "logs": "logs:logs",
        "failures": "history:failures",
        "ack": "history:ack",
    },
    "Diagnosis": {
        "status": "status:status",
        "why": "why:why",
        "graph": "graph:graph",
        "stats": "stats:stats",
        "upcoming": "stats:upcoming",
        "metrics": "stats:metrics",
        "ui": "ui:ui",
        "alert": "alert:alert",
    },
    "Host": {
        "start": "agent:start",
        "reload": "agent:reload",
        "hold": "holds:hold",
        "release": "holds:release",
        "backup": "agent:backup",
        "restore": "agent:restore",
        "token": "tokens:token",
        "install": "install:install",
        "uninstall": "install:uninstall",
        "doctor": "doctor:doctor",
    },
}
_TARGETS = {name: target for section in COMMANDS.values() for name, target in section.items()}

# What people type out of habit from other tools, and the command to suggest instead.
_HABITS = {
    "run": "trigger",
    "ls": "list",
    "jobs": "list",
    "rm": "remove",
    "delete": "remove",
    "create": "add",
    "update": "edit",
    "disable": "pause",
    "enable": "resume",
    "kill": "cancel",
    "stop": "cancel",
    "retry": "rerun",
    "runs": "history",
    "tail": "logs",
    "serve": "start",
    "test": "try",
    "validate": "check",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_TARGETS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _TARGETS:
            return None
        module, function = _TARGETS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"cronlite.cli.{module}"), function)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help":
            args = [*args[1:2], "--help"]
        name = args[0]
        if name not in _TARGETS and not name.startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            meant = [_HABITS[name]] if name in _HABITS else get_close_matches(name, _TARGETS, 1)
            advice = f" Did you mean {meant[0]!r}?" if meant else ""
            ctx.fail(f"No such command {name!r}.{advice}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _TARGETS))
        for title, names in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), command.get_short_help_str(formatter.width))
                        for name, command in commands.items()
                        if command
                    ]
                )


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`cronlite COMMAND --help` explains a command and gives examples.",
)
@click.option("--user", is_flag=True, help="Use your own agent, not the system's.")
@click.option("--system", is_flag=True, help="Use the system's agent, although you have your own.")
@click.version_option(__version__, message="cronlite %(version)s")
def cronlite(user: bool, system: bool) -> None:
    """Schedule jobs on this host, and find out what became of every run."""
    if user and system:
        raise click.UsageError("give --user or --system, not both")
