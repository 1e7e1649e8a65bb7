"""A command that starts or stops runs is done once, however often it is sent with the same key.

The key goes into the command's own commit, so no crash can leave one without the other.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cronlite.agent.coordinator import Coordinator
from cronlite.api.replies import JSON, Reply
from cronlite.api.route import Route
from cronlite.errors import ConflictError, InvalidError, UnavailableError
from cronlite.store.request_keys import KeyedRequest, read_request, write_answer, write_request

KEY_HEADER = "Idempotency-Key"
REPEATED_HEADER = "Cronlite-Repeated"

_KEY = re.compile(r"[!-~]{1,255}")


def do_once(
    coordinator: Coordinator,
    route: Route,
    command: Callable[[], object],
    *,
    actor: str,
    key: str,
    content: bytes,
) -> Reply:
    """Carry out `command`, or answer as when `actor` first sent `key` with this `content`."""
    if not _KEY.fullmatch(key):
        raise InvalidError(f"{KEY_HEADER}: give 1 to 255 visible ASCII characters, such as a UUID")
    request = KeyedRequest(actor, key, hashlib.sha256(content).digest(), coordinator.clock())
    with coordinator.snapshot() as db:
        earlier = read_request(db, actor, key)
    if earlier:
        if earlier.digest != request.digest:
            raise InvalidError(f"{KEY_HEADER}: this key came with another request; use a new one")
        if earlier.answer is None:
            raise ConflictError("this was done already, but its answer was lost; see the history")
        return Reply(route.status, {"Content-Type": JSON, REPEATED_HEADER: "true"}, earlier.answer)
    with coordinator.also_writing(partial(write_request, request=request)):
        reply = route.reply(command())
    # The command has been done, so a store that is full by now must not make it look refused.
    with suppress(UnavailableError), coordinator.transaction() as db:
        write_answer(db, request, reply.body)
    return reply
