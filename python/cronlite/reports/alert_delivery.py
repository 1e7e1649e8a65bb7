"""What `status` says about alerts that do not, or would not, arrive."""

from sqlite3 import Connection

from cronlite.jobs.recipients import (
    NO_SENDMAIL,
    alerts_go_nowhere,
    label,
    obstacle,
    recipients_of,
    target_of,
)
from cronlite.jobs.settings import Settings
from cronlite.store.jobs import find_entry
from cronlite.store.outbox import backlogs, job_for_each_notify
from cronlite.wording import count

_MOST_KINDS = 200


def jobs_whose_alerts_go_nowhere(db: Connection, settings: Settings) -> list[str]:
    """A warning for each cause, with a job that it applies to."""
    examples: dict[str, str] = {}
    for name in job_for_each_notify(db, _MOST_KINDS):
        entry = find_entry(db, name)
        if entry and (warning := alerts_go_nowhere(entry.job, settings)):
            # Without `sendmail`, the mail of every user has the one cause.
            first = recipients_of(entry.job, settings)[:1]
            no_sendmail = any(obstacle(to, settings) == NO_SENDMAIL for to in first)
            cause = NO_SENDMAIL if no_sendmail else warning
            examples.setdefault(cause, f"For jobs such as {name}, {warning}.")
    return list(examples.values())


def delivery_problems(db: Connection, settings: Settings) -> list[str]:
    """A sentence for each recipient that alerts are failing to reach."""
    problems = []
    for recipient, messages, error in backlogs(db):
        if target_of(recipient, settings):
            waiting = count(messages, "alert")
            problems.append(
                f"{waiting} could not reach {label(recipient)}: {error}. "
                f"Mend that, try it with `cronlite alert {recipient}`, then `cronlite reload`."
            )
    return problems
