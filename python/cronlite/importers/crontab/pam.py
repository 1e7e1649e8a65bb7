"""What cron's PAM session gives a job: the work of pam_env, pam_umask and pam_limits.

Their files are read, not run. Opening a real session needs root and has side effects, such as
making a home folder, that a dry run must not have.
"""

import glob
import grp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pwd import struct_passwd

from cronlite.importers.crontab.daemon import config_lines
from cronlite.jobs.keys.limits import RESOURCES, UNLIMITED

_MODULE = re.compile(r"\s*-?(?:auth|session)\s+(?:\[.*?\]|\S+)\s+(?:\S*/)?(pam_\w+)\.so(.*)")
_INCLUDE = re.compile(r"\s*(?:@include|-?(auth|session)\s+(?:include|substack))\s+(\S+)")
_DEEPEST_INCLUDE = 16
_ENV_LINE = re.compile(r"\s*(?:export )?(\w+)=(.*)", re.ASCII)
_ENV_RULE = re.compile(r"""[ \t](DEFAULT|OVERRIDE)=(?:"([^"]*)"|(\S*))""")
_ENV_REFERENCE = re.compile(r'\\([$@\\"])|([$@])\{([^}]*)\}')
_LIMIT_UNITS = {
    "cpu": 60,
    **dict.fromkeys(("as", "core", "data", "fsize", "memlock", "rss", "stack"), 1024),
}
_FOR_USER, _FOR_GROUP, _FOR_ALL = range(3)


class PamSession:
    """`env`, `umask`, `nice` and `limits` after the modules of `service` have run for `account`."""

    def __init__(self, account: struct_passwd, root: str, umask: int, nice: int | None) -> None:
        self._account = account
        self._root = root
        self.env: dict[str, str] = {}
        self.umask = umask
        self.nice = nice
        self.limits: dict[str, str] = {}

    def open(self, service: str) -> None:
        modules = {"pam_env": self._env, "pam_umask": self._umask, "pam_limits": self._limits}
        # Of the auth modules only pam_env acts here, when cron sets credentials before the session.
        for stage in ("auth", "session"):
            for module, options in self._stack(service, stage):
                if module in modules:
                    modules[module](options)

    def _lines(self, path: str) -> list[str]:
        return [line.partition("#")[0] for line in config_lines(self._root + path)]

    def _stack(self, file: str, stage: str, depth: int = 0) -> Iterator[tuple[str, dict[str, str]]]:
        for line in self._lines(os.path.join("/etc/pam.d", file)):
            if include := _INCLUDE.match(line):
                if include[1] in (None, stage) and depth < _DEEPEST_INCLUDE:
                    yield from self._stack(include[2], stage, depth + 1)
            elif (module := _MODULE.match(line)) and line.lstrip(" \t-").startswith(stage):
                yield module[1], dict(word.partition("=")[::2] for word in module[2].split())

    def _env(self, options: dict[str, str]) -> None:
        self._env_rules(options.get("conffile", "/etc/security/pam_env.conf"))
        if options.get("readenv") != "0":
            for line in self._lines(options.get("envfile", "/etc/environment")):
                if setting := _ENV_LINE.fullmatch(line):
                    name, value = setting.groups()
                    quoted = value.startswith(("'", '"'))
                    self.env[name] = re.sub(r"""['"]$""", "", value[1:]) if quoted else value

    def _env_rules(self, path: str) -> None:
        account = self._account
        items = {"HOME": account.pw_dir, "SHELL": account.pw_shell, "PAM_USER": account.pw_name}

        def expand(found: re.Match[str]) -> str:
            return found[1] or (self.env if found[2] == "$" else items).get(found[3], "")

        for line in self._lines(path):
            name = (line.split() or [""])[0]
            if name.isidentifier():
                rules = {
                    key: _ENV_REFERENCE.sub(expand, quoted or bare)
                    for key, quoted, bare in _ENV_RULE.findall(line)
                }
                if rules.get("OVERRIDE") or "DEFAULT" in rules:
                    self.env[name] = rules.get("OVERRIDE") or rules["DEFAULT"]
                else:
                    self.env.pop(name, None)

    def _umask(self, options: dict[str, str]) -> None:
        account = self._account
        lines = self._lines("/etc/default/login") + self._lines("/etc/login.defs")
        defaults = dict(re.findall(r"(?m)^\s*(\w+)[ \t=]+(\S+)", "\n".join(lines)))
        with suppress(ValueError):
            self.umask = int(options.get("umask") or defaults.get("UMASK", ""), 8) & 0o777
        if "usergroups" in options and account.pw_uid:
            with suppress(KeyError):
                if grp.getgrgid(account.pw_gid).gr_name == account.pw_name:
                    self.umask = self.umask & ~0o070 | self.umask >> 3 & 0o070
        if own := re.search(r"(?:^|,)umask=([0-7]+)", account.pw_gecos, re.IGNORECASE):
            self.umask = int(own[1], 8) & 0o777

    def _limits(self, options: dict[str, str]) -> None:
        paths = [options.get("conf", "/etc/security/limits.conf")]
        if "conf" not in options:
            found = glob.glob(f"{self._root}/etc/security/limits.d/*.conf")
            paths += sorted(path.removeprefix(self._root) for path in found)
        chosen: dict[tuple[str, str], tuple[int, str]] = {}
        nice = self.nice
        for words in (line.split() for path in paths for line in self._lines(path)):
            if not words or (rank := self._rank(words[0])) is None:
                continue
            if words[1:] == ["-"] and rank != _FOR_ALL:
                return  # This account has no limits.
            if len(words) < 4 or words[1].lower() not in ("soft", "hard", "-"):
                continue
            kind, item, value = map(str.lower, words[1:4])
            with suppress(ValueError):
                if item == "priority":
                    nice = max(-20, min(int(value), 19))
                elif item in RESOURCES:
                    for side in ("soft", "hard") if kind == "-" else (kind,):
                        if rank > chosen.get((item, side), (rank, ""))[0]:
                            break  # PAM drops the whole line, even if only its soft side loses.
                        chosen[item, side] = rank, _in_kernel_units(item, value)
        self.nice = nice
        for item in sorted({item for item, _ in chosen}):
            soft, hard = (chosen.get((item, side), (0, ""))[1] for side in ("soft", "hard"))
            if soft and hard.isdigit() and (soft == UNLIMITED or int(soft) > int(hard)):
                soft = hard
            self.limits[item] = f"{soft}:{hard}"

    def _rank(self, domain: str) -> int | None:
        """How closely a line of limits.conf names the account; None if it is for others."""
        account = self._account
        if domain == account.pw_name:
            return _FOR_USER
        if _in_range(domain, account.pw_uid):
            return _FOR_USER
        # Debian's PAM keeps groups and the wildcard from root.
        if account.pw_uid == 0 and os.path.exists(f"{self._root}/etc/debian_version"):
            return None
        if domain.startswith("@"):
            groups = os.getgrouplist(account.pw_name, account.pw_gid)
            if domain.startswith("@:"):
                return _FOR_GROUP if any(_in_range(domain[1:], gid) for gid in groups) else None
            with suppress(KeyError):
                if _in_range(domain[1:], account.pw_gid) or grp.getgrnam(domain[1:])[2] in groups:
                    return _FOR_GROUP
        return _FOR_ALL if domain == "*" else None


def _in_range(text: str, number: int) -> bool:
    """For `1000:1999`, `1000:` and `:1000`, which is that number alone."""
    found = re.fullmatch(r"([0-9]*):([0-9]*)", text)
    if not found or text == ":":
        return False
    return int(found[1] or found[2]) <= number <= int(found[2] or number)


def _in_kernel_units(item: str, value: str) -> str:
    if item == "nice":
        return str(20 - max(-20, min(int(value), 19)))
    if value in ("-1", "-", "unlimited", "infinity"):
        return UNLIMITED
    amount = int(value) * _LIMIT_UNITS.get(item, 1)
    return str(amount) if 0 <= amount < 2**63 else UNLIMITED
