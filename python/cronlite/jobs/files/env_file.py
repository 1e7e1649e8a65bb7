"""A job's `env_file`: `NAME=value` lines with optional `export`, quotes and comments.

Nothing is expanded, so a `$` in a password is a `$`. Errors name a line and never quote it.
"""

import os
import re
import stat

from cronlite.errors import InvalidError

MAX_ENV_FILE_BYTES = 1024 * 1024

_BLANKS_AND_COMMENTS = re.compile(r"(?:[\s\ufeff]+|#.*)*+")
_NAME = re.compile(r"(?:export[^\S\n]+)?([A-Za-z_][A-Za-z0-9_]*)[^\S\n]*=")
_QUOTE = re.compile(r"""[^\S\n]*(?=["'])""")
# Adjacent pieces join as in a shell, which is how 'it'\''s' holds a quote.
_PIECE = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(['"])""", re.DOTALL)
_LINE_END = re.compile(r"[^\S\n]*(?:#.*)?(?:\n|\Z)")
_COMMENT = re.compile(r"\s#")
_ESCAPE = re.compile(r'\\([\\"$`n\n])')


def read_env_file(path: str) -> dict[str, str]:
    """The variables in the file at `path`, or an `InvalidError` that says what is wrong with it."""
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as f:
            if not stat.S_ISREG(os.fstat(f.fileno()).st_mode):
                raise InvalidError("it is not a regular file")
            return parse_env_file(f.read(MAX_ENV_FILE_BYTES + 1))
    except OSError as error:
        raise InvalidError(f"cannot read env_file {path}: {error.strerror}") from None
    except InvalidError as error:
        raise InvalidError(f"cannot read env_file {path}: {error}") from None


def parse_env_file(content: bytes) -> dict[str, str]:
    """Bytes that are not UTF-8 reach the job unchanged. A name's last line wins."""
    if len(content) > MAX_ENV_FILE_BYTES:
        raise InvalidError("it is larger than 1 MiB")
    if b"\0" in content:
        raise InvalidError("it holds NUL bytes, as UTF-16 does: save it as UTF-8")
    text = re.sub(r"\r\n?", "\n", content.decode("utf-8", "surrogateescape")) + "\n"
    variables = {}
    position = 0
    while (position := _next_setting(text, position)) < len(text):
        try:
            name = _NAME.match(text, position)
            if name is None:
                raise InvalidError("expected NAME=value, with a name of letters, digits and _")
            variables[name[1]], position = _value(text, name.end())
        except InvalidError as error:
            line = text.count("\n", 0, position) + 1
            raise InvalidError(f"line {line}: {error}") from None
    return variables


def _next_setting(text: str, position: int) -> int:
    skipped = _BLANKS_AND_COMMENTS.match(text, position)
    return skipped.end() if skipped else position


def _value(text: str, position: int) -> tuple[str, int]:
    """The value that starts at `position`, and where it ends."""
    if quote := _QUOTE.match(text, position):
        return _quoted_value(text, quote.end())
    bare = text[position : text.index("\n", position)]
    return _COMMENT.split(bare, maxsplit=1)[0].strip(), position + len(bare)


def _quoted_value(text: str, position: int) -> tuple[str, int]:
    pieces = []
    while piece := _PIECE.match(text, position):
        single, double, escaped = piece.groups("")
        pieces.append(single or escaped or _ESCAPE.sub(_unescape, double))
        position = piece.end()
    if not pieces:
        raise InvalidError("a quote is never closed")
    end = _LINE_END.match(text, position)
    if end is None:
        raise InvalidError("text follows the closing quote: put the whole value in quotes")
    return "".join(pieces), end.end()


def _unescape(escape: re.Match[str]) -> str:
    return {"n": "\n", "\n": ""}.get(escape[1], escape[1])
