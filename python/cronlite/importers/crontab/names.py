"""Readable names for crontab lines: "backup" for `cd /srv && flock /run/b ./backup.sh`."""

import re
import unicodedata
import zlib
from functools import lru_cache

from cronlite.jobs.checks.programs import BUILTINS, first_program, simple_commands

_LONGEST = 40
_WRAPPERS = frozenset(
    "chronic cronic env flock ionice nice nohup run-one runuser setsid stdbuf su sudo systemd-cat "  # noqa: SIM905
    "taskset timeout".split()
)
_OPTIONS_WITH_A_VALUE = frozenset(("-u", "-g", "-t", "--user"))
_INTERPRETER = re.compile(r"(?:python|php|perl|ruby|node|java|rscript|(?:ba|da|z|k)?sh)[0-9.]*")
_HAS_SUBCOMMANDS = frozenset(
    "artisan certbot composer console docker drush git make manage npm podman rake "  # noqa: SIM905
    "restic borg rclone run-parts service systemctl wp zfs zpool".split()
)
# These usually stand before or after a line's real work.
_ASSISTANTS = frozenset(
    "awk cat date egrep fuser grep head hostname id logger lsof mail mailx mkdir mountpoint "  # noqa: SIM905
    "nc on_ac_power ping ps sed sendmail stat systemd-detect-virt tail tee touch wc which".split()
)
# An interpreter is the program only for inline code, which in a crontab is mostly a random wait.
_ASKS_OR_WAITS = re.compile(rf"(?:systemctl-(?:is-|status)|pgrep-|pidof-).*|{_INTERPRETER.pattern}")
_NAMED_WITH_THEIR_OBJECT = frozenset(("find", "killall", "pgrep", "pidof", "pkill"))
_SAY_NOTHING = frozenset(("exit", "return", "set", "export", "umask", "ulimit", "[", "[[", ":"))
_NOT_IN_A_NAME = re.compile(r"[^a-z0-9_.]+")
_URL_FETCHERS = ("curl", "wget")
_SCRIPT_ENDING = re.compile(r"\.(?:sh|bash|py|php|pl|rb|js|jar|r|cron|job)$", re.IGNORECASE)


def name_for(command: str, prefix: str | None = None) -> str:
    """A name from what `command` runs, after `prefix` unless the name holds that already."""
    name = _name_by_first_word(command.partition(" ")[0]) or slug(_main_program(command)) or "job"
    prefix = slug(prefix) if prefix else ""
    return name if prefix in name else f"{prefix}-{name}"


def fingerprint(*parts: str | None) -> str:
    """A short hash of a line, to tell apart lines that would share a name."""
    return f"{zlib.crc32(repr(parts).encode()):08x}"[:6]


@lru_cache(maxsize=1024)
def _name_by_first_word(word: str) -> str | None:
    """The name of any line that starts with `word`, if the rest cannot matter. It is for speed."""
    name = _main_program(word)
    # Wrappers, assistants and programs named with an argument all change with this ending.
    plain = first_program(word) == word and name == _main_program(f"{word} http://host; other")
    return slug(name) if plain else None


def _main_program(command: str) -> str:
    """The first program that does work, or else the most telling of the others."""
    assistant = builtin = ""
    for words in simple_commands(command):
        first = _base(words[0]) if words[0].endswith(("/sleep", "/test")) else words[0]
        if first in (".", "source") and len(words) > 1:
            builtin = _SCRIPT_ENDING.sub("", _base(words[1]))
        elif first in BUILTINS or first == "sleep":
            builtin = builtin if first in _SAY_NOTHING else first
        elif program := _program(words):
            if not (program in _ASSISTANTS or _ASKS_OR_WAITS.fullmatch(program)):
                return program
            assistant = assistant or program
    return assistant or builtin


def _program(words: list[str]) -> str:
    """What the words run, seen through wrappers and interpreters."""
    outer = ""
    skip = 0
    for index, word in enumerate(words):
        if skip:
            skip -= 1
            continue
        if outer and word[0] in "'\"" and " " in word:
            is_shell_text = outer in _WRAPPERS or outer.endswith("sh")
            return (is_shell_text and _main_program(word[1:-1])) or outer
        if outer and (word[0] in "-0123456789" or "=" in word):
            skip = word in _OPTIONS_WITH_A_VALUE and outer in _WRAPPERS
            continue
        base = _base(word)
        if outer in ("flock", "su"):  # Their first argument is a lock file, or a user.
            outer = "env"
        elif base in _WRAPPERS or _INTERPRETER.fullmatch(base):
            outer = base
        else:
            return _with_detail(_SCRIPT_ENDING.sub("", base), words[index + 1 :])
    return outer


def _with_detail(program: str, arguments: list[str]) -> str:
    if program in _URL_FETCHERS:
        host = re.search(r"https?://(?:[^\s/@]*@)?([\w.-]+)", " ".join(arguments))
        return f"{program}-{host[1]}" if host else program
    if program in _HAS_SUBCOMMANDS or program in _NAMED_WITH_THEIR_OBJECT:
        detail = next((word for word in arguments if not word.startswith("-")), "")
        return f"{program}-{_base(detail)}"
    return program


def _base(word: str) -> str:
    return word.strip("'\"").rstrip("/").rpartition("/")[2].lower()


def slug(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return _NOT_IN_A_NAME.sub("-", text.lower())[:_LONGEST].strip("-.")
