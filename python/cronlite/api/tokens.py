"""The routes that make, list and revoke tokens."""

import secrets
from typing import Annotated, TypedDict

from msgspec import Meta

from cronlite.agent.service import Service
from cronlite.api.commands import Command
from cronlite.errors import ConflictError, NotFoundError
from cronlite.jobs.access import TokenRole
from cronlite.jobs.keys.kinds import Fault
from cronlite.jobs.keys.table import refusal
from cronlite.jobs.parts import NAME
from cronlite.reports import Reports
from cronlite.spelling import suggestion
from cronlite.store.tokens import Token, delete_token, read_tokens, write_token
from cronlite.times import stamp
from cronlite.web.logins import digest
from cronlite.zones import host_zone, tzinfo


class TokenView(TypedDict):
    """A token, without its secret."""

    name: str
    role: TokenRole
    created_at: str
    created_by: str


class NewToken(TokenView):
    """The only answer that holds the secret."""

    token: str


def add_token(
    name: Annotated[str, Meta(description="History records it as `token NAME`.")], role: TokenRole
) -> Command[NewToken]:
    """Make a token for the port. Its secret is not kept, and cannot be shown again."""
    try:
        NAME.read(name)
    except Fault as fault:
        raise refusal("token", fault) from None
    secret = secrets.token_hex(32)

    def add(service: Service, actor: str) -> NewToken:
        with service.transaction() as db:
            if any(token.name == name for token in read_tokens(db)):
                raise ConflictError(
                    f"a token is already named {name!r}; choose another name, "
                    f"or first `cronlite token {name} --revoke`"
                )
            token = Token(name, role, digest(secret), service.reports.clock(), actor)
            write_token(db, token)
        return {**_view(token), "token": secret}

    return add


def revoke_token(name: str) -> Command[None]:
    """Make a token worthless, with every login to the page that came from it."""

    def revoke(service: Service, actor: str) -> None:
        with service.transaction() as db:
            known = [token.name for token in read_tokens(db)]
            if name not in known:
                hint = suggestion(name, known, "`cronlite token` lists them")
                raise NotFoundError(f"no token is named {name!r}; {hint}")
            delete_token(db, name)

    return revoke


def tokens(reports: Reports) -> list[TokenView]:
    """The tokens that give a role, by name."""
    with reports.snapshot() as db:
        return [_view(token) for token in read_tokens(db)]


def _view(token: Token) -> TokenView:
    return {
        "name": token.name,
        "role": token.role,
        "created_at": stamp(token.created_at, tzinfo(host_zone())),
        "created_by": token.actor,
    }
