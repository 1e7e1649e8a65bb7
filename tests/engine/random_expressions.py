"""Random expressions for the seeded tests."""

from tests.engine.reference import MONTHS, WEEKDAYS


def item(rng, low, high, names=(), near=None):
    def word(value):
        if value - low < len(names) and rng.random() < 0.3:
            return rng.choice([str.upper, str.lower])(names[value - low])
        return str(value)

    first, last = sorted([rng.choice(near) if near else rng.randint(low, high) for _ in range(2)])
    step, span = rng.randint(1, high // 2 + 3), f"{word(first)}-{word(last)}"
    forms = [
        word(rng.choice([first, last])),
        span,
        f"{span}/{step}",
        f"*/{step}",
        f"{first}/{step}",
    ]
    return rng.choices(forms, weights=[5, 3, 1, 1, 1])[0]


def field(rng, share_of_stars, draw):
    if rng.random() < share_of_stars:
        return "*"
    return ",".join(draw() for _ in range(rng.choice([1, 1, 1, 2, 3])))


def times(rng, hours=None):
    """The minute and hour fields, with hours mostly from `hours`."""
    minute = field(rng, 0.1, lambda: item(rng, 0, 59))
    return f"{minute} {field(rng, 0.15, lambda: item(rng, 0, 23, near=hours))}"


def days(rng, extensions=True):
    """The day, month and weekday fields."""

    def day():
        back = rng.randint(1, 30)
        special = ["L", f"L-{back}", "LW", f"L-{back}W", f"{rng.randint(1, 31)}W"]
        return rng.choice(special) if extensions and rng.random() < 0.3 else item(rng, 1, 31)

    def weekday():
        special = rng.choice([*"01234567", *WEEKDAYS]) + rng.choice(["L", f"#{rng.randint(1, 5)}"])
        return special if extensions and rng.random() < 0.3 else item(rng, 0, 7, WEEKDAYS)

    month = field(rng, 0.6, lambda: item(rng, 1, 12, MONTHS))
    return f"{field(rng, 0.35, day)} {month} {field(rng, 0.5, weekday)}"


def expression(rng, extensions=True):
    return f"{times(rng)} {days(rng, extensions)}"
