"""Every route. The server, the way in without an agent and the description all read this table."""

from collections.abc import Callable
from typing import Any

import msgspec

from cronlite.alerts.test_alert import send_test_alert
from cronlite.api import commands, logs, watches
from cronlite.api.replies import JSON, Reply
from cronlite.api.route import Route
from cronlite.reports import Reports
from cronlite.reports.expressions import cron_explain, cron_next


def health(reports: Reports) -> Reply:
    """Whether schedules are being fired and recorded; 503 if not. Failing jobs don't count."""
    answer = reports.health()
    status = 200 if answer["healthy"] else 503
    return Reply(status, {"Content-Type": JSON}, msgspec.json.encode(answer))


def events() -> str:
    """Server-sent events: a `change` at once, and then whenever anything has been recorded."""
    return 'event: change\ndata: {{"version": {version}}}\n\n'


def openapi() -> dict[str, Any]:
    """This description."""
    from cronlite.api.openapi import describe

    return describe(ROUTES)


def _read(path: str, function: Callable[..., Any]) -> Route:
    return Route("read", f"GET {path}", function)


ROUTES = (
    _read("jobs", Reports.jobs),
    Route("edit", "POST jobs", commands.add_job, status=201),
    _read("jobs/{name}", Reports.job),
    Route("edit", "PATCH jobs/{name}", commands.edit_job),
    Route("edit", "DELETE jobs/{name}", commands.remove_job, status=204),
    Route("edit", "POST jobs/{name}/pause", commands.pause_job),
    Route("edit", "POST jobs/{name}/resume", commands.resume_job),
    Route("edit", "POST jobs/{name}/ack", commands.ack_job),
    Route("run", "POST jobs/{name}/trigger", commands.trigger, status=202),
    Route("run", "POST jobs/{name}/rerun", commands.rerun_job, status=202),
    Route("run", "POST jobs/{name}/cancel", commands.cancel_job),
    Route("run", "POST jobs/{name}/backfill", commands.start_backfill, status=202),
    _read("jobs/{job}/why", Reports.why),
    _read("jobs/{job}/grid", Reports.grid),
    Route("read", "GET names", Reports.job_names, key="names"),
    _read("export", Reports.export),
    Route("edit", "POST import", commands.add_jobs),
    Route("edit", "POST apply", commands.apply),
    Route("edit", "POST remove", commands.remove_jobs, status=204),
    Route("edit", "POST pause", commands.pause, status=204),
    Route("edit", "POST resume", commands.resume, status=204),
    Route("edit", "POST reload", commands.reload),
    _read("runs", Reports.runs),
    Route("read", "GET runs/find", Reports.find_run, key="id"),
    Route("watch", "POST runs/watch", watches.watch_runs),
    _read("runs/{run_id}", Reports.run),
    _read("runs/{run_id}/why", Reports.why_run),
    Route("watch", "GET runs/{run_id}/log", logs.log, media_type=logs.TEXT),
    Route("run", "POST runs/{run_id}/rerun", commands.rerun, status=202),
    Route("run", "POST runs/{run_id}/cancel", commands.cancel),
    Route("edit", "POST runs/{run_id}/ack", commands.ack),
    _read("backfills", Reports.backfills),
    _read("backfills/{backfill_id}", Reports.backfill),
    Route("watch", "GET backfills/{backfill_id}/watch", watches.watch_backfill),
    Route("run", "POST backfills/{backfill_id}/cancel", commands.cancel_backfill),
    _read("status", Reports.status),
    _read("status/at", Reports.status_at),
    _read("failures", Reports.failures),
    _read("stats", Reports.stats),
    _read("upcoming", Reports.upcoming),
    _read("graph", Reports.graph),
    _read("pipelines", Reports.pipelines),
    _read("timeline", Reports.timeline),
    Route("trial", "POST alerts/test", send_test_alert),
    _read("health", health),
    Route("stream", "GET events", events, media_type="text/event-stream"),
    Route("pure", "POST cron/next", cron_next),
    Route("pure", "POST cron/explain", cron_explain),
    Route("pure", "GET openapi.json", openapi),
    Route(
        "read",
        "GET /metrics",
        Reports.metrics,
        media_type="text/plain; version=0.0.4; charset=utf-8",
    ),
)
