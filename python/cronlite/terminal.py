"""Output as a terminal would have left it: rewritten by carriage returns and backspaces, in colour.

Each line stands alone, so codes that move between lines are dropped. A code that is not known here
stays in the text, for whoever shows it to spell out.
"""

import re
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

_CODES = re.compile(
    r"([\r\b\0\a]"
    r"|\x1b\[[\d;:]{0,64}[mKGCDAB]|\x1b\[\?[\d;]+[hl]"  # colour, erase, move; modes
    r"|\x1b\][^\a\x1b]*(?:\a|\x1b\\)|\x1b\(B)",  # titles and links; the plain character set
    re.ASCII,
)
_COLOURING = re.compile(r"\x1b\[([\d;:]{0,64})m", re.ASCII)
_WIDEST_MOVE = 500
_EFFECTS = {
    1: {"bold": True},
    2: {"dim": True},
    3: {"italic": True},
    4: {"underline": True},
    7: {"inverse": True},
    22: {"bold": False, "dim": False},
    23: {"italic": False},
    24: {"underline": False},
    27: {"inverse": False},
}


class Style(NamedTuple):
    """A colour is one of a terminal's first 16, by number, or "#rrggbb"."""

    color: int | str | None = None
    background: int | str | None = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False


PLAIN = Style()


def plain(text: str) -> str:
    """What is left to read of `text`, without its colours."""
    if not _CODES.search(text):
        return text
    return "\n".join("".join(part for part, _ in draw(line)[0]) for line in text.split("\n"))


def last_lines(text: str, count: int) -> str:
    """The last lines that are left to read, not counting blank ones at the end."""
    return "\n".join(plain(text).rstrip().split("\n")[-count:])


def draw(line: str, style: Style = PLAIN) -> tuple[list[tuple[str, Style]], Style]:
    """One line as stretches of text in one style each, and the style that it leaves in force."""
    letters: list[str] = []
    styles: list[Style] = []
    column = 0
    for index, piece in enumerate(_CODES.split(line)):
        if index % 2 == 0:
            if piece:
                gap = column - len(letters)
                letters += " " * gap
                styles += [PLAIN] * gap
                letters[column : column + len(piece)] = piece
                styles[column : column + len(piece)] = [style] * len(piece)
                column += len(piece)
        elif piece == "\r":
            column = 0
        elif piece == "\b":
            column = max(column - 1, 0)
        elif piece.startswith("\x1b[") and piece[-1] == "m":
            style = _restyled(style, piece[2:-1])
        elif piece.startswith("\x1b[") and piece[-1] in "KGCD":
            amount = min(_numbers(piece[2:-1])[0], _WIDEST_MOVE)
            if piece[-1] != "K":
                step = max(amount, 1)
                column = {"G": step - 1, "C": column + step, "D": max(column - step, 0)}[piece[-1]]
                column = min(column, max(len(letters), _WIDEST_MOVE))
            elif amount == 1:
                erased = min(column + 1, len(letters))
                letters[:erased], styles[:erased] = " " * erased, [PLAIN] * erased
            else:
                del letters[0 if amount else column :], styles[0 if amount else column :]
    stretches = groupby(zip(letters, styles, strict=True), itemgetter(1))
    return [("".join(map(itemgetter(0), cells)), each) for each, cells in stretches], style


def style_after(text: str) -> Style:
    """The style that `text` leaves in force."""
    style = PLAIN
    for parameters in _COLOURING.findall(text.rpartition("\x1b[0m")[2]):
        style = _restyled(style, parameters)
    return style


def _numbers(parameters: str) -> list[int]:
    # With colons, an empty field before red, green and blue stands for the colour space.
    return [int(each or 0) for each in re.split("[;:]", parameters.replace(":2::", ":2:"))]


def _restyled(style: Style, parameters: str) -> Style:
    numbers = iter(_numbers(parameters))
    for number in numbers:
        tens, digit = divmod(number, 10)
        if number == 0:
            style = PLAIN
        elif number in _EFFECTS:
            style = style._replace(**_EFFECTS[number])
        elif tens in (3, 4, 9, 10):
            colour: int | str | None = None
            if digit < 8:
                colour = digit + 8 * (tens > 4)
            elif digit == 8 and next(numbers, 0) == 5:
                colour = _of_256(next(numbers, 0) % 256)
            elif digit == 8:
                colour = _hexadecimal([next(numbers, 0) % 256 for _ in "rgb"])
            is_text = tens in (3, 9)
            style = style._replace(color=colour) if is_text else style._replace(background=colour)
    return style


def _of_256(number: int) -> int | str:
    """xterm's palette: 16 named colours, a cube of six levels, and 24 greys."""
    if number < 16:
        return number
    if number >= 232:
        return _hexadecimal([8 + 10 * (number - 232)] * 3)
    levels = [(number - 16) // step % 6 for step in (36, 6, 1)]
    return _hexadecimal([level and 55 + 40 * level for level in levels])


def _hexadecimal(levels: list[int]) -> str:
    return f"#{bytes(levels).hex()}"
