"""How an attempt ended, in a few words."""

from signal import Signals

_SIGNALS = {number.value: number.name for number in Signals}
_SAYS_IT_ALL = {
    "timeout": "timed out",
    "oom": "out of memory",
    "lost": "lost",
    "check": "its check failed",
}


def describe_ending(
    failure: str | None, stopped_by: str | None, exit_code: int | None, signal: int | None
) -> str:
    """Such as `exit 1`, `timed out` or `rate limited, exit 22`."""
    if stopped_by:
        return "cancelled" if stopped_by == "cancel" else "stopped by a shutdown"
    if failure is None:
        return "succeeded"
    if failure in _SAYS_IT_ALL:
        return _SAYS_IT_ALL[failure]
    words = [] if failure in ("exit", "signal") else [failure.replace("_", " ")]
    if signal:
        words.append(f"killed by {_SIGNALS.get(signal, f'signal {signal}')}")
    elif exit_code is not None:
        words.append(f"exit {exit_code}")
    return ", ".join(words) or "failed"
