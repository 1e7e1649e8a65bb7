"""The routes, answered in the caller's own process while no agent listens."""

import os
from typing import Literal, NamedTuple

from cronlite.agent.locks import StoreBusyError
from cronlite.agent.offline import reports_without_agent, service_without_agent
from cronlite.agent.upgrade import upgrade
from cronlite.api.replies import Reply, describe_actor
from cronlite.api.route import ShowJob, find_route
from cronlite.api.route_table import ROUTES
from cronlite.api.wire import warning_header
from cronlite.jobs.files.settings_file import keep_as_last_good, settings_in_force
from cronlite.places import Places


class Unanswered(NamedTuple):
    """Why there is no answer yet. Nothing was changed."""

    needs: Literal["agent", "store_lock", "change"]
    meanwhile: Reply | None = None
    """For a long poll: the answer if nothing changes within `wait` seconds."""
    wait: float = 0


def answer(places: Places, method: str, target: str, body: bytes) -> Reply | Unanswered:
    path, _, query = target.partition("?")
    route = find_route(ROUTES, method, path)
    arguments = route.arguments(path, query, body)
    if route.kind == "pure":
        return route.reply(route.function(**arguments))
    try:
        if route.kind != "alert":
            upgrade(places)  # Here, and not in an on-demand agent, so that its progress shows.
    except StoreBusyError:
        return Unanswered("store_lock")
    if route.kind == "stream" or route.moves_runs(arguments):
        return Unanswered("agent")
    settings, problem = settings_in_force(
        places, only_reading=route.kind in ("read", "search", "poll")
    )
    match route.kind:
        case "read" | "search":
            with reports_without_agent(places, settings) as reports:
                result = route.function(reports, **arguments)
        case "poll":
            with reports_without_agent(places, settings) as reports:
                result, fresh = route.function(reports, **arguments)
            if not fresh:
                return Unanswered("change", route.reply(result), arguments["wait"])
        case "alert":
            result = route.function(settings, **arguments)
        case _:
            command = route.prepare(arguments, places)
            actor = describe_actor(os.geteuid(), os.environ.get("SUDO_USER"))
            try:
                with service_without_agent(places, settings) as service:
                    keep_as_last_good(places, settings)
                    result = command(service, actor)
                    if isinstance(result, ShowJob):
                        result = result.read(service.reports)
            except StoreBusyError:
                return Unanswered("store_lock")
    reply = route.reply(result)
    reply.headers.update(warning_header(problem))
    return reply
