"""The names and homes of the host's accounts."""

import os
import pwd


def user_name(uid: int) -> str:
    """An account's name, or its number if it has none, as is usual in containers."""
    try:
        return pwd.getpwuid(uid).pw_name
    except (KeyError, OverflowError):
        return str(uid)


def is_in_home(path: str, uid: int) -> bool:
    """Whether `path` is that account's home, or lies in it."""
    home = os.path.realpath(os.path.expanduser(f"~{user_name(uid)}"))
    return home != "/" and f"{os.path.realpath(path)}/".startswith(f"{home}/")
