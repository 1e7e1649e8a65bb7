"""A program that sends one message to one apprise URL. The agent would never get its size back."""

import json
import logging
import sys

import apprise

_TYPES = {
    "failure": apprise.NotifyType.FAILURE,
    "backfill": apprise.NotifyType.FAILURE,
    "recovery": apprise.NotifyType.SUCCESS,
    "success": apprise.NotifyType.SUCCESS,
    "start": apprise.NotifyType.INFO,
    "output": apprise.NotifyType.INFO,
    "test": apprise.NotifyType.INFO,
}


def main() -> str | None:
    url, event, subject, body = json.load(sys.stdin.buffer)
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    service = apprise.Apprise.instantiate(url)
    if service is None:
        return "apprise does not understand its URL"
    # Chat services refuse a long message, and the cause and the repair come first.
    if "overflow=" not in url:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    sent = apprise.Apprise(service).notify(
        body,
        subject,
        notify_type=_TYPES.get(event, apprise.NotifyType.WARNING),
        body_format=apprise.NotifyFormat.TEXT,
    )
    return None if sent else ""


if __name__ == "__main__":
    sys.exit(main())
