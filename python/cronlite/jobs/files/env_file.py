"""A job's `env_file`: `NAME=value` lines, as written for a shell, for systemd or for dotenv.

No library reads all three: python-dotenv knows neither systemd's `;` and continued lines nor a
shell's `'it'\\''s'`, and it expands `${NAME}` inside single quotes.
Errors name a line and never quote it, as it may hold a secret.
"""

import os
import re
import stat
from collections import ChainMap
from collections.abc import Mapping

from cronlite.errors import InvalidError

MAX_ENV_FILE_BYTES = 1024 * 1024

_NO_SETTING = re.compile(r"(?:[\s\ufeff]+|[#;].*|export(?:[ \t]+\w+)++[ \t]*(?=\n))*+")
_NAME = re.compile(r"(?:export[^\S\n]+)?([A-Za-z0-9_][A-Za-z0-9_.-]*)[^\S\n]*=")
_QUOTE = re.compile(r"""[^\S\n]*(?=["'])""")
# Adjacent pieces join as in a shell, which is how 'it'\''s' holds a quote.
_PIECE = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(['"])""", re.DOTALL)
_DOTENV_SINGLE_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_LINE_END = re.compile(r"[^\S\n]*(?:#.*)?\n")
_COMMENT = re.compile(r"\s#")
_ESCAPE = r'\\(?P<escaped>[\\"$`n\n])'
_REFERENCE = r"(?<!\$)\$(?:\{(?P<braced>[\w.]+)(?::-(?P<default>[^{}]*))?\}|(?P<bare>\w+))"
_IN_BARE_VALUE = re.compile(_REFERENCE)
_IN_DOUBLE_QUOTES = re.compile(f"{_ESCAPE}|{_REFERENCE}")


def read_env_file(path: str, known: Mapping[str, str] | None = None) -> dict[str, str]:
    """The variables in the file at `path`, or an `InvalidError` that says what is wrong with it.

    `${NAME}` stands for a variable of an earlier line, or else for one of `known`.
    """
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as f:
            if not stat.S_ISREG(os.fstat(f.fileno()).st_mode):
                raise InvalidError("it is not a regular file")
            return parse_env_file(f.read(MAX_ENV_FILE_BYTES + 1), known)
    except OSError as error:
        raise InvalidError(f"cannot read env_file {path}: {error.strerror}") from None
    except InvalidError as error:
        raise InvalidError(f"cannot read env_file {path}: {error}") from None


def parse_env_file(content: bytes, known: Mapping[str, str] | None = None) -> dict[str, str]:
    """Bytes that are not UTF-8 reach the job unchanged. A name's last line wins."""
    if len(content) > MAX_ENV_FILE_BYTES:
        raise InvalidError("it is larger than 1 MiB")
    if b"\0" in content:
        raise InvalidError("it holds NUL bytes, as UTF-16 does: save it as UTF-8")
    text = re.sub(r"\r\n?", "\n", content.decode("utf-8", "surrogateescape")) + "\n"
    return _EnvFileParser(text, known or {}).parse()


class _EnvFileParser:
    def __init__(self, text: str, known: Mapping[str, str]) -> None:
        self._text = text
        self._position = 0
        self._variables: dict[str, str] = {}
        self._known = ChainMap(self._variables, dict(known))
        self._name = ""
        self._expanded = 0

    def parse(self) -> dict[str, str]:
        while self._take(_NO_SETTING) and self._position < len(self._text):
            start = self._position
            try:
                name = self._take(_NAME)
                if name is None:
                    raise InvalidError("expected NAME=value, with a name of letters, digits and _")
                self._name = name[1]
                self._variables[name[1]] = self._quoted() if self._take(_QUOTE) else self._bare()
            except InvalidError as error:
                line = self._text.count("\n", 0, start) + 1
                raise InvalidError(f"line {line}: {error}") from None
        return self._variables

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._position):
            self._position = found.end()
        return found

    def _bare(self) -> str:
        lines: list[str] = []
        while True:
            end = self._text.index("\n", self._position)
            line, *comment = _COMMENT.split(self._text[self._position : end], maxsplit=1)
            self._position = end + 1
            if comment or not self._continues(line):
                return _IN_BARE_VALUE.sub(self._substitute, "".join([*lines, line]).strip())
            lines.append(line[:-1])

    def _continues(self, line: str) -> bool:
        """The last backslash of `C:\\dir\\` is kept if the next line can stand alone."""
        text, position = self._text, self._position
        if not line.endswith("\\") or position == len(text):
            return False
        stands_alone = text[position] in "\n#;" or _NAME.match(text, position)
        return line[-2:-1].isspace() or not stands_alone

    def _quoted(self) -> str:
        start, pieces = self._position, []
        while piece := self._take(_PIECE):
            single, double, escaped = piece.groups("")
            pieces.append(single or escaped or _IN_DOUBLE_QUOTES.sub(self._substitute, double))
        if pieces and self._take(_LINE_END):
            return "".join(pieces)
        # What a shell could not read may be dotenv's 'it\'s'.
        self._position = start
        if (quoted := self._take(_DOTENV_SINGLE_QUOTED)) and self._take(_LINE_END):
            return re.sub(r"\\(['\\])", r"\1", quoted[1])
        if not pieces:
            raise InvalidError("a quote is never closed")
        raise InvalidError("text follows the closing quote: put the whole value in quotes")

    def _substitute(self, found: re.Match[str]) -> str:
        if escaped := found.groupdict().get("escaped"):
            return {"n": "\n", "\n": ""}.get(escaped, escaped)
        # Passwords hold `$word`, so without braces only a variable's own name counts: PATH=x:$PATH.
        if found["bare"] not in (None, self._name):
            return found[0]
        value = self._known.get(found["braced"] or found["bare"])
        if not value and found["default"] is not None:
            value = found["default"]
        self._expanded += len(value or "")
        if self._expanded > MAX_ENV_FILE_BYTES:
            raise InvalidError("its ${NAME} references add more than 1 MiB")
        return found[0] if value is None else value
