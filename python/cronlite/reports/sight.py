"""How much of the store a caller is shown."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cronlite.jobs.job import Job

HIDDEN = "***"
_CREDENTIALS = {"SetCredential", "SetCredentialEncrypted"}


class Sight(NamedTuple):
    jobs: frozenset[str] | None = None
    """The only jobs that exist for this caller; None for all."""
    private: bool = True
    """Whether it takes in `env` values, `stdin`, and messages that may quote those or settings."""

    def includes(self, job: str) -> bool:
        return self.jobs is None or job in self.jobs

    def definition(self, job: Job) -> dict[str, Any]:
        keys = job.to_dict()
        if job.env:
            keys["env"] = self.variables(keys["env"])
        if job.stdin and not self.private:
            keys["stdin"] = HIDDEN
        for name in () if self.private else job.systemd.keys() & _CREDENTIALS:
            keys["systemd"] = {**keys["systemd"], name: HIDDEN}
        return keys

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return dict(env) if self.private else dict.fromkeys(env, HIDDEN)


EVERYTHING = Sight()
