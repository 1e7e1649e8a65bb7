"""Lines that do nothing on this host, because they first test for systemd or for anacron.

The line is followed as a shell would run it, with only those tests known. It is idle if no way
through it reaches a command that does work. What cannot be followed counts as work.
"""

import os
import re
from collections.abc import Mapping
from itertools import groupby

from cronlite.jobs.checks.programs import SHELL_TOKEN

ANACRON = "/usr/sbin/anacron"
_SYSTEMD = "/run/systemd/system"
_ANACRON_STARTER = "/etc/cron.hourly/0anacron"
_OPERATOR = re.compile(r"&&|\|\||.", re.DOTALL)
_WRITES_NO_FILE = re.compile(r"\s*(?:#.*|[0-9&]*[<>]+\s*(?:/dev/null|&[0-9-]))")
_WORK = "\0"
"""Stands in the tokens for a redirection that may write a file."""
_SEPARATORS = (";", "&", "\n")
_ENDS_OF_A_LIST = ("", "then", "elif", "else", "fi", "}", ")")
_ENDS_OF_A_COMMAND = ("", *_SEPARATORS, "&&", "||", "|", ")")

Outcomes = frozenset[bool]
"""Whether a command may succeed, fail or both. Empty if it is not reached, or exits the shell."""
_EITHER, _NEVER = Outcomes((True, False)), Outcomes()


def why_idle(command: str) -> str | None:
    if _SYSTEMD in command and _is_idle(command, {_SYSTEMD: True}):
        return "it does nothing under systemd, where a timer does its work"
    if "anacron" in command:
        exists = {path: os.path.exists(path) for path in (ANACRON, _ANACRON_STARTER)}
        if any(exists.values()) and not _is_idle(command, {}) and _is_idle(command, exists):
            return "it does nothing while anacron is installed, which does its work"
    return None


class _MayDoWork(Exception):
    pass


def _is_idle(command: str, exists: Mapping[str, bool]) -> bool:
    try:
        _Tracer(command, exists).trace()
    except (_MayDoWork, RecursionError):
        return False
    return True


class _Tracer:
    """Each method passes over one part of the line. `reached` is whether the shell may run it."""

    def __init__(self, command: str, exists: Mapping[str, bool]) -> None:
        self._exists = exists
        self._exits = 0
        tokens = []
        for token in SHELL_TOKEN.finditer(command):
            if token["end"]:
                tokens += _OPERATOR.findall(token["end"])
            elif token["word"] or not _WRITES_NO_FILE.fullmatch(token[0]):
                tokens.append(token["word"] or _WORK)
        self._ahead = tokens[::-1]

    def trace(self) -> None:
        self._list(True)
        self._expect("")

    def _next(self) -> str:
        return self._ahead[-1] if self._ahead else ""

    def _take(self, *tokens: str) -> str | None:
        return self._ahead.pop() if self._ahead and self._next() in tokens else None

    def _expect(self, token: str) -> None:
        if self._next() != token:
            raise _MayDoWork
        self._take(token)

    def _list(self, reached: bool) -> Outcomes:
        outcomes = Outcomes((True,)) if reached else _NEVER
        while self._next() not in _ENDS_OF_A_LIST:
            reached = bool(outcomes)
            outcomes = self._pipeline(reached)
            while operator := self._take("&&", "||"):
                goes_on = operator == "&&"
                outcomes = outcomes - {goes_on} | self._pipeline(goes_on in outcomes)
            if self._take(*_SEPARATORS) == "&" and reached:
                outcomes = _EITHER
        return outcomes

    def _pipeline(self, reached: bool) -> Outcomes:
        negated = bool(self._take("!"))
        outcomes = self._command(reached)
        while self._take("|"):
            self._command(reached)
            outcomes = _EITHER if reached else _NEVER
        return Outcomes(outcome != negated for outcome in outcomes)

    def _command(self, reached: bool) -> Outcomes:
        if self._take("if"):
            outcomes = self._branches(reached)
        elif bracket := self._take("{", "("):
            exits, outcomes = self._exits, self._list(reached)
            self._expect("}" if bracket == "{" else ")")
            if bracket == "(" and self._exits > exits:  # That `exit` left only the subshell.
                outcomes = _EITHER
        elif not reached and self._take("for", "while", "until"):
            while self._ahead and self._ahead.pop() != "done":
                pass
            outcomes = _NEVER
        else:
            words = self._words()
            if not words:
                raise _MayDoWork
            return self._simple(words) if reached else _NEVER
        if self._words() and reached:
            raise _MayDoWork
        return outcomes

    def _branches(self, reached: bool) -> Outcomes:
        condition = self._list(reached)
        self._expect("then")
        outcomes = self._list(True in condition)
        if self._take("elif"):
            return outcomes | self._branches(False in condition)
        self._take("else")
        outcomes |= self._list(False in condition)
        self._expect("fi")
        return outcomes

    def _words(self) -> list[str]:
        words: list[str] = []
        while self._next() not in _ENDS_OF_A_COMMAND and (words or self._next() not in ("fi", "}")):
            words.append(self._ahead.pop())
        return words

    def _simple(self, words: list[str]) -> Outcomes:
        if any(word == _WORK or "$(" in word or "`" in word for word in words):
            raise _MayDoWork
        program, *arguments = (re.sub(r"""["'\\]""", "", word) for word in words)
        match os.path.basename(program), arguments:
            case "test" | "[" | "[[", _:
                return self._test([word for word in arguments if word not in ("]", "]]")])
            case "true" | ":" | "false" as name, _:
                return Outcomes((name != "false",))
            case "exit", _:
                self._exits += 1
                return _NEVER
            case ("cd" | "which" | "type" | "sleep", _) | ("command", ["-v", *_]):
                return _EITHER
        raise _MayDoWork

    def _test(self, words: list[str]) -> Outcomes:
        if "(" in words:
            return _EITHER
        choices = [
            [self._term(term) for term in _split(part, "-a")] for part in _split(words, "-o")
        ]
        may_hold = any(all(term is not False for term in terms) for terms in choices)
        may_fail = not any(all(terms) for terms in choices)
        return Outcomes([True] * may_hold + [False] * may_fail)

    def _term(self, words: list[str]) -> bool | None:
        match words:
            case ["!", *rest]:
                holds = self._term(rest)
                return None if holds is None else not holds
            case ["-d" | "-e" | "-x", path]:
                return self._exists.get(path.rstrip("/"))
            case ["-f", path] if path != _SYSTEMD:
                return self._exists.get(path)
        return None


def _split(words: list[str], operator: str) -> list[list[str]]:
    return [list(part) for between, part in groupby(words, operator.__eq__) if not between]
