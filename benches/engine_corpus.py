"""Distinct five-field expressions, drawn at random from forms that every peer reads alike.

Run it to print them, as the Rust benchmark does.
"""

import random
import re
from functools import cache

MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT"]


def field(rng, low, high, share_of_stars, names=None):
    if rng.random() < share_of_stars:
        return "*"
    named = names and rng.random() < 0.3
    values = sorted(rng.sample(range(low, high + 1), rng.choice([2, 2, 3, 4])))
    words = [names[value - 1] if named else str(value) for value in values]
    step = rng.randint(2, max(2, high // 2))
    span = f"{words[0]}-{words[-1]}"
    forms = [rng.choice(words), f"*/{step}", span, ",".join(words), f"{span}/{step}"]
    return rng.choices(forms, weights=[45, 15, 17, 17, 6])[0]


@cache
def expressions(count):
    rng = random.Random(2027)
    found = {}
    while len(found) < count:
        fields = [
            field(rng, 0, 59, 0.1),
            field(rng, 0, 23, 0.25),
            field(rng, 1, 28, 0.65),
            field(rng, 1, 12, 0.75, MONTHS),
            field(rng, 1, 6, 0.6, WEEKDAYS),
        ]
        found[" ".join(fields)] = None
    return list(found)


def in_dialect(text, dialect):
    """An expression of the corpus in another dialect, with the same fields."""
    minute, hour, day, month, weekday = text.split()
    if dialect == "croniter":
        return f"{text} 0"
    if dialect == "systemd":
        for number, name in enumerate(MONTHS, 1):
            month = month.replace(name, str(number))
        date = f"*-{calendar_values(month, 1)}-{calendar_values(day, 1)}"
        time = f"{calendar_values(hour, 0)}:{calendar_values(minute, 0)}"
        # systemd's weekdays are names, and have no steps.
        names = re.sub(r"\d", lambda day: WEEKDAYS[int(day[0]) - 1], weekday.partition("/")[0])
        return f"{names.replace('-', '..').strip('*')} {date} {time}".strip()
    return text


def calendar_values(field, lowest):
    return field.replace("-", "..").replace("*/", f"{lowest}/")


if __name__ == "__main__":
    print("\n".join(expressions(100_000)))
