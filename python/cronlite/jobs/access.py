"""The roles, and how settings and jobs name the accounts that have them."""

from typing import Annotated, Literal

from cronlite.jobs.keys.kinds import Several, Word
from cronlite.jobs.keys.table import Table

TokenRole = Literal["metrics", "read", "operate"]
Role = Literal[TokenRole, "owner"]
"""Each may do all that those before it may. `owner` is the agent's user, or root."""

ACCOUNTS = Several(
    Word(
        r"@?[^\s:/,@\x00-\x1f][^:/,\x00-\x1f]{0,255}",
        "give one account's name, or @ and a group's",
        "an account or @group",
    ),
    "a list of accounts and @groups",
)


class Access(Table, frozen=True, kw_only=True):
    """Who is let in, beside the agent's user and root."""

    read: Annotated[
        tuple[str, ...], ACCOUNTS, "Accounts and `@groups` that may see all jobs, runs and logs."
    ] = ()
    operate: Annotated[
        tuple[str, ...], ACCOUNTS, "Those that may also run, cancel and pause any job."
    ] = ()
