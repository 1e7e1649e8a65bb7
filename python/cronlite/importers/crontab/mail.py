"""The `notify` of a job whose output goes where cron mailed it."""

import re
from collections.abc import Callable, Mapping
from string import Template
from typing import Any

from cronlite.jobs.job import Notify
from cronlite.jobs.keys.kinds import Fault, shown
from cronlite.jobs.keys.table import keys_of
from cronlite.jobs.parts import ACCOUNT_PREFIX, RECIPIENT

_HEADER_SETTINGS = {
    "MAILFROM": "mail_from",
    "CONTENT_TYPE": "content_type",
    "CONTENT_TRANSFER_ENCODING": "content_encoding",
}


def notify_like_cron(
    env: Mapping[str, str], user: str, warn: Callable[[str], None], *, failures_only: bool = False
) -> dict[str, Any]:
    def setting(name: str) -> str:
        value = env[name].partition(" #")[0].strip()
        if "$" in value and name.startswith("MAIL"):
            value = Template(value).safe_substitute({**env, "USER": user, "LOGNAME": user})
            warn(f"{name} is expanded, as cronie's manual has it, to {shown(value)}")
        return value

    recipients = []
    for address in re.findall(r"[^,\s]+", setting("MAILTO") if "MAILTO" in env else user):
        try:
            # The mail server gets a bare name as it is, which is how its aliases know it.
            recipients.append(
                RECIPIENT.read(address if "@" in address else ACCOUNT_PREFIX + address)
            )
        except Fault:
            warn(f"MAILTO: {shown(address)} is no mail address, and gets no mail")
    events = ["every_failure"] if failures_only else [*keys_of(Notify)["on"].default, "output"]
    notify: dict[str, Any] = {"to": recipients, "on": events}
    for name, key in _HEADER_SETTINGS.items():
        if name in env and (value := setting(name)):
            try:
                notify[key] = keys_of(Notify)[key].kind.read(value)
            except Fault as fault:
                warn(f"{name} is not used: {fault}")
    return notify
