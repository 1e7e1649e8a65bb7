"""Durations and sizes as people write them."""

import re

_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_SECONDS_IN = {
    spelling: seconds
    for seconds, spellings in (
        (0.001, "ms"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    )
    for spelling in spellings.split()
}
_DURATION_PART = rf"({_NUMBER}) *([a-z]+) *"
_SIZE_UNITS = "KMGT"
_LONGEST_TEXT = 100


def parse_duration(text: str) -> float:
    """The seconds in "90", "90s" or "1h30m". Raises ValueError for any other text."""
    text = text.strip()
    if len(text) <= _LONGEST_TEXT:
        if re.fullmatch(_NUMBER, text):
            return float(text)
        if re.fullmatch(f"(?:{_DURATION_PART})+", text):
            parts = re.findall(_DURATION_PART, text)
            if all(unit in _SECONDS_IN for _, unit in parts):
                return round(sum(float(count) * _SECONDS_IN[unit] for count, unit in parts), 6)
    raise ValueError(
        f'{text[:60]!r} is not a duration: write seconds, or text such as "90s" or "1h30m" '
        "(the units are ms, s, m, h, d and w)"
    )


def format_duration(seconds: float) -> str:
    """Text such as "1h30m", exact to the microsecond, that `parse_duration` reads back."""
    rest = round(abs(seconds) * 1_000_000)
    text = "-" if seconds < 0 and rest else ""
    for unit in "dhm":
        count, rest = divmod(rest, int(_SECONDS_IN[unit]) * 1_000_000)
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
