"""Trying out where alerts go."""

from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from cronlite.errors import InvalidError, NotFoundError
from cronlite.jobs.keys.kinds import shown, suggest
from cronlite.jobs.parts import ACCOUNT_PREFIX
from cronlite.jobs.recipients import label, listed_by
from cronlite.jobs.settings import Settings


class Trial(TypedDict):
    target: str
    delivered: bool
    error: str | None


class Trials(TypedDict):
    trials: list[Trial]


def send_test_alert(settings: Settings, target: str | None = None) -> Trials:
    """Send a test to a target or a mail address, or to wherever alerts go, and wait for it."""
    from cronlite.alerts.delivery import deliver
    from cronlite.alerts.messages import message
    from cronlite.alerts.pings import send_test_ping

    recipients = listed_by(None, settings) if target is None else [_known(target, settings)]
    if not recipients:
        raise InvalidError("the settings send alerts nowhere (`notify.to` is empty); name a target")
    test = message("test", "a test of alerts", ["This is a test. Real alerts will come this way."])

    def send(recipient: str) -> Trial:
        target = settings.targets.get(recipient)
        if target and target.ping:
            error = send_test_ping(target, test.body)
        else:
            error = deliver(recipient, test, settings)
        return Trial(target=label(recipient), delivered=error is None, error=error)

    with ThreadPoolExecutor(len(recipients)) as threads:
        return Trials(trials=list(threads.map(send, recipients)))


def _known(target: str, settings: Settings) -> str:
    if "@" in target or target.startswith(ACCOUNT_PREFIX) or target in settings.targets:
        return target
    hint = suggest(target, settings.targets) if settings.targets else "the settings name none"
    raise NotFoundError(
        f"no target is named {shown(target)}; {hint} (a new one needs `cronlite reload`)"
    )
