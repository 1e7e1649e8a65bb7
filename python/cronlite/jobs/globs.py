"""Patterns for paths, as `on_file.glob` and `wait_for.path` take them.

A pattern is matched one name at a time, so a scan enters only the folders that can hold a match.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from fnmatch import translate
from itertools import product
from math import prod

Positions = frozenset[int]
"""The parts of a pattern that the next name of a path may be matched with."""

_ANY_DEPTH = "**"
_SET = r"\[[!^]?+\]?+[^\]/]*\]"
_CHOICE = r"\{[^{}/]*,[^{}/]*\}"
_SPECIAL = re.compile(r"[*?\[{]")
_WILDCARD = re.compile(rf"[*?]|{_SET}|{_CHOICE}")
_ESCAPED = re.compile(r"\[([*?\[{])\]")
_VARIABLE = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::([^}]*%[^}]*))?\})", re.ASCII)
_MOST_CHOICES = 256
_LONGEST_NAME = 255


class Glob:
    """An absolute pattern. `base` is the deepest folder that it names in full."""

    def __init__(self, pattern: str) -> None:
        parts = [part for part in pattern.split("/") if part not in ("", ".")] or ["."]
        parts += ["*"] * (parts[-1] == _ANY_DEPTH)
        fixed = next((n for n, part in enumerate(parts) if has_wildcard(part)), len(parts) - 1)
        self.base = "/" + unescape("/".join(parts[:fixed]))
        self._parts = [None if part == _ANY_DEPTH else _matcher(part) for part in parts[fixed:]]
        self._last = len(self._parts) - 1
        self.is_deep = self._last > 0
        """Whether it matches in folders below its base."""
        self._start = self._with_skips([0])

    def accepts(self, positions: Positions, name: str) -> bool:
        match = self._parts[-1]
        return self._last in positions and match is not None and bool(match(name))

    def enter(self, positions: Positions, name: str, *, is_link: bool = False) -> Positions:
        """The positions inside the folder `name`: none, if it can hold no match."""
        inside = []
        for position in positions - {self._last}:
            if (match := self._parts[position]) is None:
                inside += [] if is_link or name.startswith(".") else [position]
            elif match(name):
                inside.append(position + 1)
        return self._with_skips(inside)

    def positions_in(self, folder: str) -> Positions:
        if not is_within(folder, self.base):
            return frozenset()
        positions = self._start
        for name in filter(None, folder[len(self.base) :].split("/")):
            positions = self.enter(positions, name)
        return positions

    def matches(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return self.accepts(self.positions_in(folder or "/"), name)

    def seen_from(self, base: str, real_base: str, own_real_base: str) -> "Glob | None":
        """This pattern for paths that begin with another `base`; None if none leads to its files.

        The real bases are those two folders with their links followed.
        """
        other = copy(self)
        if is_within(own_real_base, real_base):
            other.base = _moved(own_real_base, real_base, base)
        elif is_within(real_base, own_real_base):
            other.base = base
            other._start = self.positions_in(_moved(real_base, own_real_base, self.base))
        else:
            return None
        return other

    def _with_skips(self, positions: Iterable[int]) -> Positions:
        """`**` also stands for no folder at all."""
        found = list(positions)
        for position in found:  # The list grows as it is walked.
            found += [position + 1] * (self._parts[position] is None)
        return frozenset(found)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _moved(path: str, folder: str, to: str) -> str:
    return (to.rstrip("/") + path.removeprefix(folder.rstrip("/"))).rstrip("/") or "/"


def has_wildcard(pattern: str) -> bool:
    return bool(_WILDCARD.search(_ESCAPED.sub("", _VARIABLE.sub("", pattern))))


def escape(text: str) -> str:
    return _SPECIAL.sub(r"[\g<0>]", text)


def unescape(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern)


def variables_in(pattern: str) -> list[tuple[str, str]]:
    """Each variable's name, with its format if it has one."""
    return [
        (bare or braced, form)
        for bare, braced, form in _VARIABLE.findall(pattern)
        if bare or braced
    ]


def fill_in(pattern: str, variables: Mapping[str, str]) -> str:
    """Replace `$NAME`, `${NAME}` and `${NAME:FORMAT}`, whose value is listed as `NAME:FORMAT`."""

    def value(found: re.Match[str]) -> str:
        bare, braced, form = found.groups()
        key = f"{braced}:{form}" if form else bare or braced
        return "$" if key is None else escape(variables[key]) if key in variables else found[0]

    return _VARIABLE.sub(value, pattern)


def why_never_matched(pattern: str) -> str | None:
    """What keeps a pattern from matching any file that its writer can have meant."""
    pattern = _VARIABLE.sub("x", pattern)
    parts, outside_sets = pattern.split("/"), re.sub(_SET, "x", pattern)
    if re.match(r"[a-z][a-z0-9+]*://", pattern):
        return "it is a URL; give a path on this host"
    if re.match(r"~[^/]", pattern):
        return "only `~/` stands for a home folder; write this one out"
    if parts[-1] in ("", ".", "..") or pattern == "~":
        return "it names a folder; for the files in that, end it with `/*`"
    if "\\" in outside_sets:
        return "`\\` escapes nothing, and parts no folders; write a plain `*` as `[*]`"
    if "[" in outside_sets:
        return "a `[` is not closed within its name; write a plain one as `[[]`"
    if re.search(r"\{[^}]*[/{]", outside_sets):
        return "`{a,b}` cannot hold a `/` or another `{`; write a plain one as `[{]`"
    for characters in re.findall(_SET, pattern):
        if characters.startswith("[[:"):
            return "classes such as `[:digit:]` are not known; write a range such as `[0-9]`"
        if any(first > last for first, last in re.findall(r"(.)-(.)", characters[1:-1])):
            return f"a range in `{characters}` runs backwards"
    for number, part in enumerate(parts):
        if part == ".." and has_wildcard("/".join(parts[:number])):
            return "`..` cannot follow a wildcard"
        if prod(map(len, _choices(part))) > _MOST_CHOICES:
            return f"a name may stand for at most {_MOST_CHOICES} choices"
        if len(_WILDCARD.sub("", part).encode()) > _LONGEST_NAME:
            return f"no name in a path is longer than {_LONGEST_NAME} bytes"
    return None


def _choices(part: str) -> list[list[str]]:
    """The pieces of a name, each as the texts that it may be."""
    pieces = re.split(f"({_SET}|{_CHOICE})", part)
    return [piece[1:-1].split(",") if re.fullmatch(_CHOICE, piece) else [piece] for piece in pieces]


def _matcher(part: str) -> Callable[[str], object]:
    """As in a shell, a leading dot is matched only by a dot, and a name also matches itself."""
    forms = [re.escape(part) + r"\Z"]
    for pieces in product(*_choices(part)):
        text = "".join(re.sub(r"^\[\^", "[!", piece) for piece in pieces)
        forms.append(("" if text.startswith(".") else r"(?!\.)") + translate(text))
    return re.compile("|".join(forms)).match
