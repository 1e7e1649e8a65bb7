"""The nearest right spelling of a mistyped word."""

import heapq
from collections.abc import Iterable

_FEW = 200
_NEIGHBOURS = 20
_LONGEST_WORD = 256


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most likely stands for, or None if none is close."""
    import difflib

    if len(word) > _LONGEST_WORD:
        return None
    by_folded = {choice.lower(): choice for choice in choices}
    word = word.lower()
    shortlist = by_folded if len(by_folded) <= _FEW else _shortlist(word, by_folded)
    matches = difflib.get_close_matches(word, shortlist, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str], otherwise: str) -> str:
    """The end of a message about an unknown `word`: the nearest choice, or else other advice."""
    match = nearest(word, choices)
    return f"did you mean {match!r}?" if match else otherwise


def _shortlist(word: str, choices: Iterable[str]) -> set[str]:
    """A slip leaves most of a word's start or end intact, so it sorts beside its original."""
    backwards = _neighbours(word[::-1], [choice[::-1] for choice in choices])
    return {*_neighbours(word, choices), *(choice[::-1] for choice in backwards)}


def _neighbours(word: str, choices: Iterable[str]) -> list[str]:
    before = heapq.nlargest(_NEIGHBOURS, [choice for choice in choices if choice < word])
    return before + heapq.nsmallest(_NEIGHBOURS, [choice for choice in choices if choice >= word])
