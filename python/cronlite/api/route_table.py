"""Every route, for the server, for answers without an agent, and for the OpenAPI description."""

from typing import Any

import msgspec

from cronlite.agent.service import Service
from cronlite.alerts.test_alert import send_test_alert
from cronlite.api import commands, logs, long_polls
from cronlite.api.client.reads import Read, Reads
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


ROUTES = (
    *(
        Route("read", f"GET {read.path}", read.__wrapped__, key=read.key)
        for name, read in vars(Reads).items()
        if isinstance(read, Read) and name != "health"
    ),
    Route("edit", "POST jobs", commands.add_job, status=201),
    Route("edit", "PATCH jobs/{name}", commands.edit_job),
    Route("edit", "DELETE jobs/{name}", Service.remove_job, status=204),
    Route("edit", "POST jobs/{name}/pause", commands.pause_job),
    Route("edit", "POST jobs/{name}/resume", commands.resume_job),
    Route("edit", "POST jobs/{name}/ack", Service.ack_job, key="acknowledged"),
    Route("run", "POST jobs/{name}/trigger", Service.trigger, status=202),
    Route("run", "POST jobs/{name}/rerun", Service.rerun_job, status=202),
    Route("run", "POST jobs/{name}/cancel", Service.cancel_job, key="cancelled"),
    Route("run", "POST jobs/{name}/backfill", commands.start_backfill, status=202),
    Route("edit", "POST import", commands.add_jobs),
    Route("edit", "POST apply", commands.apply),
    Route("edit", "POST remove", Service.remove_jobs, status=204),
    Route("edit", "POST pause", Service.pause, status=204),
    Route("edit", "POST resume", Service.resume, status=204),
    Route("edit", "POST hold", Service.hold),
    Route("edit", "POST release", Service.release, key="released"),
    Route("edit", "POST reload", commands.reload),
    Route("poll", "POST runs/watch", long_polls.watch_runs),
    Route("poll", "GET runs/{run_id}/log", logs.log, media_type=logs.TEXT),
    Route("run", "POST runs/{run_id}/rerun", Service.rerun, status=202),
    Route("run", "POST runs/{run_id}/cancel", Service.cancel),
    Route("edit", "POST runs/{run_id}/ack", Service.ack),
    Route("poll", "GET backfills/{backfill_id}/watch", long_polls.watch_backfill),
    Route("run", "POST backfills/{backfill_id}/cancel", Service.cancel_backfill),
    Route("alert", "POST alerts/test", send_test_alert),
    Route("read", "GET health", health),
    Route("poll", "GET events/runs", long_polls.run_events),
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
