"""The routes, answered in the caller's own process while no agent listens."""

import os
from typing import Literal, NamedTuple

from cronlite.agent.locks import StoreBusyError
from cronlite.agent.offline import reports_without_agent, service_without_agent
from cronlite.api.replies import Reply, describe_actor
from cronlite.api.route import find_route
from cronlite.api.route_table import ROUTES
from cronlite.jobs.settings import load_settings
from cronlite.places import Places


class Postponed(NamedTuple):
    """Why there is no answer yet. Nothing was changed."""

    needs: Literal["agent", "store_lock", "change"]
    meanwhile: Reply | None = None
    """For a long poll: the answer if nothing changes within `wait` seconds."""
    wait: float = 0


def answer(places: Places, method: str, target: str, body: bytes) -> Reply | Postponed:
    path, _, query = target.partition("?")
    route = find_route(ROUTES, method, path)
    arguments = route.arguments(path, query, body)
    match route.kind:
        case "pure":
            return route.reply(route.function(**arguments))
        case "read":
            with reports_without_agent(places) as reports:
                return route.reply(route.function(reports, **arguments))
        case "poll":
            with reports_without_agent(places) as reports:
                found, fresh = route.function(reports, **arguments)
            reply = route.reply(found)
            return reply if fresh else Postponed("change", reply, arguments["wait"])
        case "alert":
            return route.reply(route.function(load_settings(places.settings), **arguments))
        case kind if kind == "edit" or getattr(arguments.get("body"), "dry_run", False):
            command = route.prepare(arguments, places)
            actor = describe_actor(os.geteuid(), os.environ.get("SUDO_USER"))
            try:
                with service_without_agent(places) as service:
                    return route.reply(command(service, actor))
            except StoreBusyError:
                return Postponed("store_lock")
        case _:
            return Postponed("agent")
