"""Making anyone's text safe to show: a terminal, a log or a mail must not obey what it holds."""


def spelled_out(text: str, keep: str = "") -> str:
    """With each unprintable character, except those to `keep`, as an escape such as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def blanked(text: str, blank: str = " ") -> str:
    """With `blank` in place of each unprintable character."""
    return "".join(c if c.isprintable() else blank for c in text)
