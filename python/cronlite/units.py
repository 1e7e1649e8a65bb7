"""Durations and sizes as people write them."""

import re

from cronlite._core import parse_duration

__all__ = ["format_duration", "format_size", "parse_duration", "parse_size"]

_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_SIZE_UNITS = "KMGT"
_LONGEST_TEXT = 100


def format_duration(seconds: float) -> str:
    """Text such as "1h30m", exact to the microsecond, that `parse_duration` reads back."""
    rest = round(abs(seconds) * 1_000_000)
    text = "-" if seconds < 0 and rest else ""
    for unit, length in _TIME_UNITS:
        count, rest = divmod(rest, length * 1_000_000)
        text += f"{count}{unit}" if count else ""
    if rest or not text:
        text += f"{rest / 1_000_000:f}".rstrip("0").rstrip(".") + "s"
    return text


def parse_size(text: str) -> int:
    """The bytes in "512M", "1.5 GiB" or "4096". Units are powers of 1024, as in systemd."""
    found = re.fullmatch(rf"({_NUMBER}) *(?:([{_SIZE_UNITS}])I?)?B?", text.strip().upper())
    if not found or len(text) > _LONGEST_TEXT:
        raise ValueError(
            f'{text[:60]!r} is not a size: write bytes, or text such as "512M" or "2G"'
        )
    count, unit = found.groups()
    return round(float(count) * (1 << 10 * (_SIZE_UNITS.index(unit) + 1) if unit else 1))


def format_size(size: int) -> str:
    """Text such as "512M", in the largest unit that is exact."""
    unit = ""
    for larger in _SIZE_UNITS:
        if size == 0 or size % 1024:
            break
        size, unit = size // 1024, larger
    return f"{size}{unit}"
