"""Wherever a job's name is taken, so is a template's, or `tag:NAME` for the jobs with a tag."""

_TAG_PREFIX = "tag:"


def with_tag(tag: str) -> str:
    return _TAG_PREFIX + tag


def as_arguments(name: str) -> str:
    """How a command line says it."""
    from shlex import quote

    tag = tag_in(name)
    return name if tag is None else f"--tag {quote(tag)}"


def tag_in(name: str) -> str | None:
    """No job's name has a colon, so this is never a job."""
    return name.removeprefix(_TAG_PREFIX) if name.startswith(_TAG_PREFIX) else None
